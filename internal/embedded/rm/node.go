package rm

import (
	"cmp"
	"container/list"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/records"
)

// nodePort completes a node's id. Nothing listens on it.
const nodePort = "8041"

// Limits that keep the cluster's sums far from overflow.
const (
	MaxNodes      = 10_000
	maxNodeAmount = 1 << 40
)

const maxAttributes = 64

// maxHostName is not part of the pattern below, because a repeat count that large would make
// the compiled pattern take 200 KB in every process.
const maxHostName = 253

var hostName = lazyregexp.New(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// NodeSpec describes a node to add.
type NodeSpec = wire.NodeSpec

type node struct {
	spec     NodeSpec
	id       records.NodeID
	address  string
	state    records.NodeState
	health   string
	excluded bool
	added    bool // by the cluster's user, and not as the cluster started
	used     records.Resource
	// busy is what opportunistic containers hold, and the guaranteed ones that have started.
	busy       records.Resource
	containers map[records.ContainerID]*container

	// Nodes run in the resource manager's process and send no heartbeats, so only a test can
	// make one fall silent. The exits on a silent node wait in unreported.
	silence    *list.Element // its entry in Core.silent, while it is silent
	lastSeen   time.Time     // set when it fell silent or departed
	unreported []records.ContainerStatus
}

func (n *node) departed() bool { return n.state == records.NodeLost || n.state == records.NodeShutdown }

// node finds a node by its id or its host name.
func (c *Core) node(name string) (*node, error) {
	if n := c.nodeNamed[name]; n != nil {
		return n, nil
	}
	return nil, records.Refusal(records.ErrNotFound, "the cluster has no node %.100q", name)
}

// AddNode puts a node in service. One that was lost or removed may come back
// under its name, unless it is excluded.
func (c *Core) AddNode(spec NodeSpec) (records.Node, error) {
	spec, err := c.completeNode(spec)
	if err != nil {
		return records.Node{}, err
	}
	id := records.NodeID(spec.Name + ":" + nodePort)
	if err := c.scheduler.AddNode(scheduler.Node{ID: id, Rack: spec.Rack, Label: spec.Label, Capacity: spec.Capacity, Attributes: spec.Attributes}); err != nil {
		return records.Node{}, records.Refusal(records.ErrInvalid, "cannot add %s: %v", spec.Name, err)
	}
	n := c.nodeNamed[spec.Name]
	if n == nil {
		n = &node{id: id, address: c.config.nodeAddress(id), containers: map[records.ContainerID]*container{}}
		c.nodes = append(c.nodes, n)
		c.nodeNamed[spec.Name], c.nodeNamed[string(id)] = n, n
	}
	n.spec = spec
	c.labels[spec.Label] = true
	c.totals.nodes++
	c.refreshLargest()
	for _, app := range c.live {
		delete(app.attempt.nodeTokens, id) // YARN sends a new one after a node reconnects.
	}
	c.setState(n, records.NodeRunning, "")
	return c.nodeReport(n), nil
}

// completeNode fills in a new node's name and rack, and checks that it can be added.
func (c *Core) completeNode(spec NodeSpec) (NodeSpec, error) {
	for number := c.namesTaken + 1; spec.Name == ""; number++ {
		if name := fmt.Sprintf("node%d", number); c.nodeNamed[name] == nil {
			spec.Name, c.namesTaken = name, number-1
		}
	}
	spec.Rack = "/" + strings.TrimPrefix(cmp.Or(spec.Rack, records.DefaultRack), "/")
	given := spec.Attributes
	spec.Attributes = nil
	for _, name := range slices.Sorted(maps.Keys(given)) {
		// An attribute is valid if a request could name it.
		test := records.Request{Resource: records.Resource{MemoryMiB: 1}, Constraints: []records.Constraint{records.AttributeIs(name, given[name])}}
		if err := test.Validate(); err != nil || len(given) > maxAttributes {
			return spec, records.Refusal(records.ErrInvalid,
				"a node can have %d attributes, each NAME or PREFIX/NAME with a value, of 255 bytes at most: cannot add %.100q", maxAttributes, name)
		}
		if spec.Attributes == nil {
			spec.Attributes = map[string]string{}
		}
		spec.Attributes[scheduler.AttributeName(name)] = given[name]
	}
	return spec, c.checkNode(spec)
}

func (c *Core) checkNode(spec NodeSpec) error {
	amounts := append(slices.Collect(maps.Values(spec.Capacity.Named)), spec.Capacity.MemoryMiB, int64(spec.Capacity.VCores))
	switch known := c.nodeNamed[spec.Name]; {
	case len(spec.Name) > maxHostName || !hostName().MatchString(spec.Name):
		return records.Refusal(records.ErrInvalid, "%.100q cannot name a node: use letters, digits, dots, dashes and underscores", spec.Name)
	case known != nil && known.excluded:
		return records.Refusal(records.ErrInvalid, "the node %s is excluded: include it first", spec.Name)
	case known != nil && !known.departed():
		return records.Refusal(records.ErrInvalid, "the cluster already has the node %s", spec.Name)
	case known == nil && len(c.nodes) >= MaxNodes:
		return records.Refusal(records.ErrInvalid, "the cluster already has its limit of %d nodes", MaxNodes)
	case spec.Capacity.MemoryMiB < 1 || spec.Capacity.VCores < 1:
		return records.Refusal(records.ErrInvalid, "a node needs at least 1 MiB and 1 vcore, not %s", spec.Capacity)
	case slices.Min(amounts) < 0 || slices.Max(amounts) > maxNodeAmount:
		return records.Refusal(records.ErrInvalid, "a node's amounts must be from 0 to %d, not %s", int64(maxNodeAmount), spec.Capacity)
	}
	return nil
}

// refreshLargest works out the largest container on offer, as YARN does. It is the size of the
// largest live node, and stays as it was while there is no node. A named resource that no node
// has any longer stays in it, with an amount of zero.
func (c *Core) refreshLargest() {
	if c.totals.nodes == 0 {
		return
	}
	largest := c.scheduler.Largest()
	if len(c.largest.Named) > 0 {
		named := map[string]int64{}
		for name := range c.largest.Named {
			named[name] = 0
		}
		maps.Copy(named, largest.Named)
		largest.Named = named
	}
	c.largest = largest
}

// setState changes a node's state, and tells every master.
func (c *Core) setState(n *node, state records.NodeState, health string) {
	n.state, n.health = state, health
	c.offer(n)
	for _, app := range c.live {
		if app.attempt.registered && !slices.Contains(app.inbox.nodes, n) {
			app.inbox.nodes = append(app.inbox.nodes, n)
			c.notify(app)
		}
	}
}

// offer tells the scheduler whether the node takes new containers.
func (c *Core) offer(n *node) {
	c.scheduler.SetNodeOpen(n.id, n.state == records.NodeRunning && n.silence == nil)
	c.mustSchedule = true
}

// retire takes a node out of the cluster. Its containers complete as lost.
func (c *Core) retire(n *node, state records.NodeState, health string) {
	if n.departed() {
		return
	}
	if n.silence == nil {
		n.lastSeen = c.now
	}
	c.endSilence(n)
	c.setState(n, state, health)
	for _, held := range sorted(n.containers) {
		c.reclaim(held, records.ExitAborted, fmt.Sprintf("Container released on a *lost* node: %s was %s", n.spec.Name, health))
	}
	c.scheduler.RemoveNode(n.id)
	c.totals.nodes--
	c.refreshLargest()
}

// DrainNode gives a node nothing new, and removes it once its containers have ended.
func (c *Core) DrainNode(name string) error {
	n, err := c.node(name)
	switch {
	case err != nil || n.departed():
	case len(n.containers) == 0:
		c.retire(n, records.NodeShutdown, "drained")
	default:
		c.setState(n, records.NodeDecommissioning, "draining")
	}
	return err
}

// ExcludeNode gives a node nothing new until it is included. It keeps its
// containers; if it leaves, it cannot come back meanwhile.
func (c *Core) ExcludeNode(name string) error {
	n, err := c.node(name)
	if err != nil {
		return err
	}
	if n.excluded = true; !n.departed() {
		c.setState(n, records.NodeDecommissioned, "excluded")
	}
	return nil
}

// IncludeNode undoes an exclusion or a drain in progress, and forgets the failures reported for
// the node.
func (c *Core) IncludeNode(name string) error {
	n, err := c.node(name)
	if err != nil {
		return err
	}
	if n.excluded = false; !n.departed() {
		c.scheduler.ClearFailureReports(n.id)
		c.setState(n, records.NodeRunning, "")
	}
	return nil
}

// RemoveNode takes a node out now. Its containers complete as lost.
func (c *Core) RemoveNode(name string) error {
	n, err := c.node(name)
	if err == nil {
		c.retire(n, records.NodeShutdown, "removed")
	}
	return err
}

// LoseNode expires a node now, and reports whether the cluster knows it.
func (c *Core) LoseNode(name string) bool {
	n := c.nodeNamed[name]
	if n != nil {
		c.retire(n, records.NodeLost, "silent for too long")
	}
	return n != nil
}

// SilenceNode cuts a node off: it answers no call, reports no exit and gets
// nothing new, and is lost after NodeExpiry. It reports whether the cluster knows it.
func (c *Core) SilenceNode(name string) bool {
	n := c.nodeNamed[name]
	if n != nil && !n.departed() && n.silence == nil {
		n.lastSeen, n.silence = c.now, c.silent.PushBack(n)
		c.offer(n)
	}
	return n != nil
}

// ReviveNode ends a node's silence, or brings it back empty if it has departed.
func (c *Core) ReviveNode(name string) error {
	n, err := c.node(name)
	if err != nil {
		return err
	}
	if n.departed() {
		_, err := c.AddNode(n.spec)
		return err
	}
	unreported := n.unreported
	c.endSilence(n)
	c.offer(n)
	for _, status := range unreported {
		c.ContainerExited(status)
	}
	return nil
}

func (c *Core) endSilence(n *node) {
	if n.silence != nil {
		c.silent.Remove(n.silence)
	}
	n.silence, n.unreported = nil, nil
}

// Reach returns the id of the node with this id or host name. If the node is silent or has
// left, it fails as a call to an unreachable node would.
func (c *Core) Reach(name string) (records.NodeID, error) {
	n, err := c.node(name)
	switch {
	case err != nil:
		return "", err
	case n.departed() || n.silence != nil:
		return "", records.Refusal(records.ErrUnavailable, "the node %s does not answer", n.id)
	}
	return n.id, nil
}
