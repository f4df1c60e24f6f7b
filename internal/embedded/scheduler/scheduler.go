// Package scheduler decides which application gets room on which node of the embedded cluster.
//
// Applications belong to pools, which are what YARN calls queues. An application says what it
// wants in asks: so many containers of one size, at one priority, perhaps on certain hosts or
// racks. The scheduler answers with grants, each of which is room on one node for one
// container. docs/scheduling.md describes the policy.
//
// The resource manager tells the scheduler about nodes, applications, asks and releases. It
// then calls Schedule with the time, and acts on the decisions. The scheduler has no clock,
// goroutine or lock, and no decision depends on the order of a map, so the same calls always
// give the same result.
//
// Release is the only way in which room comes back, and it does nothing the second time, so
// room cannot be freed twice. Tests call Check to compare every running total with the live
// grants.
package scheduler

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/records"
)

// Errors that the scheduler wraps.
var (
	ErrUnknownPool = errors.New("unknown pool")
	ErrUnknownNode = errors.New("unknown node")
	ErrUnknownApp  = errors.New("unknown application")
	ErrDuplicate   = errors.New("already known")
)

// Scheduler is the state of one cluster. It is not safe for concurrent use.
// Calls about an application or node that it does not know do nothing, unless
// they return an error.
type Scheduler struct {
	config   Config
	names    []string // the resource that each dimension of a vector counts
	arrivals uint64   // a counter that gives pools, applications and grants their order of arrival

	nodes         []*node // in order of arrival
	nodesByID     map[records.NodeID]*node
	partitions    map[string]*partition
	reportedNodes []*node // the nodes that have failure reports
	capacity      vector  // what the nodes in service offer
	free          vector  // the part of capacity that is neither granted nor reserved
	largest       vector  // the result of Largest, or nil if it must be worked out again

	poolTree
	apps       map[records.ApplicationID]*app
	staleRanks bool   // set when a change of capacity or settings may have changed every rank
	masters    vector // what application masters' own containers hold
	waiting    int    // containers asked for and not granted
	smallest   vector // no pending ask is smaller in any dimension

	tagged       tagCounts
	reservations []*reservation
	victims      []*Grant // the grants that are being preempted, oldest notice first
	nextReview   time.Time
	pass         pass
}

// New returns a scheduler with no nodes.
func New(config Config) *Scheduler {
	s := &Scheduler{
		names:      []string{"memory", "vcores"},
		nodesByID:  map[records.NodeID]*node{},
		partitions: map[string]*partition{},
		poolTree:   newPoolTree(),
		apps:       map[records.ApplicationID]*app{},
		tagged:     tagCounts{},
	}
	s.Configure(config)
	return s
}

// Configure replaces every setting at once. Running containers are kept. A pool that the new
// settings omit takes no new application, and is removed when its last one ends.
func (s *Scheduler) Configure(config Config) {
	s.config = config.withDefaults()
	s.configurePools()
	for _, n := range s.nodes {
		s.updateOffer(n)
	}
	s.staleRanks, s.nextReview = true, time.Time{}
}

func (s *Scheduler) arrival() uint64 {
	s.arrivals++
	return s.arrivals
}

// vectorOf converts r. A named resource that the scheduler has not met before gets a new
// dimension.
func (s *Scheduler) vectorOf(r records.Resource) vector {
	v := vector{memoryDim: r.MemoryMiB, vcoresDim: int64(r.VCores)}
	if len(r.Named) == 0 {
		return v
	}
	for _, name := range slices.Sorted(maps.Keys(r.Named)) {
		if r.Named[name] == 0 {
			continue
		}
		dim := slices.Index(s.names, name)
		if dim < 0 {
			dim, s.names = len(s.names), append(s.names, name)
		}
		for len(v) <= dim {
			v = append(v, 0)
		}
		v[dim] = r.Named[name]
	}
	return v
}

// resourceOf is the inverse of vectorOf. Negative amounts become zero.
func (s *Scheduler) resourceOf(v vector) records.Resource {
	r := records.Resource{MemoryMiB: max(0, v.at(memoryDim)), VCores: int(max(0, v.at(vcoresDim)))}
	for dim := vcoresDim + 1; dim < len(v); dim++ {
		if v[dim] <= 0 {
			continue
		}
		if r.Named == nil {
			r.Named = map[string]int64{}
		}
		r.Named[s.names[dim]] = v[dim]
	}
	return r
}
