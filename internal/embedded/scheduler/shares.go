package scheduler

import (
	"cmp"
	"math"
	"slices"
)

// An entitlement is what one pool is due when the cluster is divided. That is always a fraction
// of the pool's demand, so it has memory, vcores and the rest in the proportions that the pool
// can use.
type entitlement struct {
	demand, min, max vector
	weight           float64

	floor float64 // the fraction of demand that its minimum guarantees
	share float64 // the fraction of demand that is its fair share
	// starvedBelow is the dominant share from which the pool no longer preempts to reach its share.
	starvedBelow float64

	capacity vector  // of the cluster, in the resources by which the pool is compared
	ceiling  float64 // the fraction of demand that its maximum allows
	rate     float64 // how fast share grows with the common level
}

// tolerance absorbs rounding in comparisons of fractions.
const tolerance = 1e-9

// divide sets each pool's floor and share, by weighted dominant resource fairness. A pool's
// dominant share is the largest fraction that it has of any one resource.
//
// Picture a common level that rises from zero. Each pool's dominant share rises with it, in
// proportion to its weight, and within its minimum, maximum and demand. When a resource runs
// out, the pools that need it stop and the rest go on.
//
// Dominant shares are of capacity. What there is to divide is available, which is infinite for a
// resource that sets no bound.
func divide(capacity vector, available []float64, entitlements []*entitlement) {
	var rising []*entitlement
	for _, c := range entitlements {
		c.floor, c.share, c.capacity = 0, 0, capacity
		dominant := c.demand.dominant(capacity)
		if dominant == 0 {
			continue
		}
		c.rate = cmp.Or(c.weight, 1) / dominant
		c.ceiling = min(1, c.demand.timesIn(c.max))
		if floor := c.demand.timesIn(c.min); !math.IsInf(floor, 1) {
			c.floor = min(floor, c.ceiling)
		}
		rising = append(rising, c)
	}
	scaleFloors(available, rising)
	for _, c := range rising {
		if c.weight == 0 {
			c.ceiling = c.floor
		}
	}

	left := slices.Clone(available)
	for len(rising) > 0 {
		level, spent := math.Inf(1), -1
		for dim, amount := range left {
			if runsOut := levelThatSpends(rising, dim, amount); runsOut < level {
				level, spent = runsOut, dim
			}
		}
		rising = slices.DeleteFunc(rising, func(c *entitlement) bool {
			c.share = c.shareAt(level)
			if spent >= 0 && c.demand.at(spent) == 0 {
				return false
			}
			for dim := range left {
				left[dim] -= c.share * float64(c.demand.at(dim))
			}
			return true
		})
	}
}

func (c *entitlement) shareAt(level float64) float64 {
	return min(c.ceiling, max(c.floor, level*c.rate))
}

// belowMin reports whether used is less than the pool's minimum guarantees. It compares with
// the guaranteed part of the demand, not with the minimum itself, because a pool that has all
// it wants is not starved.
func (c *entitlement) belowMin(used vector) bool {
	return used.dominant(c.min) < c.floor*c.demand.dominant(c.min)-tolerance
}

func (c *entitlement) belowShare(used vector) bool { return c.excess(used) < -tolerance }
func (c *entitlement) aboveShare(used vector) bool { return c.excess(used) > tolerance }

// starvedOfShare reports whether used is so far below the pool's share that it may preempt.
func (c *entitlement) starvedOfShare(used vector) bool {
	return c.belowShare(used) && used.dominant(c.capacity) < c.starvedBelow-tolerance
}

// excess is how far the dominant share of used is above the pool's fair share.
func (c *entitlement) excess(used vector) float64 {
	return used.dominant(c.capacity) - c.share*c.demand.dominant(c.capacity)
}

// scaleFloors shrinks minimums in proportion where together they promise more
// of a resource than there is.
func scaleFloors(available []float64, entitlements []*entitlement) {
	for dim, amount := range available {
		promised := 0.0
		for _, c := range entitlements {
			promised += c.floor * float64(c.demand.at(dim))
		}
		if promised <= amount {
			continue
		}
		for _, c := range entitlements {
			if c.demand.at(dim) > 0 {
				c.floor *= amount / promised
			}
		}
	}
}

// levelThatSpends returns the highest level at which the pools take no more than available of
// one resource, or infinity if there is enough for all.
func levelThatSpends(entitlements []*entitlement, dim int, available float64) float64 {
	// What the pools take grows in a straight line with the level. The slope changes only at a
	// bend: where a pool rises above its floor, or reaches its ceiling.
	type bend struct{ level, slope float64 }
	bends := make([]bend, 0, 2*len(entitlements))
	taken, most := 0.0, 0.0
	for _, c := range entitlements {
		if demand := float64(c.demand.at(dim)); demand > 0 {
			taken += c.floor * demand
			most += c.ceiling * demand
			bends = append(bends, bend{c.floor / c.rate, c.rate * demand}, bend{c.ceiling / c.rate, -c.rate * demand})
		}
	}
	if most <= available*(1+tolerance) || len(bends) == 0 {
		return math.Inf(1)
	}
	slices.SortStableFunc(bends, func(a, b bend) int { return cmp.Compare(a.level, b.level) })
	level, slope := 0.0, 0.0
	for _, b := range bends {
		next := taken + slope*(b.level-level)
		if next > available && slope > 0 {
			return level + max(0, available-taken)/slope
		}
		level, taken, slope = b.level, next, slope+b.slope
	}
	return level
}
