package reconcile

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/operations"
	"github.com/bobbin/bobbin/records"
)

// A host on which one service fails maxHostFailures times within hostFailureWindow is
// avoided for blacklistTime.
const (
	maxHostFailures   = 3
	hostFailureWindow = 10 * time.Minute
	blacklistTime     = 10 * time.Minute
)

// nodeTable is what the master knows of the cluster's nodes.
type nodeTable struct {
	// usable is sorted by host, then id.
	usable   []records.Node
	failures map[serviceOnHost][]time.Time
	// failingHosts are the hosts that have reached maxHostFailures, and until when each is to be avoided.
	failingHosts map[string]time.Time
	// blacklisted are the failingHosts that the application can do without.
	blacklisted map[string]bool
	changed     bool
	// defaultLabel is what the application's queue gives to a request with no label.
	defaultLabel string
}

type serviceOnHost struct{ service, host string }

func newNodeTable() nodeTable {
	return nodeTable{failures: map[serviceOnHost][]time.Time{}, failingHosts: map[string]time.Time{}, blacklisted: map[string]bool{}}
}

// UpdateNodes takes reports on nodes that are new or have changed.
func (r *Reconciler) UpdateNodes(nodes []records.Node) {
	t := &r.nodes
	for _, node := range nodes {
		i, known := slices.BinarySearchFunc(t.usable, node, func(a, b records.Node) int {
			return cmp.Or(cmp.Compare(a.ID.Host(), b.ID.Host()), cmp.Compare(a.ID, b.ID))
		})
		if known {
			t.usable = slices.Delete(t.usable, i, i+1)
		}
		if node.State == records.NodeRunning {
			t.usable = slices.Insert(t.usable, i, node)
		}
	}
	t.changed = true
}

// SetDefaultLabel takes the node label that the application's queue gives to requests with none.
func (r *Reconciler) SetDefaultLabel(label string) {
	r.nodes.defaultLabel, r.nodes.changed = label, true
}

// names reports whether the group's nodes or racks include the node.
func (g *group) names(node records.Node) bool {
	return slices.Contains(g.spec.Nodes, node.ID.Host()) || slices.Contains(g.spec.Racks, node.Rack)
}

// suits reports whether the node, if it were empty, could run the group.
func (t *nodeTable) suits(g *group, node records.Node) bool {
	return node.Admits(cmp.Or(g.spec.NodeLabel, t.defaultLabel)) && (g.spec.RelaxLocality || g.names(node)) && g.resource().FitsIn(node.Capacity)
}

// open returns the nodes that suit the group and are not blacklisted.
func (t *nodeTable) open(g *group) []records.Node {
	return slices.DeleteFunc(slices.Clone(t.usable), func(node records.Node) bool {
		return t.blacklisted[node.ID.Host()] || !t.suits(g, node)
	})
}

// offers reports whether a host is usable and not blacklisted.
func (t *nodeTable) offers(host string) bool {
	_, usable := slices.BinarySearchFunc(t.usable, host, func(node records.Node, host string) int {
		return cmp.Compare(node.ID.Host(), host)
	})
	return usable && !t.blacklisted[host]
}

// countHostFailure counts a failure of the group against a host.
func (r *Reconciler) countHostFailure(g *group, host string, now time.Time) {
	t, key := &r.nodes, serviceOnHost{g.key, host}
	t.failures[key] = append(within(t.failures[key], hostFailureWindow, now), now)
	if len(t.failures[key]) < maxHostFailures {
		return
	}
	delete(t.failures, key)
	t.failingHosts[host], t.changed = now.Add(blacklistTime), true
	r.at(t.failingHosts[host], func(time.Time) { t.changed = true })
}

// within drops the times that are a window or more before now.
func within(times []time.Time, window time.Duration, now time.Time) []time.Time {
	return slices.DeleteFunc(times, func(t time.Time) bool { return now.Sub(t) >= window })
}

// reviewBlacklist blacklists as many of the failing hosts as the application can spare, oldest
// first: at most half of all hosts, and none that a group cannot do without. It starts afresh each
// time, so a host comes off the list when other nodes go.
func (r *Reconciler) reviewBlacklist(now time.Time) {
	t := &r.nodes
	t.changed = false
	maps.DeleteFunc(t.failingHosts, func(_ string, until time.Time) bool { return !until.After(now) })
	before := t.blacklisted
	t.blacklisted = map[string]bool{}
	failingHosts := slices.SortedFunc(maps.Keys(t.failingHosts), func(a, b string) int {
		return cmp.Or(t.failingHosts[a].Compare(t.failingHosts[b]), cmp.Compare(a, b))
	})
	for _, host := range failingHosts {
		if len(t.blacklisted) < countHosts(t.usable)/2 && r.canSpare(host) {
			t.blacklisted[host] = true
		}
	}
	if added, lifted := missingFrom(before, t.blacklisted), missingFrom(t.blacklisted, before); len(added)+len(lifted) > 0 {
		r.emit(operations.Blacklist{Add: added, Remove: lifted})
	}
	for _, g := range r.services {
		if g.spec.AntiAffinity {
			r.markForReview(g)
		}
	}
}

// canSpare reports whether every group could still run without the host.
func (r *Reconciler) canSpare(host string) bool {
	onHost := func(node records.Node) bool { return node.ID.Host() == host }
	for _, g := range r.groups {
		if g.counts.active() == 0 {
			continue
		}
		open := r.nodes.open(g)
		if slices.ContainsFunc(open, onHost) && !g.fitsOn(slices.DeleteFunc(open, onHost)) {
			return false
		}
	}
	return true
}

// fitsOn reports whether the nodes, if they were empty, would let the group run.
func (g *group) fitsOn(nodes []records.Node) bool {
	switch {
	case g.spec.AntiAffinity:
		return countHosts(nodes) >= g.counts.active()
	case g.isGang():
		size, room := g.resource(), 0
		for _, node := range nodes {
			for free := node.Capacity; room < g.counts.active() && size.FitsIn(free); free = free.Sub(size) {
				room++
			}
		}
		return room == g.counts.active()
	}
	return len(nodes) > 0
}

// countHosts counts the distinct hosts of nodes that are sorted by host.
func countHosts(nodes []records.Node) (n int) {
	for i, node := range nodes {
		if i == 0 || node.ID.Host() != nodes[i-1].ID.Host() {
			n++
		}
	}
	return n
}

// missingFrom returns, sorted, the hosts that set lacks.
func missingFrom(set, hosts map[string]bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(hosts)), func(host string) bool { return set[host] })
}
