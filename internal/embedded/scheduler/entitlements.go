package scheduler

import (
	"math"
	"slices"
)

// entitlements works out each pool's fair share, given the present capacity and demand.
func (s *Scheduler) entitlements() map[*pool]*entitlement {
	heldBack := map[*pool]vector{}
	for _, a := range s.heldBack {
		for _, k := range a.asks {
			heldBack[a.pool] = heldBack[a.pool].plus(k.size, int64(k.count))
		}
	}
	due := s.divideCluster(func(leaf *pool) vector {
		demand := leaf.used.plus(leaf.pending, 1)
		demand.add(heldBack[leaf], -1)
		return demand
	})
	for _, p := range s.pools {
		if threshold := p.preemption.Threshold; threshold != nil {
			due[p].starvedBelow = *threshold * s.activeShares()[p].dominant(due[p].capacity)
		}
	}
	return due
}

// A division shares the cluster among the root's children, each of their shares among its own
// children, and so on.
type division struct {
	capacity vector
	demandOf func(leaf *pool) vector
	due      map[*pool]*entitlement
}

func (s *Scheduler) divideCluster(demandOf func(leaf *pool) vector) map[*pool]*entitlement {
	d := division{s.capacity, demandOf, make(map[*pool]*entitlement, len(s.pools)+len(s.parents))}
	for _, child := range s.root.children {
		d.gather(child)
	}
	d.distribute(s.root, s.capacity, 1)
	return d.due
}

// gather works out the demand of p and of the pools under it. A parent wants what its children
// would get if it had the cluster to itself. Their plain sum would not do: one child's demand for a
// scarce resource would then shrink the parent's share of every other.
func (d division) gather(p *pool) {
	due := &entitlement{min: p.parent.compared(p.min), max: p.max, weight: p.weight, starvedBelow: math.Inf(1)}
	d.due[p] = due
	if p.leaf {
		due.demand = d.demandOf(p)
		return
	}
	for _, child := range p.children {
		d.gather(child)
	}
	var wanted []float64
	for _, child := range d.divideAmongChildren(p, d.capacity, 1) {
		wanted = append(wanted, make([]float64, max(0, len(child.demand)-len(wanted)))...)
		for dim, amount := range child.demand {
			wanted[dim] += child.share * float64(amount)
		}
	}
	for _, amount := range wanted {
		due.demand = append(due.demand, int64(math.Ceil(amount*(1-tolerance))))
	}
}

// distribute divides a fraction of whole among all the pools under p.
func (d division) distribute(p *pool, whole vector, fraction float64) {
	for i, due := range d.divideAmongChildren(p, whole, fraction) {
		if child := p.children[i]; !child.leaf {
			d.distribute(child, due.demand, due.share)
		}
	}
}

func (d division) divideAmongChildren(p *pool, whole vector, fraction float64) []*entitlement {
	available := slices.Repeat([]float64{math.Inf(1)}, len(d.capacity))
	for dim := range available {
		if d.capacity[dim] > 0 {
			available[dim] = fraction * float64(whole.at(dim))
		}
		if most := p.max.at(dim); most != 0 {
			available[dim] = min(available[dim], float64(max(0, most)))
		}
	}
	children := make([]*entitlement, len(p.children))
	for i, child := range p.children {
		children[i] = d.due[child]
	}
	divide(p.compared(d.capacity), available, children)
	return children
}

// activeShares returns the nominal shares of the pools that have applications.
func (s *Scheduler) activeShares() map[*pool]vector {
	if s.nominal == nil {
		s.nominal = s.nominalShares(func(p *pool) bool { return p.admitted > 0 })
	}
	return s.nominal
}

// nominalShares divides the cluster as Hadoop's Fair scheduler does: one resource at a time, among
// the pools that count, whatever they want. Hadoop defines its thresholds for preemption and its
// limits on masters as fractions of these.
func (s *Scheduler) nominalShares(counts func(*pool) bool) map[*pool]vector {
	shares := map[*pool]vector{s.root: s.capacity}
	s.root.walk(func(p *pool) {
		children := slices.DeleteFunc(slices.Clone(p.children), func(child *pool) bool { return !counts(child) })
		for dim, amount := range p.compared(shares[p]) {
			all := vector{s.capacity[dim]}
			due := make([]*entitlement, len(children))
			for i, child := range children {
				due[i] = &entitlement{demand: all, min: vector{child.min.at(dim)}, max: vector{child.max.at(dim)}, weight: child.weight}
			}
			divide(all, []float64{float64(amount)}, due)
			for i, child := range children {
				shares[child] = append(shares[child], all.scaled(due[i].share)...)
			}
		}
	})
	return shares
}
