// Package cluster assembles the embedded cluster: a resource manager, its
// logical nodes and one HTTP server on loopback. `bobbin cluster`, the private
// cluster of `bobbin run` and amtest are this same code with different Options.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/embedded/config"
	"github.com/bobbin/bobbin/internal/embedded/nm"
	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/internal/embedded/rm/store"
	"github.com/bobbin/bobbin/internal/embedded/server"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

// shutdownGrace is how long a closing cluster lets waiting clients read that their applications have ended.
const shutdownGrace = time.Second

// finishGrace is how long a closing cluster lets a master that has unregistered go on. Its result can be
// seen before it has read the reply, so stopping it at once would make its last call fail.
const finishGrace = 5 * time.Second

// Node describes one logical node.
type Node = rm.NodeSpec

// Uniform returns count nodes of one size, which will be called node1, node2 and so on.
func Uniform(count int, capacity records.Resource) []Node {
	return slices.Repeat([]Node{{Capacity: capacity}}, min(max(count, 0), rm.MaxNodes+1))
}

// Options describe a cluster.
type Options struct {
	// Listen is a loopback host:port. Empty means a free port on 127.0.0.1.
	Listen string
	// Listener, if set, is used instead, and is closed with the cluster.
	Listener net.Listener
	// Dir holds staged files, containers' folders, logs and the store. It is
	// created if need be. Only a cluster with NoProcesses can do without.
	Dir   string
	Nodes []Node
	// ConfigFile is the scheduling policy, which is read again when it changes.
	// It replaces RM.Policy.
	ConfigFile string
	// Served is set by `bobbin cluster`, whose clients are other processes. The
	// cluster then keeps its applications in a store across restarts, and gives
	// clients a moment to read their last replies when it closes.
	Served bool
	// NoAuth admits clients without the secret.
	NoAuth bool
	// DescribeCause is as in server.Config.
	DescribeCause func(records.ApplicationReport) string
	// NoProcesses makes containers run nothing, and last until they are ended.
	NoProcesses bool
	// RM has the resource manager's settings. Start fills in its addresses and user.
	RM rm.Config
	// Wrap, if set, wraps the cluster's HTTP handler, so that a test can watch or disturb
	// calls.
	Wrap   func(http.Handler) http.Handler
	Logger hclog.Logger
}

// Cluster is a running embedded cluster.
type Cluster struct {
	// URL and Secret are what a client needs.
	URL, Secret string
	RM          *rm.Manager
	// Machine is nil with NoProcesses.
	Machine *nm.Machine

	log     hclog.Logger
	failed  chan error
	closers []func() error // run last to first
	close   func() error
}

// Start returns once the cluster takes calls.
func Start(options Options) (*Cluster, error) {
	c := &Cluster{Secret: rand.Text(), log: cmp.Or(options.Logger, hclog.NewNullLogger()), failed: make(chan error, 1)}
	c.close = sync.OnceValue(func() (err error) {
		for _, closer := range slices.Backward(c.closers) {
			err = errors.Join(err, closer())
		}
		return err
	})
	if err := c.start(options); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) start(options Options) (err error) {
	listener := options.Listener
	if listener == nil {
		if listener, err = listen(options.Listen); err != nil {
			return err
		}
	}
	c.onClose(func() { listener.Close() })
	settings := options.RM
	settings.Address, settings.User = listener.Addr().String(), cmp.Or(settings.User, userName())
	c.URL = "http://" + settings.Address
	var file config.File
	if options.ConfigFile != "" {
		if file, err = config.Load(options.ConfigFile); err != nil {
			return err
		}
		settings.Policy = file.Policy
		logWarnings(file, c.log)
	}
	host, err := c.openFolder(options, &settings)
	if err != nil {
		return err
	}
	if c.RM, err = rm.New(settings, host, options.Nodes...); err != nil {
		return err
	}
	c.closers = append(c.closers, func() error {
		c.RM.Close()
		return c.RM.Unstored()
	})
	if options.ConfigFile != "" {
		c.onClose(watchConfig(options.ConfigFile, file, c.RM.Configure, c.log))
	}
	c.serve(listener, options)
	return nil
}

func (c *Cluster) onClose(f func()) {
	c.closers = append(c.closers, func() error { f(); return nil })
}

func listen(address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(cmp.Or(address, ":0"))
	if err != nil {
		return nil, fmt.Errorf("%w: the address to listen on must be HOST:PORT, such as 127.0.0.1:8088, not %q", records.ErrInvalid, address)
	}
	if host != "" && !web.IsLoopback(host) {
		return nil, fmt.Errorf("%w: the cluster runs commands, so it listens on loopback only, not on %s: use 127.0.0.1:%s", records.ErrInvalid, host, port)
	}
	if net.ParseIP(host) == nil {
		host = "127.0.0.1"
	}
	return net.Listen("tcp", net.JoinHostPort(host, port))
}

func userName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return os.Getenv("USER")
}

// openFolder sets up the cluster's folder: the staging area, the store and the containers'
// folders. It opens the store first, because its lock stops a second cluster from clearing the
// folders of the first one's containers.
func (c *Cluster) openFolder(options Options, settings *rm.Config) (host rm.Host, err error) {
	host.Logger = c.log
	if options.Dir == "" {
		if options.Served || !options.NoProcesses {
			err = fmt.Errorf("%w: the cluster needs a folder", records.ErrInvalid)
		}
		return host, err
	}
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return host, err
	}
	staging := filepath.Join(dir, "staging")
	if err := os.MkdirAll(staging, 0o700); err != nil {
		return host, fmt.Errorf("make the cluster's folder: %w", err)
	}
	settings.Staging = (&url.URL{Scheme: "file", Path: filepath.ToSlash(staging)}).String()
	if options.Served {
		opened, err := store.Open(filepath.Join(dir, "applications.db"))
		if err != nil {
			return host, err
		}
		host.Store, c.closers = opened, append(c.closers, opened.Close)
	}
	// No application outlives the cluster, and those that end with it have no master left to remove
	// their staged files, which include their secrets.
	c.clearStaging(staging)
	c.onClose(func() { c.clearStaging(staging) })
	if !options.NoProcesses {
		if c.Machine, err = nm.NewMachine(nm.MachineConfig{Dir: dir, Logger: c.log}); err != nil {
			return host, err
		}
		host.Machine = c.Machine
		c.onClose(c.Machine.Close)
	}
	return host, nil
}

// clearStaging removes the applications' folders, which package staging makes.
func (c *Cluster) clearStaging(root string) {
	folder := filepath.Join(root, "applications")
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if _, notAnID := records.ParseApplicationID(entry.Name()); notAnID == nil {
			err = errors.Join(err, os.RemoveAll(filepath.Join(folder, entry.Name())))
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.log.Warn("cannot remove ended applications' staged files", "error", err)
	}
}

func (c *Cluster) serve(listener net.Listener, options Options) {
	handler := server.New(server.Config{RM: c.RM, Secret: c.Secret, NoAuth: options.NoAuth, DescribeCause: options.DescribeCause, Logger: c.log})
	if options.Wrap != nil {
		handler = options.Wrap(handler)
	}
	httpServer := web.NewServer(handler, c.log)
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			c.failed <- fmt.Errorf("serve %s: %w", c.URL, err)
		}
	})
	c.onClose(func() {
		if !options.NoProcesses {
			ctx, cancel := context.WithTimeout(context.Background(), finishGrace)
			defer cancel()
			c.RM.AwaitFinishedMasters(ctx)
		}
		c.RM.Close() // This comes before the server's end, so that clients can still learn why their applications ended.
		if options.Served {
			ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace)
			defer cancel()
			_ = httpServer.Shutdown(ctx) // Close, below, cuts off any client that is still connected.
		}
		httpServer.Close()
		serving.Wait()
	})
}

// Failed receives an error if the cluster stops taking calls before Close.
func (c *Cluster) Failed() <-chan error { return c.failed }

// Close ends every application, and waits until their processes have gone.
// Logs and the store stay in Dir. It is safe to repeat.
func (c *Cluster) Close() error { return c.close() }
