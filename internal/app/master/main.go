package master

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/logs/containerlist"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

// Main runs the master in the container that the cluster launched for it. It
// logs to stderr. If the spec has a master.script, that gets stdout and stderr, and the log goes to master.log.
func Main(ctx context.Context) error {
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
	saveMemory(s.Master.Resources.VCores)
	log := os.Stderr
	if s.Master.Script != "" {
		if log, err = os.Create(filepath.Join(containerlist.LogFolder(), "master.log")); err != nil {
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
	if config.Host == "" {
		return errors.New("NM_HOST is not set, so the master cannot tell where to listen")
	}
	// The master listens where its node does, which is loopback on the embedded cluster.
	bind := manifest.BindHost(config.Host)
	if config.Control, err = listen(bind, s.Master.Ports); err != nil {
		return err
	}
	if config.Tracking, err = listen(bind, s.Master.Ports); err != nil {
		return errors.Join(err, config.Control.Close())
	}
	return Run(ctx, config)
}

// saveMemory has Go collect garbage sooner than it would, because the master is mostly idle and
// the cluster limits its memory. It also uses no more cores than the container has, since Go sets
// memory aside for each one.
func saveMemory(vcores int) {
	debug.SetGCPercent(25)
	runtime.GOMAXPROCS(min(vcores, runtime.GOMAXPROCS(0)))
}
