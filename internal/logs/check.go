package logs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/transport/site"
)

const compressionKey = "yarn.nodemanager.log-aggregation.compression-type"

// Aggregation is how a site keeps the logs of applications that have ended.
type Aggregation struct {
	// Enabled is false if logs stay on the nodes. The other fields are then empty.
	Enabled bool
	// Format is TFile or IFile, or else the site's name for a format of its own.
	Format string
	// Folder is the address of the user's aggregated logs, with no password in it.
	Folder string
}

// CheckAggregation says how the site's configuration has logs aggregated. An error means that Bobbin could
// not read them, and says what to change. It makes at most one call, which lists the user's folder.
func CheckAggregation(ctx context.Context, config site.Config) (Aggregation, error) {
	c := conf.Conf(config.HadoopConf)
	if !config.Capabilities().AggregatesLogs || !c.Bool(enabledKey, false) {
		return Aggregation{}, nil
	}
	written := siteFormats(c)[0]
	found := Aggregation{Enabled: true, Format: written.kind}
	if written.kind == "" {
		found.Format = written.name
	}
	user, err := login.New(config.Login()).User()
	if err != nil {
		return found, err
	}
	address := userFolder(written.root, user)
	target, err := filesystem.Resolve(c, address)
	if err != nil {
		return found, fmt.Errorf("%s: %w", written.rootKey, err)
	}
	found.Folder = filesystem.Address(target.String())

	const otherwise = "or read ended applications' logs with `yarn logs -applicationId APP`"
	if written.kind == "" && written.class != "" {
		return found, fmt.Errorf("the class %s writes neither TFile nor IFile: put one of those first in %s, %s", written.class, formatsKey, otherwise)
	}
	if compression := c.Get(compressionKey, "none"); compression != "none" && compression != "gz" {
		return found, fmt.Errorf("logs are compressed with %s: set %s to gz or none on the nodes, %s", compression, compressionKey, otherwise)
	}
	files, path, err := filesystem.Open(filesystemOptions(config), address)
	if errors.Is(err, filesystem.ErrScheme) {
		return found, fmt.Errorf("%w: set %s to a folder on HDFS on the nodes, %s", err, written.rootKey, otherwise)
	} else if err != nil {
		return found, err
	}
	defer files.Close()
	// A user who has yet to run anything has no folder.
	if _, err := files.List(ctx, path); errors.Is(err, fs.ErrPermission) {
		return found, fmt.Errorf("%w: the folder must belong to %s, and those above it must let everyone pass", err, user)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return found, err
	}
	return found, nil
}

// UnusableZone returns why nodes will fail to aggregate the user's logs, if their folder is in an
// encryption zone whose key the user cannot use. It makes no call unless the site has a key server,
// and it returns nil if it cannot tell.
func UnusableZone(ctx context.Context, config site.Config) error {
	c := conf.Conf(config.HadoopConf)
	if !config.Capabilities().AggregatesLogs || !c.Bool(enabledKey, false) || c.Get("hadoop.security.key.provider.path", "") == "" {
		return nil
	}
	written := siteFormats(c)[0]
	var storage filesystem.Storage
	if user, err := login.New(config.Login()).User(); err == nil {
		storage, _ = filesystem.CheckStorage(ctx, filesystemOptions(config), userFolder(written.root, user))
	}
	if storage.Unusable == nil {
		return nil
	}
	return fmt.Errorf("logs cannot be aggregated in %s (%s): %w", written.root, written.rootKey, storage.Unusable)
}
