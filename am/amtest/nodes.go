package amtest

import (
	"time"

	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/records"
)

// AddNode adds a node, as `bobbin nodes add` does.
func (c *Cluster) AddNode(node Node) {
	c.t.Helper()
	_, err := c.rm.AddNode(node.spec())
	c.report(err)
}

// DrainNode gives a node nothing new, and removes it once its containers have ended.
func (c *Cluster) DrainNode(node string) {
	c.t.Helper()
	c.report(c.rm.DrainNode(node))
}

// ExcludeNode gives a node nothing new. It keeps its containers.
func (c *Cluster) ExcludeNode(node string) {
	c.t.Helper()
	c.report(c.rm.ExcludeNode(node))
}

// LoseNode expires a node now: its containers complete with records.ExitAborted.
func (c *Cluster) LoseNode(node string) {
	c.t.Helper()
	c.onNode(node, func(core *rm.Core) { core.LoseNode(node) })
}

// SilenceNode cuts a node off. Calls to it fail and its exits go unreported,
// and after Options.Expiry it is lost.
func (c *Cluster) SilenceNode(node string) {
	c.t.Helper()
	c.onNode(node, func(core *rm.Core) { core.SilenceNode(node) })
}

// SlowNode delays every call to a node. A call takes effect after the delay
// even if its caller has given up. Zero ends the slowness.
func (c *Cluster) SlowNode(node string, delay time.Duration) {
	c.t.Helper()
	c.onNode(node, func(*rm.Core) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.delays[records.NodeID(node).Host()] = delay
	})
}

// RestoreNode ends a node's drain, exclusion, silence or slowness, and forgets
// masters' reports against it. One that has left comes back empty.
func (c *Cluster) RestoreNode(node string) {
	c.t.Helper()
	c.onNode(node, func(core *rm.Core) {
		c.mu.Lock()
		delete(c.delays, records.NodeID(node).Host())
		c.mu.Unlock()
		c.report(core.IncludeNode(node))
		c.report(core.ReviveNode(node))
	})
}

func (c *Cluster) onNode(node string, change func(*rm.Core)) {
	c.t.Helper()
	_, err := c.rm.Node(node)
	if c.report(err); err == nil {
		c.rm.Do(change)
	}
}
