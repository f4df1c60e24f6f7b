package master

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

// Main runs the master in the container that the cluster launched for it. It
// logs to stderr, or to master.log if the spec has a script, whose streams they then are.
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
		folder, _, _ := strings.Cut(os.Getenv("LOG_DIRS"), ",")
		if log, err = os.Create(filepath.Join(folder, "master.log")); err != nil {
			return err
		}
		defer log.Close()
	}
	config := Config{
		Spec: s, Manifest: manifest, Attempt: int(container.Attempt.Number), Container: container,
		Host: os.Getenv("NM_HOST"), Connect: am.Connect,
		Logger: hclog.New(&hclog.LoggerOptions{Name: "master", Output: log, Level: hclog.LevelFromString(s.Master.LogLevel)}),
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

// saveMemory collects garbage sooner than Go would. The master is mostly idle,
// and it is its memory, not its time, that the cluster limits.
// It also keeps to its container's cores, as Go sets memory aside for each one it uses.
func saveMemory(vcores int) {
	debug.SetGCPercent(25)
	runtime.GOMAXPROCS(min(vcores, runtime.GOMAXPROCS(0)))
}

// listen takes a free port of the range. It starts at a random one, so that
// masters on one node seldom try the same.
func listen(host string, ports spec.PortRange) (listener net.Listener, err error) {
	size := ports.Last - ports.First + 1
	start := rand.IntN(size)
	for i := range size {
		port := ports.First + (start+i)%size
		if listener, err = net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port))); err == nil || ports.IsZero() {
			return listener, err
		}
	}
	return nil, fmt.Errorf("the master needs two free ports in %s on %s: %w", ports, host, err)
}

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

func (m *master) address(listener net.Listener) string {
	return net.JoinHostPort(m.Host, strconv.Itoa(portOf(listener)))
}
