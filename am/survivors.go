package am

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/records"
)

// survivorCheckDelay gives nodes time to report their containers to a restarted resource manager.
const survivorCheckDelay = 2 * time.Minute

// checkSurvivors asks nodes about the containers that were running when the resource manager
// restarted. A restarted resource manager knows only the containers that nodes report to it. If a
// node died during the restart, nobody would ever tell the master that its containers had ended.
func (m *Master) checkSurvivors(ctx context.Context, containers []*Container) {
	if clock.Sleep(ctx, survivorCheckDelay) != nil {
		return
	}
	byNode := map[records.NodeID][]*Container{}
	for _, c := range containers {
		if _, held := m.Container(c.ID); held {
			byNode[c.Node] = append(byNode[c.Node], c)
		}
	}
	var nodes sync.WaitGroup
	for _, onNode := range byNode {
		nodes.Go(func() { m.checkSurvivorsOnNode(ctx, onNode) })
	}
	nodes.Wait()
}

func (m *Master) checkSurvivorsOnNode(ctx context.Context, containers []*Container) {
	var err error
	for _, c := range containers {
		var status records.ContainerStatus
		// Once the node has proved unreachable, its other containers get the same answer without
		// another wait.
		if !errors.Is(err, records.ErrUnavailable) {
			err = m.callWithRetries(ctx, func(ctx context.Context) (err error) {
				status, err = c.Status(ctx)
				return err
			})
		}
		if ctx.Err() != nil {
			return
		}
		if err != nil && !errors.Is(err, records.ErrUnavailable) && !errors.Is(err, records.ErrNotFound) {
			m.log.Warn("cannot check a container that outlived the resource manager", "container", c.ID, "error", err)
			continue
		}
		m.mu.Lock()
		m.ledger.survivorChecked(time.Now(), c, status, err)
		m.unlockAndSend()
	}
}
