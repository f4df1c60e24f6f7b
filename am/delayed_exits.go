package am

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/records"
)

const (
	// fewContainers bounds the calls to nodes. A larger application's exits keep its nodes reporting anyway.
	fewContainers = 16
	// nodeReportGap is how long a YARN node waits between reports. After that an answer is no news.
	nodeReportGap = time.Second
)

// stragglers lists the running containers that share a node with one that has just ended. A YARN
// node reports an exit at once, unless it is busy reporting another: then it waits for its next turn.
// It must be called before the ledger accepts the completions.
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

// neighbourChecked ends a container that has succeeded. Any other end is left to the resource manager,
// which alone knows of preemption.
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
