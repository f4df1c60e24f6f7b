package am

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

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
		l.needsRacks = l.needsRacks || slices.ContainsFunc(request.Hosts, func(host string) bool { return l.rackOf[host] == "" })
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
		if number := priority.Number(); number >= 0 {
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

// The resource manager refuses an ask that is larger than every live node, so the absence of one
// node can make it refuse a size that it has granted before. Such a group stays pending, and is
// sent again when a node joins and every oversizedRetry. It fails only if the refusals go on for
// schedulerLag while a large enough node runs, since YARN reports a node before its scheduler
// counts it.
const oversizedRetry, schedulerLag = 10 * time.Second, 5 * time.Second

// oversized is the state of a group that the resource manager has refused for its size.
type oversized struct {
	refusal error
	// nodeRuns means that the latest list of nodes had a running one that is large enough.
	nodeRuns bool
	// giveUp is set while nodeRuns is true.
	lastSent, giveUp time.Time
}

// configuredMaximum finds the limit of the cluster's configuration in YARN's refusal of a size.
var configuredMaximum = regexp.MustCompile(`configured maximum allocation=<memory:(\d+), vCores:(\d+)`)

// nodesMayMend reports whether an error is a refusal of a size that a larger node might end. Both
// clusters refuse sizes and labels with one kind of error, so the words have to decide.
func nodesMayMend(refusal error, size records.Resource) bool {
	if refusal == nil || !strings.Contains(refusal.Error(), "maximum allowed allocation") {
		return false
	}
	limit := configuredMaximum.FindStringSubmatch(refusal.Error())
	if limit == nil {
		return true
	}
	memoryMiB, _ := strconv.ParseInt(limit[1], 10, 64) // The pattern admits only digits.
	vcores, _ := strconv.Atoi(limit[2])
	return size.MemoryMiB <= memoryMiB && size.VCores <= vcores
}

// awaitNode keeps a refused group pending, and has the nodes listed.
func (l *ledger) awaitNode(g *requestGroup, refusal error) {
	if l.unsent.oversized == nil {
		l.unsent.oversized = map[*requestGroup]*oversized{}
	}
	if l.unsent.oversized[g] == nil {
		l.unsent.oversized[g] = &oversized{}
	}
	l.unsent.oversized[g].refusal, l.needsRacks = refusal, true
}

// reviewOversized sends again, or fails, the groups that are due.
func (l *ledger) reviewOversized(now time.Time, nodesChanged bool) {
	if len(l.unsent.oversized) == 0 {
		return
	}
	for _, g := range l.sortedGroups() {
		waiting, pause := l.unsent.oversized[g], oversizedRetry
		if waiting == nil {
			continue
		}
		waiting.lastSent = cmp.Or(waiting.lastSent, now)
		if waiting.nodeRuns {
			waiting.giveUp, pause = cmp.Or(waiting.giveUp, now.Add(schedulerLag)), time.Second
		} else {
			waiting.giveUp = time.Time{}
		}
		switch {
		case waiting.nodeRuns && waiting.lastSent.After(waiting.giveUp) && !g.dirty:
			l.refuse(g, waiting.refusal)
		case nodesChanged || now.Sub(waiting.lastSent) >= pause:
			waiting.lastSent = now
			l.markDirty(g)
		}
	}
}

// largestNodes returns the most of each resource that a running node has, and that any node has.
func largestNodes(nodes []records.Node) (running, all records.Resource) {
	for _, node := range nodes {
		if all = largerOfEach(all, node.Capacity); node.State == records.NodeRunning {
			running = largerOfEach(running, node.Capacity)
		}
	}
	return running, all
}

// raisedMaximum returns what the largest container would be with more nodes. Where the present
// maximum is below the nodes that are counted already, the cluster's configuration sets it, and it stays.
func raisedMaximum(maximum, counted, more records.Resource) records.Resource {
	more.Named = maps.Clone(more.Named)
	if maximum.MemoryMiB < counted.MemoryMiB {
		more.MemoryMiB = 0
	}
	if maximum.VCores < counted.VCores {
		more.VCores = 0
	}
	maps.DeleteFunc(more.Named, func(name string, _ int64) bool { return maximum.Named[name] < counted.Named[name] })
	return largerOfEach(maximum, more)
}

// countNodes lets the maximum follow the largest nodes, including those that are away.
func (l *ledger) countNodes(largest records.Resource) {
	if !l.maximum.IsZero() {
		l.maximum = raisedMaximum(l.maximum, l.joined, largest)
	}
	l.joined = largerOfEach(l.joined, largest)
}

// learnRacks takes a list of all the cluster's nodes, and learns their sizes as well as their racks.
func (l *ledger) learnRacks(nodes []records.Node) {
	if len(nodes) == 0 {
		return
	}
	running, all := largestNodes(nodes)
	if l.joined.IsZero() {
		l.joined = running // The resource manager's maximum counts these already.
	}
	l.countNodes(all)
	for g, waiting := range l.unsent.oversized {
		waiting.nodeRuns = g.request.Resource.FitsIn(running)
	}
	l.updateRacks(nodes)
}

// updateRacks records the nodes' racks. Where a host's rack is new or has changed, the groups that
// name the host are sent again.
func (l *ledger) updateRacks(nodes []records.Node) {
	moved := map[string]bool{}
	for _, node := range nodes {
		if host := node.ID.Host(); node.Rack != "" && l.rackOf[host] != node.Rack {
			l.rackOf[host], moved[host] = node.Rack, true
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

func (l *ledger) changeBlacklist(add, remove []string) error {
	if l.closed != nil {
		return l.closed
	}
	names := slices.Concat(add, remove)
	if slices.Contains(names, "") || slices.Contains(names, records.AnyLocation) {
		return fmt.Errorf(`%w: a blacklist takes hosts and racks, not "" or "*"`, records.ErrInvalid)
	}
	for _, name := range add {
		l.blacklist[name] = struct{}{}
	}
	for _, name := range remove {
		delete(l.blacklist, name)
	}
	l.unsent.blacklist = append(l.unsent.blacklist, names...)
	return nil
}
