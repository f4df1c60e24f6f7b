package am

import (
	"cmp"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/records"
)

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
var configuredMaximum = lazyregexp.New(`configured maximum allocation=<memory:(\d+), vCores:(\d+)`)

// nodesMayMend reports whether an error is a refusal of a size that a larger node might end. Both
// clusters refuse sizes and labels with one kind of error, so the words have to decide.
func nodesMayMend(refusal error, size records.Resource) bool {
	if refusal == nil || !strings.Contains(refusal.Error(), "maximum allowed allocation") {
		return false
	}
	limit := configuredMaximum().FindStringSubmatch(refusal.Error())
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
	l.unsent.oversized[g].refusal, l.needsNodes = refusal, true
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

// learnNodes takes a list of all the cluster's nodes, and learns their sizes as well as their racks.
func (l *ledger) learnNodes(nodes []records.Node) {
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
