package records

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Resource is an amount of a cluster's capacity. Its methods never change
// Named, so copies may share the map.
type Resource struct {
	MemoryMiB int64 `json:"memoryMiB"`
	VCores    int   `json:"vcores"`
	// Named counts other resources, such as "yarn.io/gpu".
	Named map[string]int64 `json:"named,omitempty"`
}

// Add returns the sum.
func (r Resource) Add(other Resource) Resource { return r.plus(other, 1) }

// Sub returns the difference, which may be negative.
func (r Resource) Sub(other Resource) Resource { return r.plus(other, -1) }

// Times returns n of r.
func (r Resource) Times(n int) Resource { return Resource{}.plus(r, n) }

func (r Resource) plus(other Resource, times int) Resource {
	r.MemoryMiB += other.MemoryMiB * int64(times)
	r.VCores += other.VCores * times
	if len(other.Named) == 0 {
		return r
	}
	named := make(map[string]int64, len(other.Named))
	maps.Copy(named, r.Named)
	for name, amount := range other.Named {
		if named[name] += amount * int64(times); named[name] == 0 {
			delete(named, name)
		}
	}
	if r.Named = named; len(named) == 0 {
		r.Named = nil
	}
	return r
}

// FitsIn reports whether r is within limit in every dimension.
func (r Resource) FitsIn(limit Resource) bool {
	for name, amount := range r.Named {
		if amount > limit.Named[name] {
			return false
		}
	}
	return r.MemoryMiB <= limit.MemoryMiB && r.VCores <= limit.VCores
}

// Equal reports whether the amounts are the same. An absent name counts as zero.
func (r Resource) Equal(other Resource) bool {
	for name, amount := range r.Named {
		if other.Named[name] != amount {
			return false
		}
	}
	for name, amount := range other.Named {
		if r.Named[name] != amount {
			return false
		}
	}
	return r.MemoryMiB == other.MemoryMiB && r.VCores == other.VCores
}

// IsZero reports whether every amount is zero.
func (r Resource) IsZero() bool { return r.Equal(Resource{}) }

// String reads like "2 GiB, 1 vcore, 1 yarn.io/gpu".
func (r Resource) String() string {
	var text strings.Builder
	if r.MemoryMiB != 0 && r.MemoryMiB%1024 == 0 {
		fmt.Fprintf(&text, "%d GiB", r.MemoryMiB/1024)
	} else {
		fmt.Fprintf(&text, "%d MiB", r.MemoryMiB)
	}
	if fmt.Fprintf(&text, ", %d vcore", r.VCores); r.VCores != 1 {
		text.WriteByte('s')
	}
	for _, name := range slices.Sorted(maps.Keys(r.Named)) {
		if r.Named[name] != 0 {
			fmt.Fprintf(&text, ", %d %s", r.Named[name], name)
		}
	}
	return text.String()
}
