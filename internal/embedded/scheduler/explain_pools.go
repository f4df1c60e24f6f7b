package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/records"
)

// Pools reports each pool's share against its use and demand, by name. As on YARN, parents are
// left out, so that no container is counted twice.
func (s *Scheduler) Pools() []records.Pool {
	s.refreshRanks()
	due := s.entitlements()
	reports := make([]records.Pool, len(s.pools))
	for i, p := range s.pools {
		reports[i] = records.Pool{
			Name: p.name, Weight: p.weight, Order: string(p.order),
			Min: s.resourceOf(p.min), Max: s.resourceOf(p.max),
			Share: s.shareOf(due[p]), Used: s.resourceOf(p.used), Demand: s.resourceOf(p.used.plus(p.pending, 1)),
		}
		for _, a := range p.apps {
			if !a.removed {
				reports[i].Applications++
			}
		}
	}
	slices.SortFunc(reports, func(a, b records.Pool) int { return cmp.Compare(a.Name, b.Name) })
	return reports
}

func (s *Scheduler) shareOf(c *entitlement) records.Resource {
	return s.resourceOf(c.demand.scaled(c.share))
}

func (s *Scheduler) explainStanding(a *app) []string {
	p := a.pool
	all := s.entitlements()
	due := all[p]
	reasons := []string{fmt.Sprintf("Pool %s holds %s; its fair share is %s.", p.name, s.resourceOf(p.used), s.shareOf(due))}
	higher, ahead := 0, 0
	for _, other := range p.waitingApps {
		if !other.admitted {
			continue
		}
		if other.priority > a.priority {
			higher++
		} else if other.compare(&a.rank) < 0 {
			ahead++
		}
	}
	if higher > 0 {
		reasons = append(reasons, fmt.Sprintf("It first serves %s of higher priority.", counted(higher, "application")))
	}
	if ahead > 0 {
		reasons = append(reasons, fmt.Sprintf("In its %s order, it serves %s before this one.", p.order, counted(ahead, "application")))
	}
	switch policy := p.preemption; {
	case due.belowMin(p.used) && policy.BelowMin != nil:
		reasons = append(reasons, fmt.Sprintf("It is below its minimum, and may preempt after %s of that.", *policy.BelowMin))
	case due.starvedOfShare(p.used) && policy.BelowShare != nil:
		reasons = append(reasons, fmt.Sprintf("It is below its share, and may preempt after %s of that.", *policy.BelowShare))
	case due.belowShare(p.used) && policy.BelowShare != nil:
		reasons = append(reasons, fmt.Sprintf("It is below its share, but not below its threshold of %.4g%% for preempting, so it waits for containers to end.", 100**policy.Threshold))
	case due.belowShare(p.used) && len(s.pools) > 1:
		reasons = append(reasons, "It is below its share, but is not set to preempt for that, so it waits for containers to end.")
	}
	for above := p.parent; above != s.root; above = above.parent {
		reasons = append(reasons, fmt.Sprintf("It is under %s, which holds %s; that pool's fair share is %s.", above.name, s.resourceOf(above.used), s.shareOf(all[above])))
	}
	return reasons
}

func (s *Scheduler) explainLimit(k *ask) string {
	found, p := s.limitAndPool(k)
	percent := 100 * s.config.MasterShare
	switch found {
	case poolApplications:
		return fmt.Sprintf("Pool %s may run %s at once, and runs %d.", p.name, counted(*p.settings.MaxApplications, "application"), p.admitted)
	case clusterMasterShare:
		return fmt.Sprintf("Masters may hold %.4g%% of the cluster's %s, and already hold %s.", percent, s.Capacity(), s.resourceOf(s.masters))
	case poolMasterShare:
		return fmt.Sprintf("Masters may hold %.4g%% of pool %s's maximum, and already hold %s.", percent, p.name, s.resourceOf(p.masters))
	case ownMasterShare:
		return fmt.Sprintf("Masters may hold %.4g%% of pool %s's share of %s, and already hold %s.",
			100**p.settings.MasterShare, p.name, s.resourceOf(s.mastersWhole(p)), s.resourceOf(p.masters))
	case poolMaximum:
		return s.explainMaximum(p, k.size)
	case poolReserved:
		return fmt.Sprintf("The room under pool %s's maximum is kept for a larger request of %s.", p.name, p.reservation.ask.app.id)
	}
	return ""
}

func (s *Scheduler) explainMaximum(p *pool, size vector) string {
	if dim := p.max.exceeds(nil, size); dim >= 0 {
		return fmt.Sprintf("It can never run in pool %s, whose maximum is %s.", p.name, s.amount(dim, max(0, p.max[dim])))
	}
	if dim := p.max.exceeds(p.used, size); dim >= 0 {
		return fmt.Sprintf("It would take pool %s past its maximum of %s; the pool holds %s.", p.name, s.amount(dim, p.max[dim]), s.amount(dim, p.used.at(dim)))
	}
	return fmt.Sprintf("The room under pool %s's maximum is kept for a request that is preempting.", p.name)
}
