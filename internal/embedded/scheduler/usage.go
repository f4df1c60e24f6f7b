package scheduler

import (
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

// Usage reports on every pool that can hold applications, by name.
func (s *Scheduler) Usage() []PoolUsage {
	reports := s.Pools()
	steady := s.divideCluster(func(*pool) vector { return s.capacity })
	usage := make([]PoolUsage, len(reports))
	for i, report := range reports {
		p := s.poolsByName[report.Name]
		limit := p.cut(s.capacity)
		usage[i] = PoolUsage{
			Pool: report, Steady: s.shareOf(steady[p]), Limit: s.resourceOf(limit),
			SteadyFraction: steady[p].share, LimitFraction: s.limitFraction(p), UsedFraction: p.used.dominant(s.capacity),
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

// limitFraction is the most of the cluster that the maximums of p and its parents allow.
func (s *Scheduler) limitFraction(p *pool) float64 {
	if s.capacity.isZero() {
		return 0
	}
	fraction := 1.0
	for ; p != nil; p = p.parent {
		fraction = min(fraction, s.capacity.timesIn(p.max))
	}
	return fraction
}

// UsedFraction is the dominant share of the cluster that all containers hold.
func (s *Scheduler) UsedFraction() float64 {
	return s.root.used.dominant(s.capacity)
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
