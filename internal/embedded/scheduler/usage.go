package scheduler

import (
	"slices"

	"github.com/bobbin/bobbin/records"
)

// PoolUsage is a pool's report, with the further figures that YARN gives for a queue.
type PoolUsage struct {
	records.Pool
	// Steady is the pool's share when every pool wants the whole cluster, and Limit the most that it
	// may hold of the nodes in service.
	Steady, Limit records.Resource
	// These are the same amounts, and Used, as dominant shares of the cluster.
	SteadyFraction, LimitFraction, UsedFraction float64
	// Masters is the part of Used that masters' own containers hold.
	Masters records.Resource
	// WaitingMasters counts the applications whose master has no container yet.
	WaitingMasters                int
	Containers, PendingContainers int
}

// Usage reports on every pool, by name.
func (s *Scheduler) Usage() []PoolUsage {
	reports := s.Pools()
	steady := make([]*entitlement, len(reports))
	for i, report := range reports {
		p := s.poolsByName[report.Name]
		steady[i] = &entitlement{demand: s.capacity, min: p.min, max: p.max, weight: p.weight}
	}
	divide(s.capacity, steady)

	usage := make([]PoolUsage, len(reports))
	for i, report := range reports {
		p := s.poolsByName[report.Name]
		limit := slices.Clone(s.capacity)
		for dim := range limit {
			if most := p.max.at(dim); most > 0 {
				limit[dim] = min(limit[dim], most)
			}
		}
		usage[i] = PoolUsage{
			Pool: report, Steady: s.shareOf(steady[i]), Limit: s.resourceOf(limit),
			SteadyFraction: steady[i].share, LimitFraction: steady[i].ceiling, UsedFraction: p.used.dominant(s.capacity),
			Masters: s.resourceOf(p.masters), PendingContainers: p.waiting,
		}
		for _, a := range p.apps {
			usage[i].Containers += a.grants
			if _, waits := a.search(key{master: true}); waits {
				usage[i].WaitingMasters++
			}
		}
	}
	return usage
}

// UsedFraction is the dominant share of the cluster that all containers hold.
func (s *Scheduler) UsedFraction() float64 {
	var used vector
	for _, p := range s.pools {
		used.add(p.used, 1)
	}
	return used.dominant(s.capacity)
}

// Reserved returns the room that is being kept on nodes, and for how many containers.
func (s *Scheduler) Reserved() (room records.Resource, containers int) {
	var sum vector
	for _, r := range s.reservations {
		if r.node != nil {
			sum.add(r.size, 1)
			containers++
		}
	}
	return s.resourceOf(sum), containers
}
