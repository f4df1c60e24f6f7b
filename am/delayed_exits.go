package am

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/records"
)

const (
	// fewContainers is the size of the largest application that asks nodes about exits, which
	// bounds the number of calls. In a larger one, exits are frequent enough to keep the nodes
	// reporting.
	fewContainers = 16
	// nodeReportGap is how long a YARN node waits between reports. An answer that takes longer than
	// this is of no use, since the resource manager will have heard by then.
	nodeReportGap = time.Second
)

// runningBeside lists the running containers that share a node with one that has just ended. They
// may have ended too: a YARN node reports an exit at once, but if it is busy reporting another, the
// exit waits for the node's next regular report. Call this before the ledger accepts the
// completions.
func (l *ledger) runningBeside(completed []records.ContainerStatus) (neighbours []*Container) {
	if len(completed) == 0 || len(l.held) > fewContainers {
		return nil
	}
	ended, nodes := map[records.ContainerID]bool{}, map[records.NodeID]bool{}
	for _, status := range completed {
		if c := l.held[status.ID]; c != nil {
			ended[c.ID], nodes[c.Node] = true, true
		}
	}
	for _, c := range l.held {
		if c.phase == phaseRunning && nodes[c.Node] && !ended[c.ID] {
			neighbours = append(neighbours, c)
		}
	}
	return neighbours
}

// neighbourChecked ends a container if its node says that it has succeeded. Any other end is left
// for the resource manager to report, because only it knows whether the container was preempted.
func (l *ledger) neighbourChecked(now time.Time, status records.ContainerStatus) {
	if l.held[status.ID] != nil && status.State == records.ContainerComplete && status.ExitStatus == 0 {
		l.complete(now, status)
	}
}

func (m *Master) checkNeighbour(ctx context.Context, c *Container) {
	ctx, cancel := context.WithTimeout(ctx, nodeReportGap)
	defer cancel()
	if status, err := c.Status(ctx); err == nil {
		m.mu.Lock()
		defer m.unlockAndSend()
		m.ledger.neighbourChecked(time.Now(), status)
	}
}
