package am

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/bobbin/bobbin/records"
)

// Explain says why each kind of pending request waits, most urgent first.
// Requests with different tags are listed apart. Its Reasons also name the containers that wait to grow.
func (m *Master) Explain(ctx context.Context) records.Explanation {
	fromCluster := m.askWhy(ctx)
	byID := reasonsByID(fromCluster)
	m.mu.Lock()
	defer m.mu.Unlock()
	explanation := records.Explanation{Reasons: slices.Concat(m.ledger.blacklistReasons(), m.ledger.updateReasons(), fromCluster.Reasons)}
	for _, g := range m.ledger.sortedGroups() {
		counts := map[string]int{}
		for _, p := range g.queue.requests {
			if p.group != nil {
				counts[p.tag]++
			}
		}
		reasons := m.ledger.reasons(g, byID)
		for _, tag := range slices.Sorted(maps.Keys(counts)) {
			explanation.Requests = append(explanation.Requests, records.WaitingRequests{
				RequestID: g.id, Priority: g.key.priority, Resource: g.request.Resource,
				Count: counts[tag], Tag: tag, Reasons: reasons,
			})
		}
	}
	slices.SortStableFunc(explanation.Requests, func(a, b records.WaitingRequests) int { return cmp.Compare(a.Priority, b.Priority) })
	return explanation
}

// askWhy gets the resource manager's reasons. If the call fails, its error is returned as the
// reason, since an absent resource manager also explains why requests wait.
func (m *Master) askWhy(ctx context.Context) records.Explanation {
	explanation, err := m.session.Explain(ctx)
	if err != nil {
		return records.Explanation{Reasons: []string{fmt.Sprintf("The resource manager gave no reasons: %v.", err)}}
	}
	return explanation
}

func reasonsByID(explanation records.Explanation) map[int64][]string {
	byID := make(map[int64][]string, len(explanation.Requests))
	for _, wait := range explanation.Requests {
		byID[wait.RequestID] = append(byID[wait.RequestID], wait.Reasons...)
	}
	return byID
}

// reasons says why a group's requests wait. It gives the cluster's reasons if there are any, and
// otherwise what the master can work out for itself.
func (l *ledger) reasons(g *requestGroup, fromCluster map[int64][]string) []string {
	if l.unsent.oversized[g] != nil {
		return []string{fmt.Sprintf("It needs %s, and waits for the return of a node that is large enough.", g.request.Resource)}
	}
	if reasons := fromCluster[g.id]; len(reasons) > 0 {
		return slices.Clone(reasons)
	}
	if g.kind == opportunisticGroup {
		return []string{"It is opportunistic, and the resource manager has yet to find a node whose queue can take it. " +
			"Nodes have no queue unless yarn.nodemanager.opportunistic-containers-max-queue-length is set."}
	}
	var reasons []string
	if g.kind == constrainedGroup {
		if open := g.placement.open; len(open) > 0 && len(fromCluster[open[0].id]) > 0 {
			return slices.Clone(fromCluster[open[0].id]) // The cluster knows the group by its batches.
		}
		reasons = placementReasons(g)
	}
	if g.request.Strict {
		for _, host := range g.request.Hosts {
			if _, listed := l.blacklist[host]; listed {
				reasons = append(reasons, fmt.Sprintf("It needs the host %q, which this application has blacklisted.", host))
			} else if l.rackOf[host] == "" && len(l.rackOf) > 0 {
				reasons = append(reasons, fmt.Sprintf("It needs the host %q, and the cluster has no node of that name.", host))
			}
		}
	}
	if !g.request.Resource.FitsIn(l.headroom) {
		reasons = append(reasons, fmt.Sprintf("It needs %s, and the application's headroom is %s.", g.request.Resource, l.headroom))
	}
	if len(reasons) == 0 {
		reasons = append(reasons, "The resource manager has not yet offered it a node.")
	}
	return reasons
}
