// Package scheduler decides which application gets room on which node of the
// embedded cluster.
//
// It is a deterministic core. The resource manager tells it of nodes,
// applications, asks and releases, then calls Schedule with the time and acts
// on the decisions. It has no clock, goroutine or lock, and nothing it decides
// depends on the order of a map.
//
// Capacity comes back through one path, Release, which does nothing the second
// time. Check verifies every running total against the live grants.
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
	names    []string // of each dimension
	arrivals uint64   // numbers nodes, pools, applications and grants

	nodes      []*node // in order of arrival
	nodesByID  map[records.NodeID]*node
	partitions map[string]*partition
	struck     []*node // those with strikes
	capacity   vector  // what the nodes in service offer
	free       vector  // of that, what is neither granted nor reserved
	largest    vector  // cache for Largest; nil when stale

	pools       []*pool // in order of arrival
	poolsByName map[string]*pool
	apps        map[records.ApplicationID]*app
	line        line[*pool]
	staleRanks  bool   // capacity or settings changed, so every rank did
	masters     vector // held by masters
	waiting     int    // containers asked for and not granted
	smallest    vector // no pending ask is smaller in any dimension

	reservations []*reservation
	victims      []*Grant // given notice and not yet released, oldest notice first
	nextReview   time.Time
	pass         pass
}

// New returns a scheduler with no nodes.
func New(config Config) *Scheduler {
	s := &Scheduler{
		names:       []string{"memory", "vcores"},
		nodesByID:   map[records.NodeID]*node{},
		partitions:  map[string]*partition{},
		poolsByName: map[string]*pool{},
		apps:        map[records.ApplicationID]*app{},
	}
	s.Configure(config)
	return s
}

// Configure replaces every setting at once. Running containers are kept. A pool
// that the new settings omit takes no new application, and goes with its last.
func (s *Scheduler) Configure(config Config) {
	s.config = config.withDefaults()
	s.config.Pools = maps.Clone(config.Pools)
	s.poolNamed(DefaultPool)
	for _, name := range slices.Sorted(maps.Keys(config.Pools)) {
		s.poolNamed(name)
	}
	for _, p := range slices.Clone(s.pools) {
		s.configurePool(p)
		s.dropPoolIfUnused(p)
	}
	for _, n := range s.nodes {
		s.reoffer(n)
	}
	s.staleRanks, s.nextReview = true, time.Time{}
}

func (s *Scheduler) arrival() uint64 {
	s.arrivals++
	return s.arrivals
}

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
