package am

import (
	"context"

	"github.com/bobbin/bobbin/records"
)

// Headroom is how much more the application could be granted, as of the last heartbeat. YARN's
// Capacity scheduler works it out as it schedules, so there it can be zero until the first request.
func (m *Master) Headroom() records.Resource {
	m.mu.Lock()
	defer m.mu.Unlock()
	return records.Resource{}.Add(m.ledger.headroom)
}

// NodeCount is how many nodes the cluster had at the last heartbeat. On YARN, if the application's
// queue has a default label, only the nodes with that label count.
func (m *Master) NodeCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ledger.nodeCount
}

// SetTrackingURL replaces Options.TrackingURL, from the next heartbeat on. An empty one changes nothing.
func (m *Master) SetTrackingURL(url string) {
	m.mu.Lock()
	defer m.unlockAndSend()
	if url != "" && m.ledger.closed == nil {
		m.ledger.trackingURL, m.ledger.unsent.trackingURL = url, true
	}
}

// SetPriority changes the application's rank within its queue, and returns the priority in force.
// See [rmclient.Client.SetPriority]. It has nothing to do with the priorities of requests.
func (m *Master) SetPriority(ctx context.Context, priority int32) (int32, error) {
	return m.session.SetPriority(ctx, priority)
}
