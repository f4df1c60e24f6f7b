package master

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/skein"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/footprint"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/logs/containerlist"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/nmclient"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// Main runs the master in the container that the cluster launched for it. It
// logs to stderr. If the spec has a master.script, that gets stdout and stderr, and the log goes to master.log.
func Main(ctx context.Context) error {
	footprint.UnmapProgram() // Every package of the program has been initialised, and a master uses few of them.
	manifest, err := staging.Current()
	if err != nil {
		return err
	}
	container, err := records.ParseContainerID(os.Getenv("CONTAINER_ID"))
	if err != nil {
		return fmt.Errorf("CONTAINER_ID: %w", err)
	}
	encoded, err := os.ReadFile(api.SpecFile)
	if err != nil {
		return err
	}
	s, err := spec.Decode(encoded)
	if err != nil {
		return err
	}
	if err := setOwnEnv(masterEnv(s)); err != nil {
		return err
	}
	saveMemory(s.Master.Resources.VCores)
	log := os.Stderr
	if s.Master.Script != "" {
		if log, err = os.Create(filepath.Join(containerlist.LogFolder(), api.MasterLogFile)); err != nil {
			return err
		}
		defer log.Close()
	}
	folder, err := manifest.OpenFolder()
	if err != nil {
		return err
	}
	defer folder.Close()
	config := Config{
		Spec: s, Manifest: manifest, Folder: folder, JournalFolder: folder, Container: container, Host: os.Getenv("NM_HOST"),
		Connect: func(ctx context.Context, options am.Options) (Cluster, error) { return am.Connect(ctx, options) },
		Logger:  hclog.New(&hclog.LoggerOptions{Name: "master", Output: log, Level: hclog.LevelFromString(s.Master.LogLevel)}),
	}
	if config.Logs, err = logReader(manifest, config.Logger); err != nil {
		return err
	}
	if s.Skein {
		if config.SkeinIdentity, err = skein.ShippedIdentity(); err != nil {
			return err
		}
	}
	if config.TrackingTLS, err = manifest.TrackingTLS(); err != nil {
		config.Logger.Warn("the tracking page is served without TLS, so the web proxy may refuse it", "error", err)
	}
	if err := manifest.HideTrackingKeys(); err != nil {
		return err
	}
	if err := config.openPorts(); err != nil {
		return err
	}
	return Run(ctx, config)
}

// logReader returns a reader that calls the nodes with what is in the master's token file. Its clients
// connect only when they are used, and last as long as the process.
func logReader(manifest *staging.Manifest, logger hclog.Logger) (*logs.NodeReader, error) {
	site := manifest.Site()
	site.Logger, site.TokenFile = logger, os.Getenv("HADOOP_TOKEN_FILE_LOCATION")
	rm, err := rmclient.New(rmclient.Options(site))
	if err != nil {
		return nil, err
	}
	return logs.NewNodeReader(site, nmclient.New(rm, nmclient.Options{}), manifest.Application), nil
}

// openPorts listens where the master's node does, which is loopback on the embedded cluster.
func (c *Config) openPorts() (err error) {
	if c.Host == "" {
		return errors.New("NM_HOST is not set, so the master cannot tell where to listen")
	}
	bind := c.Manifest.BindHost(c.Host)
	c.ListenForSkein = func(wanted int) (net.Listener, error) { return listenAgain(bind, wanted, c.Spec.Master.Ports) }
	if c.Control, err = listen(bind, c.Spec.Master.Ports); err != nil {
		return err
	}
	if c.Tracking, err = listen(bind, c.Spec.Master.Ports); err != nil {
		return errors.Join(err, c.Control.Close())
	}
	return nil
}

// saveMemory has Go collect garbage sooner than it would, because the master is mostly idle and
// the cluster limits its memory. It also uses no more cores than the container has, since Go sets
// memory aside for each one.
func saveMemory(vcores int) {
	debug.SetGCPercent(25)
	runtime.GOMAXPROCS(min(vcores, runtime.GOMAXPROCS(0)))
	footprint.ShrinkAfterStartup()
}
