package scheduler

import (
	"time"

	"github.com/bobbin/bobbin/records"
)

// A Grant is room on one node, held for one container until it is released.
type Grant struct {
	App       records.ApplicationID
	Node      records.NodeID
	Resource  records.Resource
	Priority  int
	RequestID int64
	Master    bool
	// AllocationTags are what other containers' constraints count.
	AllocationTags []string
	// Constrained means that its ask had allocation tags or constraints.
	Constrained bool
	// Container is for the caller to set, so that it can tell which container a later decision
	// is about.
	Container records.ContainerID

	app         *app
	node        *node // nil once released
	indexOnNode int   // its index in node.grants
	size        vector
	arrival     uint64

	growing bool    // it has asked to grow, and may still be waiting
	notice  *notice // nil unless it is being preempted
}

// A notice is the warning that a container will be preempted. It is enforced once the deadline
// has passed and the resource manager has been told to end the container.
type notice struct {
	deadline time.Time
	enforced bool
}

// Release returns a grant's room. It reports false, and does nothing, if that
// has happened already.
func (s *Scheduler) Release(g *Grant) bool {
	n := g.node
	if n == nil {
		return false
	}
	if g.growing {
		s.CancelGrowth(records.Container{ID: g.Container, Priority: g.Priority, RequestID: g.RequestID})
	}
	if g.notice != nil {
		s.withdrawNotice(g)
	}
	last := len(n.grants) - 1
	n.grants[g.indexOnNode] = n.grants[last]
	n.grants[g.indexOnNode].indexOnNode = g.indexOnNode
	n.grants[last] = nil
	n.grants = n.grants[:last]
	s.account(g, -1)
	g.node = nil
	s.dropAppIfDone(g.app)
	return true
}

// Place grants a container that nobody asked for, which YARN sometimes does and tests need to
// imitate. It uses like's priority, request id, size and label, and its location if that is a
// host or a rack. It returns nil if there is no room.
func (s *Scheduler) Place(id records.ApplicationID, like records.Ask) *Grant {
	a, nodes := s.apps[id], s.partitions[like.Label]
	if a == nil || nodes == nil {
		return nil
	}
	k := &ask{
		key: key{priority: like.Priority, requestID: like.RequestID},
		app: a, resource: like.Resource, size: s.vectorOf(like.Resource),
	}
	within := &nodes.all
	if like.Location != records.AnyLocation && like.Location != "" {
		within = nodes.byName[like.Location]
	}
	n := within.find(k.size, a.blacklisted, nodes.averageLoad())
	if n == nil {
		return nil
	}
	return s.newGrant(k, n)
}

func (s *Scheduler) newGrant(k *ask, n *node) *Grant {
	g := &Grant{
		App: k.app.id, Node: n.id, Resource: k.resource, Priority: k.priority, RequestID: k.requestID, Master: k.master,
		app: k.app, node: n, indexOnNode: len(n.grants), size: k.size, arrival: s.arrival(),
		AllocationTags: k.tags, Constrained: k.isConstrained(),
	}
	n.grants = append(n.grants, g)
	s.account(g, 1)
	return g
}

// account adds a grant to every total that it is part of, or with a sign of -1
// takes it out.
func (s *Scheduler) account(g *Grant, sign int64) {
	a, n := g.app, g.node
	a.grants += int(sign)
	a.used.add(g.size, sign)
	a.pool.hold(g.size, sign)
	n.used.add(g.size, sign)
	if g.Master {
		s.masters.add(g.size, sign)
		a.master.add(g.size, sign)
		a.pool.holdMaster(g.size, sign)
		n.masters.add(g.size, sign)
	}
	s.tagged.add(g, int(sign))
	s.reindex(n)
	s.rerank(a)
}
