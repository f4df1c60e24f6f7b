package yarn

import (
	"slices"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/records"
)

// preemptionNotices works out when a notice has been withdrawn, which YARN never says. The Capacity
// scheduler gives a notice once, and forgets it if it has not killed the container within twice its
// wait. The Fair scheduler repeats a notice in every reply for as long as it stands.
type preemptionNotices struct {
	lasts time.Duration

	mu         sync.Mutex
	lastHeard  map[records.ContainerID]time.Time
	responseID int32
}

// noticeLasts allows for one more round of the scheduler's monitor, which is when it forgets.
func noticeLasts(c conf.Conf) time.Duration {
	const prefix = "yarn.resourcemanager.monitor.capacity.preemption."
	return time.Duration(2*c.Int(prefix+"max_wait_before_kill", 15_000)+c.Int(prefix+"monitoring_interval", 3000)) * time.Millisecond
}

// withdrawn takes in a reply, and returns the containers whose notices have run out. A replayed
// reply gets none, because its caller may only be showing that it is alive.
func (n *preemptionNotices) withdrawn(now time.Time, response records.AllocateResponse) (ids []records.ContainerID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if response.ResponseID == n.responseID {
		return nil
	}
	n.responseID = response.ResponseID
	for _, id := range slices.Concat(response.Preemption.Strict, response.Preemption.Negotiable) {
		if n.lastHeard == nil {
			n.lastHeard = map[records.ContainerID]time.Time{}
		}
		n.lastHeard[id] = now
	}
	for _, status := range response.Completed {
		delete(n.lastHeard, status.ID)
	}
	for id, heard := range n.lastHeard {
		if now.Sub(heard) > n.lasts {
			ids = append(ids, id)
			delete(n.lastHeard, id)
		}
	}
	slices.SortFunc(ids, records.ContainerID.Compare)
	return ids
}
