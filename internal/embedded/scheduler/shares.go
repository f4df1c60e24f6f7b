package scheduler

import (
	"cmp"
	"math"
	"slices"
)

// A claimant is one pool's part in dividing the cluster. What it is due is
// always a fraction of its demand, so it has the shape that the pool can use.
type claimant struct {
	demand, min, max vector
	weight           float64

	floor float64 // the fraction of demand that its minimum guarantees
	share float64 // the fraction of demand that is its fair share

	capacity vector  // of the cluster
	ceiling  float64 // the fraction of demand that its maximum allows
	rate     float64 // how fast share grows with the common level
}

// tolerance absorbs rounding in comparisons of fractions.
const tolerance = 1e-9

// divide sets each claimant's floor and share, by weighted dominant resource
// fairness: all dominant shares rise together, in proportion to weight and
// within each one's minimum, maximum and demand. When a resource runs out, those
// that need it stop and the rest go on.
func divide(capacity vector, claimants []*claimant) {
	var rising []*claimant
	for _, c := range claimants {
		c.floor, c.share, c.capacity = 0, 0, capacity
		dominant := c.demand.dominant(capacity)
		if dominant == 0 {
			continue
		}
		c.rate = c.weight / dominant
		c.ceiling = min(1, c.demand.timesIn(c.max))
		if floor := c.demand.timesIn(c.min); !math.IsInf(floor, 1) {
			c.floor = min(floor, c.ceiling)
		}
		rising = append(rising, c)
	}
	scaleFloors(capacity, rising)

	left := make([]float64, len(capacity))
	for dim, amount := range capacity {
		left[dim] = float64(amount)
	}
	for len(rising) > 0 {
		level, spent := math.Inf(1), -1
		for dim, amount := range capacity {
			if runsOut := levelThatSpends(rising, dim, left[dim]); amount > 0 && runsOut < level {
				level, spent = runsOut, dim
			}
		}
		rising = slices.DeleteFunc(rising, func(c *claimant) bool {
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

func (c *claimant) shareAt(level float64) float64 {
	return min(c.ceiling, max(c.floor, level*c.rate))
}

// belowMin compares with the guaranteed part of demand, not the minimum itself:
// a pool that has all it wants is not starved.
func (c *claimant) belowMin(used vector) bool {
	return used.dominant(c.min) < c.floor*c.demand.dominant(c.min)-tolerance
}

func (c *claimant) belowShare(used vector) bool { return c.excess(used) < -tolerance }
func (c *claimant) aboveShare(used vector) bool { return c.excess(used) > tolerance }

// excess is how far the dominant share of used is above the claimant's due.
func (c *claimant) excess(used vector) float64 {
	return used.dominant(c.capacity) - c.share*c.demand.dominant(c.capacity)
}

// scaleFloors shrinks minimums in proportion where together they promise more
// of a resource than there is.
func scaleFloors(capacity vector, claimants []*claimant) {
	for dim, amount := range capacity {
		promised := 0.0
		for _, c := range claimants {
			promised += c.floor * float64(c.demand.at(dim))
		}
		if amount == 0 || promised <= float64(amount) {
			continue
		}
		for _, c := range claimants {
			if c.demand.at(dim) > 0 {
				c.floor *= float64(amount) / promised
			}
		}
	}
}

// levelThatSpends returns the highest level at which the claimants take no more
// than available of one resource, or infinity if there is enough for all.
func levelThatSpends(claimants []*claimant, dim int, available float64) float64 {
	// What they take is linear in the level, but for a bend where each leaves
	// its floor and another where it meets its ceiling.
	type bend struct{ level, slope float64 }
	bends := make([]bend, 0, 2*len(claimants))
	taken, most := 0.0, 0.0
	for _, c := range claimants {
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
