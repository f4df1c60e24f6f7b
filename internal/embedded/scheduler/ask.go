package scheduler

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/records"
)

// An ask is all the rows that one application has under one key.
type ask struct {
	key
	app *app

	// These come from the row for any location.
	count    int
	resource records.Resource
	size     vector
	label    string
	relax    bool

	places       []*place // the other rows, in order of arrival
	placesByName map[string]*place

	reach      scope     // how far from its hosts it may go by now
	missed     stopwatch // since it first found no room within reach
	holdingOut bool      // it is in a locality wait

	overtaken stopwatch     // since a later request first took room that it needs
	reserved  int           // reservations that it holds
	lastHold  time.Duration // the length of its last reservation, if that lapsed
	lastNode  *node         // and where that was
}

type key struct {
	master    bool
	priority  int
	requestID int64
}

func (k key) compare(other key) int {
	switch {
	case k.master && !other.master:
		return -1
	case other.master && !k.master:
		return 1
	}
	return cmp.Or(cmp.Compare(k.priority, other.priority), cmp.Compare(k.requestID, other.requestID))
}

// A place is the row for one host or rack.
type place struct {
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

// Ask applies rows as YARN does. Counts are absolute. The row for any location
// holds a key's total, size and label, and a total of zero deletes the key with
// all its rows. The caller has validated and rounded the sizes.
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
			a.asks[i].setPlace(row)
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
		if k.master {
			continue
		}
		row := records.Ask{Priority: k.priority, RequestID: k.requestID, Resource: k.resource}
		for _, p := range k.places {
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
	if row.Count > 0 {
		s.noteSize(size)
	}
	s.setCount(k, max(0, row.Count))
}

func (s *Scheduler) noteSize(size vector) {
	if s.waiting == 0 {
		s.smallest = append(s.smallest[:0], size...)
	}
	for dim := range s.smallest {
		s.smallest[dim] = min(s.smallest[dim], size.at(dim))
	}
}

// setCount changes an ask's total, and deletes the ask at zero. The caller
// reranks its application.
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

func (k *ask) setPlace(row records.Ask) {
	p := k.placesByName[row.Location]
	if p == nil {
		p = &place{name: row.Location, scope: hostScope}
		if isRack(p.name) {
			p.scope = rackScope
		}
		if k.placesByName == nil {
			k.placesByName = map[string]*place{}
		}
		k.placesByName[p.name] = p
		k.places = append(k.places, p)
	}
	p.count, p.relax = max(0, row.Count), !row.Strict
}

func isRack(location string) bool { return strings.HasPrefix(location, "/") }

func (p *place) wanted() bool { return p != nil && p.count > 0 }

// match returns how close a node is to the places that an ask names, and false
// if the ask does not allow the node at all. As in YARN, a host's row counts only
// along with its rack's.
func (k *ask) match(n *node) (scope, bool) {
	if len(k.places) == 0 {
		return anyScope, k.relax
	}
	rack := k.placesByName[n.rack]
	switch {
	case !rack.wanted():
		return anyScope, k.relax
	case k.placesByName[n.host].wanted():
		return hostScope, true
	}
	return rackScope, rack.relax
}

func (k *ask) shunned() blacklist {
	if k.master {
		return nil
	}
	return k.app.shunned
}

// couldUse reports whether the ask could run on a node, were the node empty.
func (k *ask) couldUse(n *node) bool {
	_, allowed := k.match(n)
	return allowed && n.inService() && n.partition.label == k.label && n.offer.holds(k.size) && !k.shunned().covers(n)
}
