package am

import (
	"context"
	"errors"
	"time"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

// grace is the state of a container that has been given time to end. The Master's lock guards it.
type grace struct {
	// deadline is when the ordinary stop is due.
	deadline time.Time
	// termSent means that the node has said that it sent TERM.
	termSent bool
	// cancel ends the goroutine that waits for the deadline.
	cancel context.CancelFunc
}

// StopWithin sends the command TERM, and calls Stop if the container has not ended when the period is
// over. It returns Stop's future. However the command exits, that counts as asked for, and no retry or
// rollback follows. A command that has yet to start is stopped at once.
//
// Stop, Release, Finish or a shorter StopWithin cuts the period short. So does Close, unless a next
// attempt will inherit the container, and with it the deadline.
func (c *Container) StopWithin(period time.Duration) *Future[struct{}] {
	if period <= 0 {
		return c.Stop()
	}
	m := c.owner
	m.mu.Lock()
	defer m.unlockAndSend()
	switch deadline := time.Now().Add(period); {
	case c.phase == phaseEnded || c.releaseAsked:
	case c.phase == phaseGranted:
		m.ledger.stop(c)
	case !c.stopAsked:
		m.ledger.markLeaving(c)
		c.stopAsked, c.grace = true, &grace{deadline: deadline}
		m.ledger.record(c)
		c.resumeGrace()
	case c.inGrace() && deadline.Before(c.grace.deadline):
		c.grace.deadline = deadline
		m.ledger.record(c)
		c.awaitDeadline()
	}
	return &c.stopped
}

func (c *Container) inGrace() bool { return c.grace != nil }

// resumeGrace carries out the stop that c.grace describes, which may be an earlier attempt's. The
// caller holds the lock, and the ledger is open.
func (c *Container) resumeGrace() {
	if !c.grace.termSent {
		c.enqueue(&queuedChange{call: c.sendTerm})
	}
	c.awaitDeadline()
}

func (c *Container) awaitDeadline() {
	if c.grace.cancel != nil {
		c.grace.cancel()
	}
	ctx, cancel := context.WithCancel(context.Background())
	c.grace.cancel = cancel
	left := time.Until(c.grace.deadline)
	c.owner.loop.goroutines.Go(func() {
		if clock.Sleep(ctx, left) == nil {
			c.Stop()
		}
	})
}

func (c *Container) endGrace() {
	if c.inGrace() && c.grace.cancel != nil {
		c.grace.cancel()
	}
	c.grace = nil
}

func (c *Container) sendTerm(ctx context.Context, granted records.Container) error {
	m := c.owner
	// If the master died with the stop unrecorded, the next would take the exit for a failure.
	recorded := make(chan struct{})
	m.whenRecorded(func() { close(recorded) })
	select {
	case <-recorded:
	case <-ctx.Done():
		return ctx.Err()
	}
	// The deadline bounds this wait, by ending the container.
	var status records.ContainerStatus
	err := retry.Policy{First: 50 * time.Millisecond, Longest: 2 * time.Second, While: retry.Is(records.ErrUnavailable)}.Do(ctx, func() (err error) {
		status, err = m.nodes.Status(ctx, granted)
		return err
	})
	if err == nil && !status.Fetching {
		err = m.nodes.Signal(ctx, granted, records.SignalTerm)
	}
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, records.ErrUnavailable):
		m.log.Warn("a container may not have got its TERM", "container", granted.ID, "error", err)
	case err != nil || status.Fetching:
		c.Stop()
	default:
		m.mu.Lock()
		defer m.unlockAndSend()
		if c.inGrace() {
			c.grace.termSent = true
			m.ledger.record(c)
		}
	}
	return err
}
