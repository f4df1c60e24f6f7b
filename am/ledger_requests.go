package am

import (
	"fmt"
	"maps"
	"slices"

	"github.com/bobbin/bobbin/records"
)

// taggedKey selects the pending requests of one tag and priority.
type taggedKey struct {
	tag      string
	priority int
}

func queueAt[K comparable](queues map[K]*requestQueue, key K) *requestQueue {
	found := queues[key]
	if found == nil {
		found = &requestQueue{}
		queues[key] = found
	}
	return found
}

// groupFor finds or makes the group that a request belongs to, or says why it can never be granted.
func (l *ledger) groupFor(request records.Request) (*requestGroup, error) {
	if l.closed != nil {
		return nil, l.closed
	}
	if err := request.Validate(); err != nil {
		return nil, err
	}
	request = normalise(request)
	if !request.Resource.FitsIn(l.maximum) && !l.maximum.IsZero() {
		return nil, fmt.Errorf("%w: asked for %s, and the largest container is %s", records.ErrInvalidResource, request.Resource, l.maximum)
	}
	key := keyOf(request)
	g := l.groups[key]
	if g == nil {
		l.lastGroupID++
		g = &requestGroup{id: l.lastGroupID, key: key, request: request}
		if request.Opportunistic {
			g.kind = opportunisticGroup
			l.opportunisticGroups++
		} else if len(request.AllocationTags)+len(request.Constraints) > 0 {
			g.kind, g.placement = constrainedGroup, &placement{}
			g.request.Constraints = cloneConstraints(request.Constraints)
		}
		l.groups[key], l.groupsByID[g.id] = g, g
		l.needsNodes = l.needsNodes || slices.ContainsFunc(request.Hosts, func(host string) bool { return l.rackOf[host] == "" })
	}
	return g, nil
}

func (l *ledger) request(request records.Request) *Pending {
	g, err := l.groupFor(request)
	if err == nil {
		return l.enqueue(g, request.Tag)
	}
	p := &Pending{owner: l.owner}
	p.fail(err)
	l.reportRejected(request, err, 1)
	return p
}

// reportRejected tells the Rejected callback of requests that were impossible from the start.
func (l *ledger) reportRejected(request records.Request, err error, count int) {
	for ; count > 0 && l.closed == nil; count-- {
		l.notify.Rejected(request, err)
	}
}

func (l *ledger) enqueue(g *requestGroup, tag string) *Pending {
	p := &Pending{owner: l.owner, group: g, tag: tag}
	if g.queue.live == 0 {
		g.samePriority = queueAt(l.byPriority, g.key.priority)
	}
	g.queue.push(p)
	g.samePriority.push(p)
	if tag != "" {
		queueAt(l.byTag, taggedKey{tag, g.key.priority}).push(p)
	}
	l.pending++
	l.markDirty(g)
	return p
}

// dequeue removes a request from its group and its queues. The caller settles its future.
func (l *ledger) dequeue(p *Pending) {
	g := p.group
	p.group = nil
	g.queue.noteSettled()
	if g.samePriority.noteSettled(); g.samePriority.live == 0 {
		delete(l.byPriority, g.key.priority)
	}
	if p.tag != "" {
		key := taggedKey{p.tag, g.key.priority}
		sameTag := l.byTag[key]
		if sameTag.noteSettled(); sameTag.live == 0 {
			delete(l.byTag, key)
		}
	}
	l.pending--
	l.markDirty(g)
}

// markDirty has a coming heartbeat send the group's count.
func (l *ledger) markDirty(g *requestGroup) {
	if !g.dirty {
		g.dirty = true
		l.unsent.groups = append(l.unsent.groups, g)
	}
}

// withdraw reports false if the request had already settled.
func (l *ledger) withdraw(p *Pending, cause error) bool {
	if p.group == nil {
		return false
	}
	l.dequeue(p)
	return p.fail(cause)
}

// cancel takes every tag if tag is empty, and every priority, least urgent first, if none is given.
func (l *ledger) cancel(count int, tag string, priorities []records.Priority) (withdrawn int) {
	if len(priorities) == 0 {
		priorities = make([]records.Priority, 0, len(l.byPriority))
		for _, priority := range slices.Backward(slices.Sorted(maps.Keys(l.byPriority))) {
			priorities = append(priorities, records.Priority(priority))
		}
	}
	for _, priority := range priorities {
		from := l.byPriority[int(priority)]
		if tag != "" {
			from = l.byTag[taggedKey{tag, int(priority)}]
		}
		for ; from != nil && from.live > 0 && withdrawn < count; withdrawn++ {
			l.withdraw(from.newest(), ErrCancelled)
		}
	}
	return withdrawn
}

func (l *ledger) pendingCount(tag string) (count int) {
	for priority := range l.byPriority {
		if tagged := l.byTag[taggedKey{tag, priority}]; tagged != nil {
			count += tagged.live
		}
	}
	return count
}

// refuse fails the requests of a group that the resource manager rejects. The group is kept until
// the resource manager has been sent a count of zero for it, but later requests start a new group.
func (l *ledger) refuse(g *requestGroup, cause error) {
	g.refused = true
	delete(l.groups, g.key)
	delete(l.unsent.oversized, g)
	l.markDirty(g)
	for g.queue.live > 0 {
		p, request := g.queue.oldest(), g.request
		request.Tag = p.tag
		l.withdraw(p, cause)
		l.notify.Rejected(request, cause)
	}
}

func (l *ledger) forget(g *requestGroup) {
	if l.forgetBatches(g); g.kind == opportunisticGroup {
		l.opportunisticGroups--
	}
	delete(l.groupsByID, g.id)
	delete(l.unsent.oversized, g)
	if !g.refused {
		delete(l.groups, g.key)
	}
}

// updateRacks records the nodes' racks and sizes. Where a host's rack is new or has changed, the groups that
// name the host are sent again.
func (l *ledger) updateRacks(nodes []records.Node) {
	moved := map[string]bool{}
	for _, node := range nodes {
		if !node.Capacity.IsZero() {
			l.updates.nodeSizes[node.ID] = node.Capacity
		}
		if host := node.ID.Host(); node.Rack != "" && l.rackOf[host] != node.Rack {
			l.rackOf[host], moved[host] = node.Rack, true
			l.liftHiddenBlacklist(host, node.Rack)
		}
	}
	if len(moved) == 0 {
		return
	}
	for _, g := range l.sortedGroups() {
		if slices.ContainsFunc(g.request.Hosts, func(host string) bool { return moved[host] }) {
			l.markDirty(g)
		}
	}
}
