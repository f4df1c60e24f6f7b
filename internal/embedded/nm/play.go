package nm

import (
	"context"
	"slices"

	"github.com/bobbin/bobbin/records"
)

// This file is for tests, which stand in for the processes of a node that has no Machine.

// playedSignals is how many signals a played run can have waiting. More are dropped, as a kernel
// drops a signal that is pending already.
const playedSignals = 16

// A Player stands in for one run of a container's command, and returns its exit code. It must return
// when its context ends.
type Player func(ctx context.Context, launch records.Launch, signals <-chan records.Signal) records.ExitStatus

// Play calls player for each run of a container in turn, until the container or ctx ends.
func (n *Node) Play(ctx context.Context, id records.ContainerID, player Player) {
	n.mu.Lock()
	defer n.unlock()
	c := n.live[id]
	if c == nil {
		return
	}
	c.hasPlayer = true
	for n.await(ctx, c, func() bool { return c.run != nil || !n.isLive(c) }) && n.isLive(c) && ctx.Err() == nil {
		c.started(nil)
		r, launch := c.run, c.request.Launch
		exit := n.playUnlocked(ctx, r, launch, player)
		if c.run == r && ctx.Err() == nil {
			n.runEnded(c, outcome{exit: exit})
		}
	}
}

// playUnlocked takes mu again even if the player ends its goroutine, as a failed assertion does.
func (n *Node) playUnlocked(ctx context.Context, r *run, launch records.Launch, player Player) records.ExitStatus {
	n.unlock()
	defer n.mu.Lock()
	playing, cancel := context.WithCancel(r.ctx)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	return player(playing, launch, r.played)
}

func (n *Node) playSignal(c *container, signal records.Signal) {
	c.signals = append(c.signals, signal)
	if signal == records.SignalKill {
		n.runEnded(c, outcome{exit: exitKilled})
		return
	}
	select {
	case c.run.played <- signal:
	default:
	}
}

// Exit ends a container's run as its process would, so a retry or a rollback may follow. It fails
// with records.ErrNotFound unless the container is running.
func (n *Node) Exit(id records.ContainerID, exit records.ExitStatus, diagnostics string) error {
	n.mu.Lock()
	defer n.unlock()
	c := n.live[id]
	if c == nil || c.run == nil {
		return n.notRunning(id)
	}
	n.interrupt(c, outcome{exit: exit, diagnostics: diagnostics})
	return nil
}

// Crash is Exit, but only if the node would then retry the command or roll it back. It reports
// whether it did anything.
func (n *Node) Crash(id records.ContainerID, exit records.ExitStatus) bool {
	n.mu.Lock()
	defer n.unlock()
	c := n.live[id]
	if c == nil || !c.runs() || c.run.hadTerm || c.replacement != nil || !c.recovers(exit) {
		return false
	}
	n.interrupt(c, outcome{exit: exit})
	return true
}

// FailFetches makes a container's upgrades fail, or work again. It reports whether the container is running.
func (n *Node) FailFetches(id records.ContainerID, on bool) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	c := n.live[id]
	if c != nil {
		c.failFetches = on
	}
	return c != nil
}

// Signals lists the signals that a running container has been sent. A node with a Machine keeps no list.
func (n *Node) Signals(id records.ContainerID) []records.Signal {
	n.mu.Lock()
	defer n.mu.Unlock()
	if c := n.live[id]; c != nil {
		return slices.Clone(c.signals)
	}
	return nil
}
