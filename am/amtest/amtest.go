// Package amtest starts a cluster inside a test, for testing application masters.
//
// It is the resource manager that `bobbin cluster` runs, behind the same REST
// routes, so a master meets YARN's protocol. By default connections are in
// memory and nodes start no process: the test decides how each container ends,
// and under testing/synctest ten minutes of expiry take no time.
//
//	cluster := amtest.Start(t, amtest.Options{})
//	master := cluster.Master(am.Options{})
//
// A test can inject one fault at a time, or turn on seeded Chaos. When it ends,
// a container or request that a master leaked fails it, by name.
package amtest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/embedded/cluster"
	"github.com/bobbin/bobbin/internal/embedded/memnet"
	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// Options describe a test's cluster. The zero value works.
type Options struct {
	// Nodes left empty means node1, node2 and node3, of the default size.
	Nodes []Node
	// Config is the text of a `bobbin cluster --config` file: pools, preemption and so on. It may be
	// a Fair scheduler allocation file, and the test's log then names what cannot be honoured.
	Config string
	// Minimum is the least size of a container. Memory and vcores are rounded up
	// to a multiple of it. Zero rounds nothing; YARN's default is 1 GiB.
	Minimum records.Resource
	// Expiry is how long a master or a node may be silent, and a grant
	// unstarted. Zero means YARN's ten minutes.
	Expiry time.Duration
	// Run, if set, stands in for the process of each launched container. It runs on a goroutine of
	// its own, and returns the exit code. Its context ends if the container is ended or restarted
	// first, and it must then return. It is called again for each restart, upgrade, rollback and retry.
	Run func(ctx context.Context, container Container) records.ExitStatus
	// Processes runs real processes, and serves on a loopback port so that they
	// can call the cluster. It cannot be used with Run, or under testing/synctest.
	Processes bool
	// AllowLeaks lets masters end with containers or requests outstanding.
	AllowLeaks bool
	// Logger left nil discards the cluster's log.
	Logger hclog.Logger
}

// Node describes a node. Its id is its name followed by ":8041".
type Node struct {
	// Name left empty is the first free one of node1, node2 and so on.
	Name string
	// Rack left empty is records.DefaultRack.
	Rack  string
	Label string
	// Capacity left without memory has 64 GiB, and without vcores 64.
	Capacity records.Resource
	// Attributes are what records.AttributeIs tests.
	Attributes map[string]string
}

func (n Node) spec() rm.NodeSpec {
	if n.Capacity.MemoryMiB == 0 {
		n.Capacity.MemoryMiB = 64 << 10
	}
	if n.Capacity.VCores == 0 {
		n.Capacity.VCores = 64
	}
	return rm.NodeSpec{Name: n.Name, Rack: n.Rack, Label: n.Label, Capacity: n.Capacity, Attributes: n.Attributes}
}

// Cluster is a running test cluster. It is safe for concurrent use, and ends
// with the test. Methods that take a node accept its name or its id.
//
// A method that is misused fails the test. Master, Submit, CrashMaster, StartChaos,
// AwaitPending and AwaitRunning also end it, so they belong on the test's goroutine.
type Cluster struct {
	t       testing.TB
	options Options
	rm      *rm.Manager
	client  *rmclient.Client

	// When the cluster closes, it cancels ctx and then waits for goroutines.
	ctx        context.Context
	goroutines sync.WaitGroup

	// The resource manager calls the cluster's observers with its own lock held, and they take mu.
	// So holding mu during a call to the resource manager could deadlock.
	mu              sync.Mutex
	changed         chan struct{} // closed and replaced when a master or container does something
	heartbeats      []Heartbeat
	simulated       map[records.ContainerID]context.CancelFunc
	leaks           []string
	askedToShutDown map[records.ApplicationID]bool // asked to shut down
	drops           map[Call]int
	delays          map[string]time.Duration
	chaosRun        *chaosRun
	programs        []*program
}

// Start starts a cluster for the rest of the test. Under testing/synctest, call it inside the bubble.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	if options.Processes && options.Run != nil {
		t.Fatal("amtest: Options.Run plays processes, so it cannot be used with Options.Processes")
	}
	ctx, cancel := context.WithCancel(context.Background())
	c := &Cluster{
		t: t, options: options, ctx: ctx, changed: make(chan struct{}),
		simulated: map[records.ContainerID]context.CancelFunc{}, askedToShutDown: map[records.ApplicationID]bool{},
		drops: map[Call]int{}, delays: map[string]time.Duration{},
	}
	settings, client := c.settings(), rmclient.Options{Logger: options.Logger}
	if !options.Processes {
		listener := memnet.Listen()
		settings.Listener, client.Dial = listener, listener.Dial
	}
	running, err := cluster.Start(settings)
	if err != nil {
		cancel()
		t.Fatalf("amtest: %v", err)
	}
	c.rm = running.RM
	t.Cleanup(func() {
		t.Helper()
		c.reportLeaks()
		c.mu.Lock()
		cancel() // under the lock, so that no goroutine is added once they are waited for
		c.mu.Unlock()
		c.report(running.Close())
		c.goroutines.Wait()
	})
	client.Cluster, client.Secret = running.URL, running.Secret
	if c.client, err = rmclient.New(client); err != nil {
		t.Fatalf("amtest: %v", err)
	}
	t.Cleanup(func() { c.report(c.client.Close()) })
	return c
}

func (c *Cluster) settings() cluster.Options {
	c.t.Helper()
	options := c.options
	policy, err := c.parseConfig(options.Config)
	if err != nil {
		c.t.Fatalf("amtest: %v", err)
	}
	settings := cluster.Options{
		Dir: c.t.TempDir(), NoProcesses: !options.Processes, Wrap: c.intercept, Logger: options.Logger,
		RM: rm.Config{
			Policy: policy, Minimum: options.Minimum,
			MasterExpiry: options.Expiry, ContainerExpiry: options.Expiry, NodeExpiry: options.Expiry,
			Observer: rm.Observer{Heartbeat: c.sawHeartbeat, Finish: c.sawFinish, Master: c.sawMaster, Start: c.sawStart, End: c.sawEnd},
		},
	}
	if len(options.Nodes) == 0 {
		options.Nodes = make([]Node, 3)
	}
	for _, node := range options.Nodes {
		settings.Nodes = append(settings.Nodes, node.spec())
	}
	return settings
}

// report fails the test on an error, and lets it go on.
func (c *Cluster) report(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Errorf("amtest: %v", err)
	}
}

// spawn runs f until the cluster closes. The caller holds mu.
func (c *Cluster) spawn(f func()) {
	if c.ctx.Err() == nil {
		c.goroutines.Go(f)
	}
}

// Client returns a client of the cluster, which is closed with it. Its Options make more.
func (c *Cluster) Client() *rmclient.Client { return c.client }

// Master submits an unmanaged application named after the test, and returns its
// registered master, which is closed when the test ends. To choose a pool or a
// label, call am.Unmanaged with Client.
func (c *Cluster) Master(options am.Options) *am.Master {
	c.t.Helper()
	master, err := am.Unmanaged(c.t.Context(), c.client, am.Application{Name: c.t.Name()}, options)
	if err != nil {
		c.t.Fatalf("amtest: start a master: %v", err)
	}
	c.t.Cleanup(func() {
		// A test may have cut the master off from the cluster, so a failed Close is only logged.
		// Leaks are reported either way.
		if err := master.Close(); err != nil {
			c.t.Logf("amtest: close the master: %v", err)
		}
	})
	return master
}

// Configure replaces Options.Config, as when the file changes.
func (c *Cluster) Configure(config string) {
	c.t.Helper()
	policy, err := c.parseConfig(config)
	if c.report(err); err == nil {
		c.rm.Configure(policy)
	}
}
