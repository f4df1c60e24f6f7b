package scheduler

import (
	"cmp"
	"slices"

	"github.com/bobbin/bobbin/records"
)

// Queues describes the tree of pools as the Capacity scheduler describes its queues. A pool's capacity
// is its share when every pool wants the whole cluster.
func (s *Scheduler) Queues() records.Queue {
	s.refreshRanks()
	steady := s.divideCluster(func(*pool) vector { return s.capacity })
	var describe func(p *pool, parentShare, parentLimit float64) records.Queue
	describe = func(p *pool, parentShare, parentLimit float64) records.Queue {
		share, limit := 1.0, s.limitFraction(p)
		if due := steady[p]; due != nil {
			share = due.demand.scaled(due.share).dominant(s.capacity)
		}
		queue := records.Queue{
			Name: p.name, Labels: []string{Wildcard},
			Capacity: ratio(share, parentShare), MaxCapacity: ratio(limit, parentLimit), UsedCapacity: ratio(p.used.dominant(s.capacity), share),
		}
		for _, child := range p.children {
			queue.Children = append(queue.Children, describe(child, share, limit))
		}
		slices.SortFunc(queue.Children, func(a, b records.Queue) int { return cmp.Compare(a.Name, b.Name) })
		return queue
	}
	return describe(s.root, 1, 1)
}

func ratio(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}
