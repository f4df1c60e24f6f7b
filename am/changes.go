package am

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bobbin/bobbin/records"
)

// The changes that a container's node makes, each named after its method. An upgrade that was reported
// as made is reported again, with a records.ErrNotUpgraded, if the node rolls it back by itself.
const (
	ChangeSignal   Change = "signal"
	ChangeRestart  Change = "restart"
	ChangeUpgrade  Change = "upgrade"
	ChangeCommit   Change = "commit"
	ChangeRollback Change = "rollback"
)

// upgradePoll is how often a node is asked about an uncommitted upgrade, since it tells nobody of a rollback.
const upgradePoll = time.Second

// Signal sends a signal to the command's process group. The future settles when the node has sent
// it. A command that handles the signal runs on, and one that ends has its own exit status.
//
// Signal, Restart, Upgrade, Commit and Rollback take effect in the order of the calls, once the
// command runs. They fail with ErrEnded if the container ends first, and all but Signal also after a
// stop or a release. After a records.ErrUnavailable, the change may have been made, but never twice.
func (c *Container) Signal(signal records.Signal) *Future[struct{}] {
	return c.change(ChangeSignal, signal.Validate(), func(ctx context.Context, granted records.Container) error {
		return c.owner.nodes.Signal(ctx, granted, signal)
	})
}

// Restart ends the container's processes as Stop would, and runs its launch again in a fresh working
// folder. The logs go on. The future settles when the node has started the command.
func (c *Container) Restart() *Future[struct{}] {
	return c.change(ChangeRestart, nil, c.owner.nodes.Restart)
}

// Upgrade is Restart with another launch, whose files the node fetches first. If it cannot, the old
// command runs on, and the future fails with records.ErrNotUpgraded. The container keeps its Name.
//
// Follow it with Commit or Rollback. Until then, the node goes back to the earlier launch if the new
// command fails and has no retry left. A further Upgrade commits this one.
func (c *Container) Upgrade(launch records.Launch) *Future[struct{}] {
	launch = c.owner.withCredentials(launch)
	return c.change(ChangeUpgrade, launch.Validate(), func(ctx context.Context, granted records.Container) error {
		return c.owner.nodes.Upgrade(ctx, granted, launch)
	})
}

// Commit makes the last upgrade final, even one that an earlier attempt made. It fails with
// records.ErrNotUpgraded if that upgrade did not hold. With none to commit, it does nothing.
func (c *Container) Commit() *Future[struct{}] {
	return c.change(ChangeCommit, nil, c.owner.nodes.Commit)
}

// Rollback restarts the container with the launch that it had before its last upgrade, unless it is
// back on that already. It fails with records.ErrInvalid if the upgrade was committed, or there was none.
func (c *Container) Rollback() *Future[struct{}] {
	return c.change(ChangeRollback, nil, c.owner.nodes.Rollback)
}

// A queuedChange with no name is the master's own, and is reported to nobody.
type queuedChange struct {
	name Change
	call func(context.Context, records.Container) error
	made Future[struct{}]
}

// A changeQueue holds a container's calls to its node. It has one goroutine, and exists only while it
// has calls or an uncommitted upgrade. The Master's lock guards it.
type changeQueue struct {
	// The first of waiting is with the node, if sent is set.
	waiting     []*queuedChange
	sent        bool
	uncommitted bool
	added       chan struct{}
	cancel      context.CancelFunc
}

func (c *Container) change(name Change, invalid error, call func(context.Context, records.Container) error) *Future[struct{}] {
	m := c.owner
	m.mu.Lock()
	defer m.mu.Unlock()
	next := &queuedChange{name: name, call: call}
	switch {
	case m.ledger.closed != nil:
		next.made.fail(m.ledger.closed)
	case invalid != nil:
		m.ledger.settleChange(c, next, invalid)
	case c.phase == phaseEnded || name != ChangeSignal && (c.stopAsked || c.releaseAsked):
		m.ledger.settleChange(c, next, ErrEnded)
	case c.phase == phaseGranted:
		m.ledger.settleChange(c, next, fmt.Errorf("%w: nothing has been launched in it", records.ErrInvalid))
	default:
		c.enqueue(next)
	}
	return &next.made
}

// enqueue is called with the lock held and the ledger open, so Close will wait for the goroutine.
func (c *Container) enqueue(next *queuedChange) {
	if c.changes == nil {
		ctx, cancel := context.WithCancel(context.Background())
		q := &changeQueue{added: make(chan struct{}, 1), cancel: cancel}
		c.changes = q
		c.owner.loop.goroutines.Go(func() { c.makeChanges(ctx, q) })
	}
	c.changes.waiting = append(c.changes.waiting, next)
	signal(c.changes.added)
}

// makeChanges runs until the queue is done with, or ledger.endChanges cancels ctx.
func (c *Container) makeChanges(ctx context.Context, q *changeQueue) {
	m := c.owner
	if _, err := c.launched.Wait(ctx); err != nil {
		return // A launch that fails ends the container.
	}
	for ctx.Err() == nil {
		m.mu.Lock()
		granted, watching, idle := c.Container, q.uncommitted, len(q.waiting) == 0
		if idle && !watching {
			c.changes = nil
			q.cancel()
		}
		m.mu.Unlock()
		if watching {
			// This also comes before each change, which could hide a rollback.
			c.checkUpgrade(ctx, q, granted)
		}
		if !idle {
			c.makeFirstChange(ctx, q, granted)
			continue
		}
		select {
		case <-q.added:
		case <-time.After(upgradePoll):
		case <-ctx.Done():
		}
	}
}

func (c *Container) checkUpgrade(ctx context.Context, q *changeQueue, granted records.Container) {
	m := c.owner
	// Any other error passes, or ends the container.
	if err := m.nodes.CheckUpgrade(ctx, granted); errors.Is(err, records.ErrNotUpgraded) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if c.changes == q {
			m.ledger.rolledBack(c, err)
		}
	}
}

func (c *Container) makeFirstChange(ctx context.Context, q *changeQueue, granted records.Container) {
	m := c.owner
	m.mu.Lock()
	q.sent = true
	first := q.waiting[0]
	m.mu.Unlock()
	err := first.call(ctx, granted)
	m.expectNews()
	m.mu.Lock()
	defer m.mu.Unlock()
	if c.changes == q {
		m.ledger.changeAnswered(c, err)
	}
}

func (l *ledger) changeAnswered(c *Container, err error) {
	q := c.changes
	first := q.waiting[0]
	q.waiting[0], q.waiting, q.sent = nil, q.waiting[1:], false
	switch notUpgraded := errors.Is(err, records.ErrNotUpgraded); {
	case errors.Is(err, records.ErrNotFound):
		err = fmt.Errorf("%w: %w", ErrEnded, err)
	case first.name == ChangeUpgrade && (err == nil || notUpgraded):
		q.uncommitted = err == nil
	case first.name == ChangeCommit && notUpgraded && q.uncommitted:
		l.rolledBack(c, err)
	case (first.name == ChangeCommit || first.name == ChangeRollback) && err == nil:
		q.uncommitted = false
	}
	l.settleChange(c, first, err)
}

func (l *ledger) rolledBack(c *Container, why error) {
	c.changes.uncommitted = false
	l.settleChange(c, &queuedChange{name: ChangeUpgrade}, why)
}

func (l *ledger) settleChange(c *Container, change *queuedChange, err error) {
	if err != nil {
		err = fmt.Errorf("%s %s: %w", change.name, c.ID, err)
	}
	if change.made.settle(struct{}{}, err); change.name != "" && l.closed == nil {
		l.notify.Changed(c, change.name, err)
	}
}

// endChanges fails the changes of a container that has ended, or whose master has, and ends their
// goroutines. If its command has exited, a signal that was under way may well be why, and counts as sent.
func (l *ledger) endChanges(c *Container, cause error, exited bool) {
	c.endGrace()
	q := c.changes
	if q == nil {
		return
	}
	c.changes = nil
	q.cancel()
	for i, change := range q.waiting {
		if i == 0 && q.sent && exited && change.name == ChangeSignal {
			l.settleChange(c, change, nil)
		} else {
			l.settleChange(c, change, cause)
		}
	}
}
