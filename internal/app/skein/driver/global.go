package driver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"connectrpc.com/connect"
	"github.com/gofrs/flock"

	"github.com/bobbin/bobbin/internal/app/skein/rpc"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
)

const (
	// pingTime is how long a driver that accepts connections has to answer.
	pingTime = 5 * time.Second
	// lockPause is the time between two tries for Skein's lock, which nobody holds for long.
	lockPause = 10 * time.Millisecond
)

// Global is the user's one driver that any of their programs can find, through a file in Skein's folder.
type Global struct {
	Identity rpc.Identity
	folder   string
}

// globalFile is in Skein's format.
type globalFile struct {
	Address string `json:"address"`
	PID     int    `json:"pid"`
}

// OpenGlobal reads the user's identity, or makes one if they have none. It fails if a global driver is running.
func OpenGlobal(ctx context.Context) (*Global, error) {
	folder, err := rpc.ConfigFolder()
	if err == nil {
		err = os.MkdirAll(folder, 0o700)
	}
	if err != nil {
		return nil, err
	}
	g := &Global{folder: folder}
	return g, g.locked(ctx, func() error {
		if err := g.loadIdentity(); err != nil {
			return err
		}
		return g.checkVacant(ctx)
	})
}

func (g *Global) file() string { return filepath.Join(g.folder, "driver") }

// locked runs work under the lock that Skein takes to write an identity.
func (g *Global) locked(ctx context.Context, work func() error) error {
	lock := flock.New(filepath.Join(g.folder, "skein.lock"))
	if _, err := lock.TryLockContext(ctx, lockPause); err != nil {
		return err
	}
	defer lock.Close()
	return work()
}

func (g *Global) loadIdentity() (err error) {
	certificate, key := filepath.Join(g.folder, rpc.CertificateFile), filepath.Join(g.folder, rpc.KeyFile)
	_, noCertificate := os.Lstat(certificate)
	_, noKey := os.Lstat(key)
	if errors.Is(noCertificate, fs.ErrNotExist) && errors.Is(noKey, fs.ErrNotExist) {
		if g.Identity, err = rpc.NewIdentity(); err != nil {
			return err
		}
		return errors.Join(os.WriteFile(certificate, g.Identity.Certificate, 0o600), os.WriteFile(key, g.Identity.Key, 0o600))
	}
	if g.Identity, err = rpc.ReadIdentity(certificate, key); err == nil {
		_, err = g.Identity.TLS()
	}
	if err != nil {
		return fmt.Errorf("%w; to have a new pair made, remove %s and %s", err, certificate, key)
	}
	return nil
}

// registered returns the zero value for a file that is absent or damaged, which Skein too takes for none.
func (g *Global) registered() (found globalFile) {
	if data, err := os.ReadFile(g.file()); err != nil || json.Unmarshal(data, &found) != nil {
		return globalFile{}
	}
	return found
}

// checkVacant takes a driver for dead if nothing listens at its address, or if something does that cannot
// be it. A driver that does not answer may be stopped, or have an earlier certificate, so its process decides.
func (g *Global) checkVacant(ctx context.Context) error {
	found := g.registered()
	if found.Address == "" {
		return nil
	}
	connection, err := rpc.Dial(found.Address, g.Identity)
	if err != nil {
		return err
	}
	defer connection.Close()
	ctx, cancel := context.WithTimeout(ctx, pingTime)
	defer cancel()
	_, err = rpc.Caller[skeinpb.Empty, skeinpb.Empty](connection, rpc.DriverService+"ping").CallUnary(ctx, connect.NewRequest(&skeinpb.Empty{}))
	if failed, is := errors.AsType[*net.OpError](err); is && failed.Op == "dial" {
		return nil
	}
	if err != nil && !isRunning(found.PID) {
		return nil
	}
	return fmt.Errorf(`a global driver is running already, at %s with process id %d; "skein driver stop" ends it`, found.Address, found.PID)
}

func isRunning(pid int) bool {
	process, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer process.Release() //nolint:errcheck // nothing can be done about it
	return !errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}

// Register lets programs find the driver, until withdraw is called.
func (g *Global) Register(ctx context.Context, listener net.Listener) (withdraw func(), err error) {
	own := globalFile{listener.Addr().String(), os.Getpid()}
	encoded, err := json.Marshal(own)
	if err != nil {
		return nil, err
	}
	err = g.locked(ctx, func() error {
		if err := g.checkVacant(ctx); err != nil {
			return err
		}
		// The file is renamed into place, so that no program reads half of it.
		if err := os.WriteFile(g.file()+".new", encoded, 0o600); err != nil {
			return err
		}
		return os.Rename(g.file()+".new", g.file())
	})
	return func() {
		if g.registered() == own { // After `skein driver restart`, the file is another driver's.
			os.Remove(g.file())
		}
	}, err
}
