package scheduler

import (
	"slices"
	"time"
)

// A reservation keeps room, as it comes free, for one container of an ask. Without it, a large
// container might never fit, because smaller ones would take each gap. An ask gets one when it
// preempts, or when smaller asks have overtaken it for too long.
//
// The second kind runs out after a time, because the containers that hold the rest of the room
// may themselves be waiting for a small one. Each lasts twice as long as the ask's previous
// one, so if those containers ever end, some reservation is long enough to see it.
type reservation struct {
	ask  *ask
	node *node // nil if the room is under the pool's maximum
	size vector

	preempting bool      // if set, it lasts as long as the node has victims
	until      time.Time // when it runs out, if it is not preempting
}

// maxPassedOver limits how many overtaken asks each placement looks at, to keep placements
// fast.
const maxPassedOver = 16

func (s *Scheduler) passOver(k *ask) {
	if k.reserved == 0 && len(s.pass.passedOver) < maxPassedOver {
		s.pass.passedOver = append(s.pass.passedOver, k)
	}
}

// reserveAhead is called when next is about to take room on n. If an ask that ranks before next
// has been overtaken like this for too long, that ask gets a reservation instead, and the
// result is true. Reserving only at this moment has two benefits: reservations go to nodes
// where room does come free, and no ask gets one ahead of an ask that outranks it.
func (s *Scheduler) reserveAhead(next *ask, n *node) bool {
	now := s.pass.now
	for _, k := range s.pass.passedOver {
		at, overtakes := s.contested(k, next, n)
		if !overtakes || k.reserved > 0 {
			continue
		}
		k.overtaken.set(true, now)
		wait := s.config.ReserveAfter
		if at != nil && at == k.lastReservedOn {
			wait = k.lastReservedFor // Reserving here did not work last time, so another node is tried first.
		}
		if !k.overtaken.reached(wait, now) {
			continue
		}
		k.lastReservedFor, k.lastReservedOn = 2*max(k.lastReservedFor, s.config.ReserveAfter), at
		r := &reservation{ask: k, node: at, size: k.size, until: now.Add(k.lastReservedFor)}
		s.reserve(r)
		s.pass.wakeAt(r.until)
		return true
	}
	return false
}

// contested reports whether placing next on n takes room that k is waiting for and could hope
// to get. It returns n if that room is on the node, and nil if it is the room under the maximum
// of the pool that both are in.
func (s *Scheduler) contested(k, next *ask, n *node) (*node, bool) {
	switch s.limitOn(k) {
	case noLimit:
		if reached, _ := k.match(n); k.inLocalityWait && reached > k.reach {
			return nil, false
		}
		return n, k.couldUse(n) && !n.room.holds(k.size) && n.reserved.isZero() && n.offer.plus(n.masters, -1).holds(k.size)
	case poolMaximum:
		return nil, s.contestsMaximum(k, next) && k.couldUse(n)
	}
	return nil, false
}

func (s *Scheduler) reserve(r *reservation) {
	s.reservations = append(s.reservations, r)
	r.ask.reserved++
	s.keepUnderMaximum(r)
	if r.node == nil {
		return
	}
	r.node.reserved.add(r.size, 1)
	s.reindex(r.node)
}

func (s *Scheduler) unreserve(r *reservation) {
	s.reservations = without(s.reservations, r)
	r.ask.reserved--
	s.pass.again = true
	s.releaseUnderMaximum(r)
	if r.node == nil {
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

// serveReservations grants a container for each reservation whose room has come free. It ends
// those that have run out or can no longer be used.
func (s *Scheduler) serveReservations() {
	for _, r := range slices.Clone(s.reservations) {
		k, n := r.ask, r.node
		switch {
		case !slices.Contains(s.reservations, r):
			// A grant to the same ask has just ended it.
		case n != nil && (!k.couldUse(n) || !s.limitsAllow(r)):
			s.unreserve(r)
		case n != nil && n.free().holds(k.size) && s.pass.allows(k) && s.limitOn(k) == noLimit:
			s.unreserve(r)
			s.grant(k, n)
		case r.preempting:
			if !s.awaitsVictims(r) {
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
