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
	poolApplications
	clusterMasterShare
	poolMasterShare // masters' part of a pool's maximum
	ownMasterShare  // masters' part of a pool's share, where the pool sets that
)

func (s *Scheduler) limitOn(k *ask) limit {
	found, _ := s.limitAndPool(k)
	return found
}

// limitAndPool also returns whose limit it is: that of the ask's pool, or of the nearest parent.
func (s *Scheduler) limitAndPool(k *ask) (limit, *pool) {
	leaf := k.app.pool
	if !k.app.admitted {
		return poolApplications, leaf.fullOfApplications()
	}
	if k.master {
		if found, p := s.limitOnMaster(leaf, k.size); found != noLimit {
			return found, p
		}
	}
	for p := leaf; p != nil; p = p.parent {
		if p.max.exceeds(p.used, k.size) >= 0 || p.needsForPreemption(k.size) && s.preemptingFor(k) == 0 {
			return poolMaximum, p
		}
	}
	if p := leaf.reservedAgainst(k); p != nil {
		return poolReserved, p
	}
	return noLimit, nil
}

// needsForPreemption reports whether size would take room under the pool's maximum that
// preemption has promised to some ask.
func (p *pool) needsForPreemption(size vector) bool {
	return !p.promised.isZero() && p.max.exceeds(p.used.plus(p.promised, 1), size) >= 0
}

// reservedAgainst returns p or the nearest parent whose room is kept for an ask other than k, if any.
func (p *pool) reservedAgainst(k *ask) *pool {
	for p != nil && (p.reservation == nil || p.reservation.ask == k) {
		p = p.parent
	}
	return p
}

func (s *Scheduler) limitOnMaster(leaf *pool, size vector) (limit, *pool) {
	if share := leaf.settings.MasterShare; share != nil {
		if *share == 0 || *share != AnyMasterShare && overShare(leaf.masters, size, *share, s.mastersWhole(leaf)) {
			return ownMasterShare, leaf
		}
		return noLimit, nil
	}
	if overShare(s.masters, size, s.config.MasterShare, s.capacity) {
		return clusterMasterShare, s.root
	}
	for p := leaf; p != nil; p = p.parent {
		if overShare(p.masters, size, s.config.MasterShare, p.max) {
			return poolMasterShare, p
		}
	}
	return noLimit, nil
}

// mastersWhole is what a pool's own MasterShare is a part of: its nominal share or, of a resource
// in which it has none, the most that it may hold.
func (s *Scheduler) mastersWhole(leaf *pool) vector {
	whole := leaf.cut(s.capacity)
	for dim, amount := range s.activeShares()[leaf] {
		if amount > 0 && dim < len(whole) {
			whole[dim] = amount
		}
	}
	return whole
}

// overShare reports whether one more master of this size would take masters over their share of
// whole. The first master is always allowed, since nothing could run otherwise.
func overShare(masters, size vector, share float64, whole vector) bool {
	if masters.isZero() {
		return false
	}
	for dim, amount := range whole {
		if amount > 0 && size.at(dim) > 0 && float64(masters.at(dim)+size[dim]) > share*float64(amount) {
			return true
		}
	}
	return false
}

// cut returns amounts, reduced to the maximum of p and of each of its parents.
func (p *pool) cut(amounts vector) vector {
	amounts = slices.Clone(amounts)
	for ; p != nil; p = p.parent {
		amounts.cutTo(p.max, nil)
	}
	return amounts
}

// Headroom is how much more an application could be granted now, if it were the
// only one asking.
func (s *Scheduler) Headroom(id records.ApplicationID) records.Resource {
	a := s.apps[id]
	if a == nil || !a.admitted {
		return records.Resource{}
	}
	room := slices.Clone(s.free)
	for p := a.pool; p != nil; p = p.parent {
		room.cutTo(p.max, p.used)
	}
	return s.resourceOf(room)
}

// LargestIn cuts the size of the largest container down to what a pool may ever be granted. A
// maximum in percent does not count unless it is zero, since the cluster may grow.
func (s *Scheduler) LargestIn(name string, largest records.Resource) records.Resource {
	if len(s.config.Pools) == 0 {
		return largest
	}
	amounts := s.vectorOf(largest)
	settings := s.settingsOf(name, true)
	amounts.cutTo(s.maximum(settings, nil), nil)
	container := settings.MaxContainer
	for above := range ancestors(name) {
		settings = s.settingsOf(above, false)
		amounts.cutTo(s.maximum(settings, nil), nil)
		if s.vectorOf(container).isZero() {
			container = settings.MaxContainer
		}
	}
	amounts.cutTo(s.vectorOf(container), nil)

	cut := s.resourceOf(amounts)
	// A named resource of which none is on offer stays listed, so that it is not taken for unknown.
	left := cut.Named
	cut.Named = maps.Clone(largest.Named)
	for name := range cut.Named {
		cut.Named[name] = left[name]
	}
	return cut
}

// limitsAllow reports whether a reservation on a node can still lead to a grant.
func (s *Scheduler) limitsAllow(r *reservation) bool {
	if r.preempting {
		return s.preemptionCouldHelp(r.ask)
	}
	return s.limitOn(r.ask) == noLimit
}

// preemptionCouldHelp reports whether nothing stops an ask but the containers of other pools. They
// may fill the nodes, or the maximum of a parent that they share with it.
func (s *Scheduler) preemptionCouldHelp(k *ask) bool {
	found, p := s.limitAndPool(k)
	return found == noLimit || found == poolMaximum && !p.leaf && k.app.pool.reservedAgainst(k) == nil
}

// awaitsVictims reports whether containers are still to be preempted for a reservation.
func (s *Scheduler) awaitsVictims(r *reservation) bool {
	if !r.node.underNotice.isZero() {
		return true
	}
	found, full := s.limitAndPool(r.ask)
	return found == poolMaximum && slices.ContainsFunc(s.victims, func(g *Grant) bool { return g.app.pool.within(full) })
}

// contestsMaximum reports whether next would take room under a maximum that k waits for, and
// that k could hope to get.
func (s *Scheduler) contestsMaximum(k, next *ask) bool {
	_, full := s.limitAndPool(k)
	return next.app.pool.within(full) && k.app.pool.reservedAgainst(k) == nil && full.promised.isZero() &&
		full.max.exceeds(full.masters, k.size) < 0
}

// keepUnderMaximum records a new reservation in the pools whose maximums it bears on.
func (s *Scheduler) keepUnderMaximum(r *reservation) {
	if r.node == nil {
		_, full := s.limitAndPool(r.ask)
		full.reservation = r
	}
	for p := r.ask.app.pool; p != nil && r.preempting; p = p.parent {
		p.promised.add(r.size, 1)
	}
}

// releaseUnderMaximum undoes keepUnderMaximum.
func (s *Scheduler) releaseUnderMaximum(r *reservation) {
	for p := r.ask.app.pool; p != nil; p = p.parent {
		if p.reservation == r {
			p.reservation = nil
		}
		if r.preempting {
			p.promised.add(r.size, -1)
		}
	}
}
