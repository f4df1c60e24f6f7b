package doctor

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/rmclient"
)

func (e *examination) staging(ctx context.Context) finding {
	area, err := staging.Open(ctx, e.site, e.rm)
	if err != nil {
		return failure(err, "")
	}
	defer area.Close()
	root := area.Root()
	if err := area.CheckWritable(ctx); err != nil {
		return found(Failed, "%s", timedOutIn(root.Address, err))
	}
	storage, err := e.storage(ctx, root.Address)
	if err != nil {
		return found(Failed, "%s", timedOutIn(root.Address, err))
	}
	if address, _ := filesystem.Resolve(e.site.HadoopConf, root.Address); e.site.Capabilities().RemoteNodes && address.Scheme == "file" {
		return found(Warning, "%s, %s; it is no HDFS, so every node must mount it at that path", root.Address, root.Reason)
	}
	return found(Passed, "%s, %s%s", root.Address, root.Reason, storage)
}

// timedOutIn names the folder if the error does not.
func timedOutIn(address string, err error) string {
	if text := reason(err); text != err.Error() {
		return address + ": " + text
	}
	return err.Error()
}

// storage says how a folder's files are kept, in words that can end a line.
func (e *examination) storage(ctx context.Context, address string) (words string, err error) {
	storage, err := filesystem.CheckStorage(ctx, filesystem.Options{Login: e.site.Login(), RetryFor: e.site.RetryFor}, address)
	if err != nil {
		return "", err
	}
	if storage.ErasureCoding != "" {
		words += "; erasure-coded with " + storage.ErasureCoding
	}
	if storage.Zone != "" {
		words += "; in the encryption zone " + storage.Zone
	}
	if storage.Untried {
		words += ", whose key was not tried, since you cannot write there yet"
	}
	return words, storage.Unusable
}

// logs gives only warnings, since a job runs whether or not its logs can be read afterwards.
func (e *examination) logs(ctx context.Context) finding {
	aggregation, err := logs.CheckAggregation(ctx, e.site)
	var storage string
	if err == nil && aggregation.Enabled {
		storage, err = e.storage(ctx, aggregation.Folder)
	}
	switch {
	case err != nil:
		return found(Warning, "the logs of ended applications cannot be read: %s", reason(err))
	case !aggregation.Enabled:
		return found(Passed, "they stay on the nodes, which keep them for %s after the end (yarn.log-aggregation-enable is off)", e.logRetention())
	}
	return found(Passed, "aggregated as %s in %s%s", aggregation.Format, aggregation.Folder, storage)
}

func (e *examination) logRetention() time.Duration {
	return time.Duration(conf.Conf(e.site.HadoopConf).Int("yarn.nodemanager.log.retain-seconds", 3*60*60)) * time.Second
}

func (e *examination) binary(context.Context) finding {
	path := cmp.Or(e.Binary, staging.LinuxBuild(rmclient.Options(e.site)))
	if path == "" {
		var err error
		if path, err = os.Executable(); err != nil {
			return failure(err, "")
		}
	}
	if err := staging.CheckForLinux(path); err != nil {
		return failure(err, "name a Linux build of bobbin with --binary")
	}
	return found(Passed, "%s can run on Linux", filepath.Base(path))
}
