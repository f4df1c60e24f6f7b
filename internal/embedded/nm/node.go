// Package nm holds the embedded cluster's node managers. In YARN, a node manager is the server
// on each machine that starts and stops containers.
//
// Here the nodes are logical, and all run on one computer. A Node tracks the state of its
// containers as YARN's node manager would. A Machine, shared by all the nodes, gives the
// containers folders, files and processes. Without a Machine, a container runs nothing and
// lasts until it is told to end.
//
// The package knows nothing of tokens, HTTP or the resource manager. The caller checks that a
// start is allowed, and learns of exits through Config.OnExit.
package nm

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/bobbin/bobbin/records"
)

// rememberedExits is how many ended containers a node can report on. Like YARN's nodes, it
// forgets older ones.
const rememberedExits = 10_000

// Config describes a Node.
type Config struct {
	ID records.NodeID
	// HTTPAddress is where the node's routes are served, in the form of records.Node.Address.
	HTTPAddress string
	// Machine runs the containers. If it is nil, they run nothing, and the node
	// uses no disk, and no goroutine but the timer of a retry.
	Machine *Machine
	// OnExit is called once for each started container, with no lock held,
	// after its last process has ended. Without a Machine, the call is made by
	// the method that ends the container.
	OnExit func(records.ContainerStatus)
}

// A StartRequest is a granted container and what to run in it.
type StartRequest struct {
	Container records.Container
	Launch    records.Launch
	User      string
	// Tokens is the content of the file that HADOOP_TOKEN_FILE_LOCATION names.
	// If it is empty, the file holds Launch.Credentials.
	Tokens []byte
}

// A Node is one logical node manager. It is safe for concurrent use.
type Node struct {
	config    Config
	processes sync.WaitGroup

	mu     sync.Mutex
	closed bool
	live   map[records.ContainerID]*container
	ended  map[records.ContainerID]outcome
	// endedOrder holds the keys of ended, oldest first.
	endedOrder []records.ContainerID
	// unreported holds the exits that unlock is to report.
	unreported []records.ContainerStatus
}

type outcome struct {
	exit        records.ExitStatus
	diagnostics string
	neverRan    bool
	// replaced means that the run was ended to make way for another.
	replaced bool
	// changes holds the last changes of a container that has ended, whose replies may have been lost.
	changes []*change
}

// A stopCause is an outcome that overrides the process's own exit code.
type stopCause struct{ outcome }

func (c *stopCause) Error() string { return c.exit.String() }

func (o outcome) status(id records.ContainerID) records.ContainerStatus {
	return records.ContainerStatus{ID: id, State: records.ContainerComplete, ExitStatus: o.exit, Diagnostics: o.diagnostics}
}

func runningStatus(id records.ContainerID) records.ContainerStatus {
	return records.ContainerStatus{ID: id, State: records.ContainerRunning, ExitStatus: records.ExitUnknown}
}

// New returns a node with no containers.
func New(config Config) *Node {
	if config.OnExit == nil {
		config.OnExit = func(records.ContainerStatus) {}
	}
	return &Node{
		config: config,
		live:   make(map[records.ContainerID]*container),
		ended:  make(map[records.ContainerID]outcome),
	}
}

// Start accepts a container and returns at once. As on YARN, a file that
// cannot be fetched or a command that cannot run shows later, as an exit.
func (n *Node) Start(request StartRequest) error {
	if err := CheckLaunch(request.Launch); err != nil {
		return err
	}
	id := request.Container.ID
	n.mu.Lock()
	defer n.mu.Unlock()
	past, ended := n.ended[id]
	switch {
	case n.closed:
		return fmt.Errorf("%w: node %s has shut down", records.ErrUnavailable, n.config.ID)
	case past.neverRan:
		return fmt.Errorf("%w: %s was ended before it started", records.ErrInvalidContainer, id)
	case ended || n.live[id] != nil:
		return fmt.Errorf("%w: %s on %s", records.ErrAlreadyStarted, id, n.config.ID)
	}
	c := &container{request: request}
	c.memoryMiB.Store(request.Container.Resource.MemoryMiB)
	if n.config.Machine != nil {
		c.place = n.config.Machine.enter(id)
	}
	n.live[id] = c
	n.begin(c)
	return nil
}

// record moves a container to the ended ones. The caller holds mu.
func (n *Node) record(id records.ContainerID, result outcome) {
	delete(n.live, id)
	n.ended[id] = result
	if n.endedOrder = append(n.endedOrder, id); len(n.endedOrder) > rememberedExits {
		delete(n.ended, n.endedOrder[0])
		n.endedOrder = n.endedOrder[1:]
	}
}

// Stop ends a container with the given status, without waiting for its processes. If it is
// called twice, the first status is kept. It reports whether the node ever started the
// container. If not, the node will refuse to start it later.
func (n *Node) Stop(id records.ContainerID, exit records.ExitStatus, diagnostics string) (started bool) {
	n.mu.Lock()
	defer n.unlock()
	if c := n.live[id]; c != nil {
		if c.ending == nil {
			c.ending = &outcome{exit: exit, diagnostics: diagnostics}
			n.interrupt(c, *c.ending)
		}
		return true
	}
	past, ended := n.ended[id]
	if !ended {
		n.record(id, outcome{neverRan: true})
	}
	return ended && !past.neverRan
}

// Resize changes the limit on a container's memory, which is the only resource that a node enforces.
// It fails with records.ErrNotFound unless the container is running.
func (n *Node) Resize(id records.ContainerID, size records.Resource) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	c := n.live[id]
	if c == nil {
		return n.notRunning(id)
	}
	c.memoryMiB.Store(size.MemoryMiB)
	return nil
}

func (n *Node) notRunning(id records.ContainerID) error {
	return fmt.Errorf("%w: %s is not running on %s", records.ErrNotFound, id, n.config.ID)
}

// Status fails with records.ErrNotFound for a container that the node never
// started or has forgotten.
func (n *Node) Status(id records.ContainerID) (records.ContainerStatus, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if c := n.live[id]; c != nil {
		status := runningStatus(id)
		status.Fetching = !c.runs()
		return status, nil
	}
	if past, ended := n.ended[id]; ended && !past.neverRan {
		return past.status(id), nil
	}
	return records.ContainerStatus{}, fmt.Errorf("%w: %s is not handled by node %s", records.ErrNotFound, id, n.config.ID)
}

// Running lists the containers that have not ended, oldest first.
func (n *Node) Running() []records.ContainerStatus {
	n.mu.Lock()
	defer n.mu.Unlock()
	statuses := make([]records.ContainerStatus, 0, len(n.live))
	for _, id := range slices.SortedFunc(maps.Keys(n.live), records.ContainerID.Compare) {
		statuses = append(statuses, runningStatus(id))
	}
	return statuses
}

// Launch returns the launch that a running container has now.
func (n *Node) Launch(id records.ContainerID) (records.Launch, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if c := n.live[id]; c != nil {
		return c.request.Launch, true
	}
	return records.Launch{}, false
}

// Close refuses further starts, ends every container with
// records.ExitAborted, and waits for their processes and OnExit calls.
func (n *Node) Close() {
	n.mu.Lock()
	n.closed = true
	n.mu.Unlock()
	for _, status := range n.Running() {
		n.Stop(status.ID, records.ExitAborted, fmt.Sprintf("node %s shut down", n.config.ID))
	}
	n.processes.Wait()
}
