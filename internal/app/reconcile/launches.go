package reconcile

import (
	"cmp"

	"github.com/bobbin/bobbin/records"
)

// launchesPerNode bounds the launches that a node has yet to answer. Each takes
// kilobytes until then, so ten thousand at once would double the master's
// memory. The bound is per node so that a slow one holds up no other.
const launchesPerNode = 32

// launchQueue holds the containers of one node that are due to start.
type launchQueue struct {
	waiting    []*container
	unanswered int
}

func (r *Reconciler) queueLaunch(c *container) {
	if r.launches[c.node] == nil {
		r.launches[c.node] = &launchQueue{}
	}
	r.launches[c.node].waiting = append(r.launches[c.node].waiting, c)
	r.launchOn(c.node)
}

// launchOn launches as many of a node's queued containers as launchesPerNode allows.
func (r *Reconciler) launchOn(node records.NodeID) {
	queue := r.launches[node]
	for ; len(queue.waiting) > 0 && queue.unanswered < launchesPerNode; queue.waiting = queue.waiting[1:] {
		c := queue.waiting[0]
		if in := r.holder(c.id); in != nil && !r.ending() {
			c.unanswered = true
			queue.unanswered++
			r.move(in, starting)
			r.effects.Launches = append(r.effects.Launches, r.launchOf(c))
		}
		c.launch = nil
	}
	if queue.unanswered == 0 {
		delete(r.launches, node)
	}
}

func (r *Reconciler) launchOf(c *container) Launch {
	in, g := c.instance, c.instance.group
	launch := Launch{
		Container: c.id, Node: c.node, Name: cmp.Or(c.name, in.name()), Service: g.service(), Index: in.index,
		Spec: cmp.Or(c.launch, g.spec), Env: in.env, Size: g.spec.Resources,
	}
	if g.request == nil {
		launch.Size = r.revisions[g.Source].written.Services[g.key].Resources
	}
	if g.isGang() {
		launch.GangSize = len(g.instances)
	}
	return launch
}

// answered makes room for the next launch on a container's node.
func (r *Reconciler) answered(c *container) {
	if c.unanswered {
		c.unanswered = false
		r.launches[c.node].unanswered--
		r.launchOn(c.node)
	}
}
