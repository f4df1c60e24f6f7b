package scheduler

import (
	"maps"
	"slices"

	"github.com/bobbin/bobbin/records"
)

// A limit is what stops an ask from being granted, however much room there is.
type limit int

const (
	noLimit limit = iota
	poolMaximum
	poolReserved
	clusterMasterShare
	poolMasterShare
)

func (s *Scheduler) limitOn(k *ask) limit {
	p := k.app.pool
	switch {
	case k.master && s.overMasterShare(s.masters, k.size, s.capacity):
		return clusterMasterShare
	case k.master && s.overMasterShare(p.masters, k.size, p.max):
		return poolMasterShare
	case p.max.exceeds(p.used, k.size) >= 0:
		return poolMaximum
	case p.reservation != nil && p.reservation.ask != k:
		return poolReserved
	}
	return noLimit
}

// overMasterShare reports whether one more master of this size would take masters over their
// share of whole. The first master is always allowed, since nothing could run otherwise.
func (s *Scheduler) overMasterShare(masters, size, whole vector) bool {
	if masters.isZero() {
		return false
	}
	for dim, amount := range whole {
		if amount > 0 && size.at(dim) > 0 && float64(masters.at(dim)+size[dim]) > s.config.MasterShare*float64(amount) {
			return true
		}
	}
	return false
}

// Headroom is how much more an application could be granted now, if it were the
// only one asking.
func (s *Scheduler) Headroom(id records.ApplicationID) records.Resource {
	a := s.apps[id]
	if a == nil {
		return records.Resource{}
	}
	room := slices.Clone(s.free)
	for dim := range room {
		if limit := a.pool.max.at(dim); limit > 0 {
			room[dim] = min(room[dim], limit-a.pool.used.at(dim))
		}
	}
	return s.resourceOf(room)
}

// limitsAllow reports whether a reservation on a node can still lead to a grant.
func (s *Scheduler) limitsAllow(r *reservation) bool { return s.limitOn(r.ask) == noLimit }

// contestsMaximum reports whether next would take room under a maximum that k waits for.
func (s *Scheduler) contestsMaximum(k, next *ask) bool {
	p := k.app.pool
	return p == next.app.pool && p.reservation == nil && p.max.exceeds(p.masters, k.size) < 0
}

func (s *Scheduler) keepUnderMaximum(r *reservation) {
	if r.node == nil {
		r.ask.app.pool.reservation = r
	}
}

func (s *Scheduler) releaseUnderMaximum(r *reservation) {
	if r.node == nil {
		r.ask.app.pool.reservation = nil
	}
}

// enter and leave are called when an application joins a pool, and when it moves or is removed.
func (s *Scheduler) enter(a *app) { a.admitted = true }
func (s *Scheduler) leave(a *app) { a.admitted = false }

// LargestIn cuts the size of the largest container down to what a pool may be granted.
func (s *Scheduler) LargestIn(pool string, largest records.Resource) records.Resource {
	limit := s.config.Pools[pool].Max
	if limit.MemoryMiB > 0 {
		largest.MemoryMiB = min(largest.MemoryMiB, limit.MemoryMiB)
	}
	if limit.VCores > 0 {
		largest.VCores = min(largest.VCores, limit.VCores)
	}
	if len(limit.Named) > 0 {
		largest.Named = maps.Clone(largest.Named)
		for name, amount := range largest.Named {
			if limit.Named[name] > 0 {
				largest.Named[name] = min(amount, limit.Named[name])
			}
		}
	}
	return largest
}

// awaitsVictims reports whether containers are still to be preempted for a reservation.
func (s *Scheduler) awaitsVictims(r *reservation) bool { return !r.node.underNotice.isZero() }
