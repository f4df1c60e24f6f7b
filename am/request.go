package am

import (
	"context"
	"slices"

	"github.com/bobbin/bobbin/records"
)

// Pending is the future of one request. It settles with the container, with
// ErrCancelled, or with the reason why it can never be granted.
type Pending struct {
	Future[*Container]
	owner *Master
	// group is nil once the request has settled.
	group *requestGroup
	tag   string
}

// Request asks for one container. Requests that differ only in their tags are
// granted first come, first served.
func (m *Master) Request(request records.Request) *Pending {
	m.mu.Lock()
	defer m.unlockAndSend()
	return m.ledger.request(request)
}

// Cancel withdraws the request, and reports whether it was still pending. If it was not, Wait
// returns at once. It may return a container, which the caller must then launch or release.
func (p *Pending) Cancel() bool {
	p.owner.mu.Lock()
	defer p.owner.unlockAndSend()
	return p.owner.ledger.withdraw(p, ErrCancelled)
}

// Why says, in sentences, why the request has not been granted. It returns nil once the request has
// settled.
func (p *Pending) Why(ctx context.Context) []string {
	fromCluster := p.owner.askWhy(ctx)
	p.owner.mu.Lock()
	defer p.owner.mu.Unlock()
	if p.group == nil {
		return nil
	}
	return slices.Concat(p.owner.ledger.reasons(p.group, reasonsByID(fromCluster)), p.owner.ledger.blacklistReasons(), fromCluster.Reasons)
}

// Cancel withdraws up to count pending requests, and returns how many it
// withdrew. It takes the priorities in the order given, and the newest request
// first in each. With none given it takes them all, least urgent first.
func (m *Master) Cancel(count int, priorities ...records.Priority) int {
	return m.CancelTagged("", count, priorities...)
}

// CancelTagged is Cancel for the requests that carry a tag. An empty tag selects every request.
func (m *Master) CancelTagged(tag string, count int, priorities ...records.Priority) int {
	m.mu.Lock()
	defer m.unlockAndSend()
	return m.ledger.cancel(count, tag, priorities)
}

// PendingCount is how many requests have yet to settle. Given tags, it counts only those that carry one.
func (m *Master) PendingCount(tags ...string) (count int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if tags = sortedSet(tags); len(tags) == 0 || tags[0] == "" {
		return m.ledger.pending
	}
	for _, tag := range tags {
		count += m.ledger.pendingCount(tag)
	}
	return count
}

// Blacklist changes which hosts or racks the application refuses grants on.
// Containers that already run there stay. With Application.KeepContainers, the list carries over to
// the next attempt.
func (m *Master) Blacklist(add, remove []string) error {
	m.mu.Lock()
	defer m.unlockAndSend()
	return m.ledger.changeBlacklist(add, remove)
}

// Blacklisted lists, sorted, the hosts and racks that the application refuses grants on. It starts
// with those that earlier attempts left. Where the cluster will not say which those are, the master
// takes every host and rack off the list, and so starts with none.
func (m *Master) Blacklisted() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ledger.blacklisted()
}

// ReportNodeFailure says that a node failed the application. The embedded
// cluster stops using the node, or its one named resource, when enough
// applications agree. On YARN it blacklists the node for this application.
func (m *Master) ReportNodeFailure(failure records.NodeFailure) error {
	if !m.cluster.CountsNodeFailures {
		return m.Blacklist([]string{failure.Node.Host()}, nil)
	}
	m.mu.Lock()
	defer m.unlockAndSend()
	if m.ledger.closed == nil {
		m.ledger.unsent.nodeFailures = append(m.ledger.unsent.nodeFailures, failure)
	}
	return m.ledger.closed
}
