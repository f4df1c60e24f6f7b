package scheduler

import (
	"slices"
	"time"
)

// Unlimited is the limit that lets Schedule grant all it can.
const Unlimited = -1

// Decisions is what the resource manager must do after a call of Schedule.
type Decisions struct {
	// Granted are new containers, in the order they were placed.
	Granted []*Grant
	// Grown are the grants of containers that have got what they asked for with AskToGrow.
	Grown []*Grant
	// Noticed are containers whose masters must be warned. They will be preempted unless their
	// masters give them up first, or their room is no longer needed.
	Noticed []*Grant
	// Spared are containers that had notice, and will not be preempted after all.
	Spared []*Grant
	// Preempted must be ended now, and then released like any other.
	Preempted []*Grant
	// Wake is when to call Schedule again if nothing else happens, or zero.
	Wake time.Time
}

// A pass is the state of one call of Schedule.
type pass struct {
	Decisions
	number uint64
	now    time.Time
	limit  int

	passedOver []*ask // the first few asks that were short of room
	setAside   []*app // taken out of the heap for this pass, since nothing that they want can be granted
	again      bool   // set when reserved room comes free, so that those applications are tried again
}

func (p *pass) wakeAt(t time.Time) {
	if p.Wake.IsZero() || t.Before(p.Wake) {
		p.Wake = t
	}
}

// announce adds g to one list of decisions. If g is in the opposite list, the two cancel out,
// and it is removed from that one instead.
func announce(g *Grant, list, opposite *[]*Grant) {
	if slices.Contains(*opposite, g) {
		*opposite = without(*opposite, g)
	} else {
		*list = append(*list, g)
	}
}

func (p *pass) allows(k *ask) bool { return k.master || p.limit != 0 }

// Schedule grants what it can, at most limit containers besides masters, and takes the next
// steps of preemption. Call it after any change, and when the Wake time of its last result
// comes.
func (s *Scheduler) Schedule(now time.Time, limit int) Decisions {
	s.pass.now, s.pass.limit = now, limit
	s.expireFailureReports()
	s.refreshRanks()
	for s.pass.again = true; s.pass.again; {
		s.serveReservations()
		s.enforceNotices()
		s.pass.again = false
		s.servePools()
		if !s.pass.again && s.pass.limit != 0 {
			s.reviewStarvation()
		}
	}
	decisions := s.pass.Decisions
	s.pass.Decisions = Decisions{}
	return decisions
}

// servePools places one container at a time, for the first application of the first pool. Room
// only shrinks while it runs, so an ask that fails once is not tried again.
func (s *Scheduler) servePools() {
	p := &s.pass
	p.number++
	placedSinceCheck := true
	for a := s.nextApp(); a != nil; a = s.nextApp() {
		if s.serveApp(a) {
			placedSinceCheck = true
			continue
		}
		if placedSinceCheck && !s.roomForAnything() {
			break
		}
		placedSinceCheck = false
		s.skipApp(a)
		p.setAside = append(p.setAside, a)
	}
	for _, a := range p.setAside {
		s.rerank(a)
	}
	clear(p.setAside)
	clear(p.passedOver)
	p.setAside, p.passedOver = p.setAside[:0], p.passedOver[:0]
}

// roomForAnything lets a pass over a full cluster end without visiting every
// application.
func (s *Scheduler) roomForAnything() bool {
	for _, nodes := range s.partitions {
		if nodes.all.find(s.smallest, nil, closedLoad) != nil {
			return true
		}
	}
	return false
}

// serveApp places one container for the application's first ask that can have
// one.
func (s *Scheduler) serveApp(a *app) bool {
	if a.pass != s.pass.number {
		a.pass, a.cursor = s.pass.number, 0
	}
	for ; a.cursor < len(a.asks) && s.pass.allows(a.asks[a.cursor]); a.cursor++ {
		if s.serveAsk(a.asks[a.cursor]) {
			return true
		}
	}
	return false
}

func (s *Scheduler) serveAsk(k *ask) bool {
	for {
		switch s.limitOn(k) {
		case noLimit:
		case poolMaximum:
			s.passOver(k)
			return false
		default:
			return false
		}
		n := s.findNode(k)
		if n == nil {
			s.passOver(k)
			return false
		}
		if !s.reserveAhead(k, n) {
			s.grant(k, n)
			return true
		}
	}
}

func (s *Scheduler) grant(k *ask, n *node) {
	reached, _ := k.match(n)
	if reached == hostScope {
		k.locationsByName[n.host].count--
	}
	if reached <= rackScope {
		k.locationsByName[n.rack].count--
	}
	k.reach, k.missed = reached, stopwatch{}
	k.overtaken, k.lastReservedFor, k.lastReservedOn = stopwatch{}, 0, nil
	if !k.master && s.pass.limit > 0 {
		s.pass.limit--
	}
	s.setCount(k, k.count-1)
	// A reservation that is not for preemption is for the ask's next container.
	s.dropReservations(k, func(r *reservation) bool { return !r.preempting })
	// A new tag can let an ask with an affinity be granted, which has already been tried.
	s.pass.again = s.pass.again || len(k.tags) > 0
	if !k.grows.IsZero() {
		s.grow(k, n)
		return
	}
	s.pass.Granted = append(s.pass.Granted, s.newGrant(k, n))
}
