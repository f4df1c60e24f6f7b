package am

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/records"
)

// cancelKey selects the pending requests that a cancel applies to. An empty tag stands for all
// tags.
type cancelKey struct {
	tag      string
	priority int
}

const anyPriority = -1

func (l *ledger) cancelQueue(key cancelKey) *requestQueue {
	found := l.cancelQueues[key]
	if found == nil {
		found = &requestQueue{}
		l.cancelQueues[key] = found
	}
	return found
}

func (l *ledger) leaveCancelQueue(key cancelKey) {
	found := l.cancelQueues[key]
	if found.noteSettled(); found.live == 0 {
		delete(l.cancelQueues, key)
	}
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
	if l.closed == nil {
		l.notify.Rejected(request, err)
	}
	return p
}

func (l *ledger) enqueue(g *requestGroup, tag string) *Pending {
	p := &Pending{owner: l.owner, group: g, tag: tag}
	if g.queue.live == 0 {
		g.samePriority = l.cancelQueue(cancelKey{priority: g.key.priority})
	}
	g.queue.push(p)
	g.samePriority.push(p)
	if tag != "" {
		l.cancelQueue(cancelKey{tag, g.key.priority}).push(p)
		l.cancelQueue(cancelKey{tag, anyPriority}).push(p)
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
		delete(l.cancelQueues, cancelKey{priority: g.key.priority})
	}
	if p.tag != "" {
		l.leaveCancelQueue(cancelKey{p.tag, g.key.priority})
		l.leaveCancelQueue(cancelKey{p.tag, anyPriority})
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

func (l *ledger) cancel(count int, tag string, priorities []records.Priority) (withdrawn int) {
	for _, key := range l.keysToCancel(tag, priorities) {
		for from := l.cancelQueues[key]; from != nil && from.live > 0 && withdrawn < count; withdrawn++ {
			l.withdraw(from.newest(), ErrCancelled)
		}
	}
	return withdrawn
}

func (l *ledger) keysToCancel(tag string, priorities []records.Priority) (keys []cancelKey) {
	for _, priority := range priorities {
		if number := int(priority); number >= 0 {
			keys = append(keys, cancelKey{tag, number})
		}
	}
	switch {
	case len(priorities) > 0:
		return keys
	case tag != "":
		return []cancelKey{{tag, anyPriority}}
	}
	for key := range l.cancelQueues {
		if key.tag == "" {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b cancelKey) int { return b.priority - a.priority })
	return keys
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
	delete(l.groupsByID, g.id)
	delete(l.unsent.oversized, g)
	if !g.refused {
		delete(l.groups, g.key)
	}
}

// updateRacks records the nodes' racks. Where a host's rack is new or has changed, the groups that
// name the host are sent again.
func (l *ledger) updateRacks(nodes []records.Node) {
	moved := map[string]bool{}
	for _, node := range nodes {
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
