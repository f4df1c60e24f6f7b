package scheduler

import (
	"math"
	"slices"
)

// The first two dimensions of every vector. Named resources follow, in the
// order the scheduler first met them.
const (
	memoryDim = iota
	vcoresDim
)

// A vector is an amount of each resource. Dimensions past its end are zero.
type vector []int64

func (v vector) at(dim int) int64 {
	if dim < len(v) {
		return v[dim]
	}
	return 0
}

// add adds times copies of other to v; times may be negative.
func (v *vector) add(other vector, times int64) {
	for len(*v) < len(other) {
		*v = append(*v, 0)
	}
	for dim, amount := range other {
		(*v)[dim] += amount * times
	}
}

// plus is add without changing v.
func (v vector) plus(other vector, times int64) vector {
	sum := slices.Clone(v)
	sum.add(other, times)
	return sum
}

// shortOf returns the first dimension in which v has less than size needs,
// or -1 if size fits. Dimensions that size does not use may be negative in v.
func (v vector) shortOf(size vector) int {
	for dim, amount := range size {
		if amount > 0 && amount > v.at(dim) {
			return dim
		}
	}
	return -1
}

func (v vector) holds(size vector) bool { return v.shortOf(size) < 0 }

func (v vector) isZero() bool { return vector(nil).holds(v) }

func (v vector) equal(other vector) bool {
	for dim := range max(len(v), len(other)) {
		if v.at(dim) != other.at(dim) {
			return false
		}
	}
	return true
}

// dominant is the largest fraction that v is of whole, over the dimensions
// that whole has.
func (v vector) dominant(whole vector) float64 {
	largest := 0.0
	for dim, amount := range whole {
		if amount > 0 {
			largest = max(largest, float64(v.at(dim))/float64(amount))
		}
	}
	return largest
}

// A vector can be a limit, in which zero means that there is no limit. So a limit of zero is
// written as nothing.
const nothing = -1

// cutTo reduces v to the room that used leaves under a limit.
func (v vector) cutTo(limit, used vector) {
	for dim := range v {
		if most := limit.at(dim); most != 0 {
			v[dim] = min(v[dim], max(0, most-used.at(dim)))
		}
	}
}

// timesIn is how many times v fits in limit, over the dimensions that both
// have. It is infinite if they have none in common.
func (v vector) timesIn(limit vector) float64 {
	times := math.Inf(1)
	for dim, amount := range v {
		if amount > 0 && limit.at(dim) != 0 {
			times = min(times, float64(max(0, limit[dim]))/float64(amount))
		}
	}
	return times
}

// exceeds returns the first dimension in which adding size to used would pass
// v, or -1. Here v is a limit.
func (v vector) exceeds(used, size vector) int {
	for dim, limit := range v {
		if limit != 0 && size.at(dim) > 0 && used.at(dim)+size[dim] > limit {
			return dim
		}
	}
	return -1
}

// scaled multiplies v by factor, to the nearest whole unit.
func (v vector) scaled(factor float64) vector {
	product := make(vector, len(v))
	for dim, amount := range v {
		product[dim] = int64(math.Round(float64(amount) * factor))
	}
	return product
}
