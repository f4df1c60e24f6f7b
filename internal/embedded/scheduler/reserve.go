package scheduler

import (
	"slices"
	"time"
)

// A reservation keeps room, as it comes free, for one container of an ask.
//
// One made for an overtaken ask lapses, because what holds the rest of the room
// may itself be waiting for a small container. Each lasts twice as long as the
// ask's last, so one of them outlasts any containers that do end.
type reservation struct {
	ask  *ask
	node *node // nil if the room is under the pool's maximum
	size vector

	preempting bool      // it lasts as long as the node has victims
	until      time.Time // otherwise, until then
}

// maxPassedOver bounds what a placement spends on the asks that it overtakes.
const maxPassedOver = 16

func (s *Scheduler) passOver(k *ask) {
	if k.reserved == 0 && len(s.pass.passedOver) < maxPassedOver {
		s.pass.passedOver = append(s.pass.passedOver, k)
	}
}

// reserveAhead is called when next is about to take room on n. If an ask that
// is ahead in line has been overtaken like this for too long, it gets a
// reservation instead, and the result is true. That puts reservations only
// where containers come and go, and never lets an ask jump the line.
func (s *Scheduler) reserveAhead(next *ask, n *node) bool {
	now := s.pass.now
	for _, k := range s.pass.passedOver {
		at, overtakes := s.contested(k, next, n)
		if !overtakes || k.reserved > 0 {
			continue
		}
		k.overtaken.set(true, now)
		patience := s.config.ReserveAfter
		if at != nil && at == k.lastNode {
			patience = k.lastHold // give another node its turn first
		}
		if !k.overtaken.reached(patience, now) {
			continue
		}
		k.lastHold, k.lastNode = 2*max(k.lastHold, s.config.ReserveAfter), at
		r := &reservation{ask: k, node: at, size: k.size, until: now.Add(k.lastHold)}
		s.reserve(r)
		s.pass.wakeAt(r.until)
		return true
	}
	return false
}

// contested reports whether placing next on n takes room that k is waiting for
// and could hope to get, and where: on n, or (nil) under their pool's maximum.
func (s *Scheduler) contested(k, next *ask, n *node) (*node, bool) {
	p := k.app.pool
	switch s.limitOn(k) {
	case noLimit:
		if reached, _ := k.match(n); k.holdingOut && reached > k.reach {
			return nil, false
		}
		return n, k.couldUse(n) && !n.room.holds(k.size) && n.reserved.isZero() && n.offer.plus(n.masters, -1).holds(k.size)
	case poolMaximum:
		return nil, p == next.app.pool && p.keptFor == nil && p.max.exceeds(p.masters, k.size) < 0 && k.couldUse(n)
	}
	return nil, false
}

func (s *Scheduler) reserve(r *reservation) {
	s.reservations = append(s.reservations, r)
	r.ask.reserved++
	if r.node == nil {
		r.ask.app.pool.keptFor = r
		return
	}
	r.node.reserved.add(r.size, 1)
	s.reindex(r.node)
}

func (s *Scheduler) unreserve(r *reservation) {
	s.reservations = without(s.reservations, r)
	r.ask.reserved--
	s.pass.again = true
	if r.node == nil {
		r.ask.app.pool.keptFor = nil
		return
	}
	r.node.reserved.add(r.size, -1)
	s.reindex(r.node)
}

// dropReservations ends those of an ask's reservations that match, newest first.
func (s *Scheduler) dropReservations(k *ask, match func(*reservation) bool) {
	for i := len(s.reservations) - 1; i >= 0 && k.reserved > 0; i-- {
		if r := s.reservations[i]; r.ask == k && match(r) {
			s.unreserve(r)
		}
	}
}

func (s *Scheduler) trimReservations(k *ask, keep int) {
	if k.reserved > keep {
		s.dropReservations(k, func(*reservation) bool { return k.reserved > keep })
	}
}

// serveReservations grants those whose room has come free, and ends those that
// have lapsed or can no longer be used.
func (s *Scheduler) serveReservations() {
	for _, r := range slices.Clone(s.reservations) {
		k, n := r.ask, r.node
		switch {
		case !slices.Contains(s.reservations, r):
			// A grant to the same ask has just ended it.
		case n != nil && (!k.couldUse(n) || s.limitOn(k) != noLimit):
			s.unreserve(r)
		case n != nil && n.free().holds(k.size) && s.pass.allows(k):
			s.unreserve(r)
			s.grant(k, n)
		case r.preempting:
			if n.doomed.isZero() {
				s.unreserve(r)
			}
		case !s.pass.now.Before(r.until):
			s.unreserve(r)
			k.overtaken = stopwatch{}
		default:
			s.pass.wakeAt(r.until)
		}
	}
}
