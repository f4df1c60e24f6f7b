package scheduler

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/records"
)

// An ask is an application's request for a number of like containers. In YARN's protocol it
// arrives as several rows (records.Ask) with the same priority and request id: one for each
// host or rack that it names, and one for any location, which holds the total.
type ask struct {
	key
	app *app

	// These come from the row for any location.
	count    int
	resource records.Resource
	size     vector
	label    string
	relax    bool

	tags        []string // the allocation tags that its grants get
	constraints []records.Constraint
	tagged      tagCounts // the scheduler's, for checking the constraints
	growing     *Grant    // the grant that it would add to; see AskToGrow

	locations       []*location // the rows for hosts and racks, in order of arrival
	locationsByName map[string]*location

	reach          scope     // how far from its hosts it may go, given how long it has waited
	missed         stopwatch // runs from when it first found no room within reach
	inLocalityWait bool      // it is refusing other nodes while it waits for those that it prefers

	overtaken       stopwatch     // runs from when a later ask first took room that it needs
	reserved        int           // reservations that it holds
	lastReservedFor time.Duration // the length of its last reservation, if that ran out unused
	lastReservedOn  *node         // the node of that reservation
}

// A key identifies an ask within its application, and orders it: the master's own container is
// served first, then lower priority numbers, then lower request ids.
type key struct {
	master    bool
	priority  int
	requestID int64
	grows     records.ContainerID // set if the room is for a container that exists
}

func (k key) compare(other key) int {
	switch {
	case k.master && !other.master:
		return -1
	case other.master && !k.master:
		return 1
	}
	if order := cmp.Or(cmp.Compare(k.priority, other.priority), cmp.Compare(k.requestID, other.requestID)); order != 0 {
		return order
	}
	return k.grows.Compare(other.grows)
}

// A location is an ask's row for one host or rack.
type location struct {
	name  string
	scope scope
	count int
	relax bool
}

func (a *app) search(wanted key) (int, bool) {
	return slices.BinarySearchFunc(a.asks, wanted, func(k *ask, wanted key) int { return k.compare(wanted) })
}

func (a *app) askFor(wanted key) *ask {
	i, found := a.search(wanted)
	if !found {
		a.asks = slices.Insert(a.asks, i, &ask{key: wanted, app: a})
	}
	return a.asks[i]
}

// Ask applies rows as YARN does: each count replaces the earlier one and is not added to it.
// The row for any location holds an ask's total, size and label, and a total of zero deletes
// the ask with all its rows. The caller has validated and rounded the sizes.
func (s *Scheduler) Ask(id records.ApplicationID, rows []records.Ask) {
	a := s.apps[id]
	if a == nil || len(rows) == 0 {
		return
	}
	// Totals go first, so that the order of rows within one key does not matter.
	for _, row := range rows {
		if row.Location == records.AnyLocation {
			s.setTotal(a.askFor(key{priority: row.Priority, requestID: row.RequestID}), row)
		}
	}
	for _, row := range rows {
		if row.Location == records.AnyLocation {
			continue
		}
		if i, found := a.search(key{priority: row.Priority, requestID: row.RequestID}); found {
			a.asks[i].setLocation(row)
		}
	}
	s.rerank(a)
}

// AskMaster asks for the one container in which an application's master runs.
func (s *Scheduler) AskMaster(id records.ApplicationID, size records.Resource, label string) {
	if a := s.apps[id]; a != nil {
		s.setTotal(a.askFor(key{master: true}), records.Ask{Count: 1, Resource: size, Label: label})
		s.rerank(a)
	}
}

// Asks returns the rows that an application's master still has outstanding, in
// order of service.
func (s *Scheduler) Asks(id records.ApplicationID) []records.Ask {
	a := s.apps[id]
	if a == nil {
		return nil
	}
	var rows []records.Ask
	for _, k := range a.asks {
		if k.master || !k.grows.IsZero() {
			continue
		}
		row := records.Ask{Priority: k.priority, RequestID: k.requestID, Resource: k.resource, AllocationTags: k.tags, Constraints: k.constraints}
		for _, p := range k.locations {
			row.Location, row.Count, row.Strict = p.name, p.count, !p.relax
			rows = append(rows, row)
		}
		row.Location, row.Count, row.Strict, row.Label = records.AnyLocation, k.count, !k.relax, k.label
		rows = append(rows, row)
	}
	return rows
}

func (s *Scheduler) setTotal(k *ask, row records.Ask) {
	size := s.vectorOf(row.Resource)
	if !size.equal(k.size) || row.Label != k.label {
		s.trimReservations(k, 0)
	}
	pending := &k.app.pool.pending
	pending.add(k.size, -int64(k.count))
	pending.add(size, int64(k.count))
	k.resource, k.size, k.label, k.relax = row.Resource, size, row.Label, !row.Strict
	k.tags, k.constraints, k.tagged = row.AllocationTags, row.Constraints, s.tagged
	if row.Count > 0 {
		s.noteSize(size)
	}
	s.setCount(k, max(0, row.Count))
}

// noteSize keeps s.smallest no larger than any pending ask.
func (s *Scheduler) noteSize(size vector) {
	if s.waiting == 0 {
		s.smallest = append(s.smallest[:0], size...)
	}
	for dim := range s.smallest {
		s.smallest[dim] = min(s.smallest[dim], size.at(dim))
	}
}

// setCount changes an ask's total, and deletes the ask at zero. The caller must then call
// rerank for its application.
func (s *Scheduler) setCount(k *ask, count int) {
	a, change := k.app, count-k.count
	k.count = count
	a.pool.pending.add(k.size, int64(change))
	a.pool.waiting += change
	s.waiting += change
	s.trimReservations(k, count)
	if count == 0 {
		i, _ := a.search(k.key)
		a.asks = slices.Delete(a.asks, i, i+1)
	}
	if a.pool.waiting == 0 {
		a.pool.underMin, a.pool.underShare = stopwatch{}, stopwatch{}
	}
}

func (k *ask) setLocation(row records.Ask) {
	p := k.locationsByName[row.Location]
	if p == nil {
		p = &location{name: row.Location, scope: hostScope}
		if isRack(p.name) {
			p.scope = rackScope
		}
		if k.locationsByName == nil {
			k.locationsByName = map[string]*location{}
		}
		k.locationsByName[p.name] = p
		k.locations = append(k.locations, p)
	}
	p.count, p.relax = max(0, row.Count), !row.Strict
}

func isRack(name string) bool { return strings.HasPrefix(name, "/") }

func (p *location) wanted() bool { return p != nil && p.count > 0 }

// match returns how close a node is to the locations that an ask names, and false if the ask
// does not allow the node at all. As in YARN, a row for a host has effect only if there is also
// a row for its rack.
func (k *ask) match(n *node) (scope, bool) {
	if len(k.locations) == 0 {
		return anyScope, k.relax
	}
	rack := k.locationsByName[n.rack]
	switch {
	case !rack.wanted():
		return anyScope, k.relax
	case k.locationsByName[n.host].wanted():
		return hostScope, true
	}
	return rackScope, rack.relax
}

// blacklisted returns the hosts and racks that the ask must avoid. An application's blacklist
// does not apply to its own master.
func (k *ask) blacklisted() blacklist {
	if k.master {
		return nil
	}
	return k.app.blacklisted
}

// couldUse reports whether the ask could run on a node if the node were empty.
func (k *ask) couldUse(n *node) bool {
	_, allowed := k.match(n)
	return allowed && n.inService() && n.partition.label == k.label && n.offer.holds(k.size) && !k.blacklisted().covers(n) &&
		k.firstUnmet(k.constraints, n) < 0
}
