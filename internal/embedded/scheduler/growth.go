package scheduler

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/records"
)

// A container that exists can ask for more room on its node, to grow or to be promoted. As in YARN,
// that is an ask for one container on that node alone, so it waits its turn, reserves room and
// preempts like any other.

func growthKey(container records.Container) key {
	return key{priority: container.Priority, requestID: container.RequestID, grows: container.ID}
}

// AskToGrow asks for more room for a container, in place of any that it asked for before. Held is
// its grant, which will grow, or nil for an opportunistic container, which will get a new one.
// Either way Decisions.Grown has the result.
func (s *Scheduler) AskToGrow(container records.Container, held *Grant, more records.Resource) {
	a, n := s.apps[container.ID.Attempt.Application], s.nodesByID[container.Node]
	if a == nil || n == nil {
		return
	}
	k := a.askFor(growthKey(container))
	k.growing = held
	total := records.Ask{Count: 1, Resource: more, Label: n.partition.label, Strict: true}
	if held == nil {
		total.AllocationTags = container.AllocationTags
	} else {
		held.growing = true
	}
	s.setTotal(k, total)
	k.setLocation(records.Ask{Location: n.rack, Count: 1, Strict: true})
	k.setLocation(records.Ask{Location: n.host, Count: 1})
	s.rerank(a)
}

// CancelGrowth withdraws AskToGrow, as releasing the grant does.
func (s *Scheduler) CancelGrowth(container records.Container) {
	a := s.apps[container.ID.Attempt.Application]
	if a == nil {
		return
	}
	if i, found := a.search(growthKey(container)); found {
		s.setCount(a.asks[i], 0)
		s.rerank(a)
	}
}

// Resize changes a grant's size. The caller must not make it larger than the node has room for.
func (s *Scheduler) Resize(g *Grant, size records.Resource) {
	resized := s.vectorOf(size)
	if g.notice != nil {
		g.node.underNotice.add(resized.plus(g.size, -1), 1)
	}
	s.account(g, -1)
	g.Resource, g.size = size, resized
	s.account(g, 1)
}

func (s *Scheduler) grow(k *ask, n *node) {
	g := k.growing
	if g == nil {
		g = s.newGrant(k, n)
		g.Container = k.grows
	} else {
		s.Resize(g, g.Resource.Add(k.resource))
	}
	s.pass.Grown = append(s.pass.Grown, g)
}

func (s *Scheduler) explainGrowth(k *ask) []string {
	waits := fmt.Sprintf("%s waits for %s more on its node.", k.grows, k.resource)
	return slices.Concat([]string{waits}, s.explainAsk(k))
}

// OpportunisticRoom returns what a node has for an application's opportunistic containers if nothing
// runs there, and false if the application cannot use the node.
func (s *Scheduler) OpportunisticRoom(id records.ApplicationID, node records.NodeID) (records.Resource, bool) {
	a, n := s.apps[id], s.nodesByID[node]
	if a == nil || n == nil || !n.inService() || n.partition.label != "" || a.blacklisted.covers(n) {
		return records.Resource{}, false
	}
	return s.resourceOf(n.offer), true
}
