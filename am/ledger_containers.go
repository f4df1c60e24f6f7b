package am

import (
	"errors"
	"fmt"
	"time"

	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/internal/logs/containerlist"
	"github.com/bobbin/bobbin/records"
)

// phase is how far a container has got, as far as the master knows.
type phase uint8

const (
	phaseGranted phase = iota
	// phaseStarting lasts until the node answers the launch.
	phaseStarting
	phaseRunning
	phaseEnded
)

func (l *ledger) knows(id records.ContainerID) bool { return l.held[id] != nil || l.ended.has(id) }

// grant gives a container to the oldest request of its group, or releases it if none is pending.
func (l *ledger) grant(granted records.Container) {
	g := l.groupsByID[granted.RequestID]
	if g != nil {
		// The resource manager lowers its count with each grant. A count that the master sent
		// before it heard of this grant may have raised it again, so the count is always sent
		// afresh.
		l.markDirty(g)
	}
	if l.knows(granted.ID) {
		return
	}
	if g == nil || g.queue.live == 0 {
		l.giveBack(granted.ID)
		return
	}
	p := g.queue.oldest()
	l.dequeue(p)
	granted.Tag = p.tag
	c := l.keep(granted)
	l.record(c)
	p.settle(c, nil)
	l.notify.Allocated(c)
}

// keep starts to hold a container. It moves the token to an unexported field, so that a program
// that logs its containers logs no secret.
func (l *ledger) keep(granted records.Container) *Container {
	c := &Container{Container: granted, owner: l.owner, token: granted.Token}
	c.Token = records.Token{}
	l.held[c.ID] = c
	return c
}

// giveBack releases a container that no future waits on.
func (l *ledger) giveBack(id records.ContainerID) {
	l.ended.add(id)
	l.unsent.releases = append(l.unsent.releases, id)
}

// adopt starts to hold the running containers of earlier attempts, and returns those that are new
// to it.
func (l *ledger) adopt(survivors []records.Container) (adopted []*Container) {
	for _, survivor := range survivors {
		l.found(survivor.ID)
		if l.ended.has(survivor.ID) || l.records.kept && l.held[survivor.ID] == nil {
			// The container's end has been reported, to this attempt or to one that then dropped its
			// record, but a restart came before the node was told to kill it.
			l.giveBack(survivor.ID)
		}
		if l.knows(survivor.ID) {
			continue
		}
		c := l.keep(survivor)
		c.markAdoptedRunning()
		adopted = append(adopted, c)
	}
	return adopted
}

// launch marks a container as starting. If it returns an error, the launch must not be sent to the
// node.
func (l *ledger) launch(c *Container, name string) error {
	switch {
	case l.closed != nil:
		return l.closed
	case c.phase == phaseEnded || c.stopAsked || c.releaseAsked:
		return fmt.Errorf("launch %s: %w", c.ID, ErrEnded)
	case c.phase != phaseGranted:
		return fmt.Errorf("launch %s: %w", c.ID, records.ErrAlreadyStarted)
	}
	c.phase, c.name, c.launchAsked = phaseStarting, name, true
	l.record(c)
	return nil
}

// launchAnswered applies a node's reply to a launch. It reports whether a stop was held back for
// that reply, and must be sent now.
func (l *ledger) launchAnswered(now time.Time, c *Container, err error) (stop bool) {
	if c.phase != phaseStarting {
		return false
	}
	if err == nil {
		l.started(now, c)
		return c.stopAsked && !c.inGrace()
	}
	c.launched.fail(fmt.Errorf("launch %s: %w", c.ID, err))
	status := records.ExitAborted
	if errors.Is(err, records.ErrInvalid) {
		status = records.ExitUnknown
	}
	l.abandon(now, c, status, "could not be launched: "+err.Error())
	return false
}

func (l *ledger) started(now time.Time, c *Container) {
	c.phase = phaseRunning
	c.launched.settle(struct{}{}, nil)
	l.notify.Started(c)
	l.advanceUpdates(c)
	c.startedAt = now
	l.unlisted = append(l.unlisted, containerlist.Entry{Name: c.name, Container: c.Container, Started: now})
}

// stop marks a container as stopping, and reports whether to send the stop to its node now. While
// the launch is unanswered the stop is held back, since it could otherwise reach the node first.
func (l *ledger) stop(c *Container) (send bool) {
	if c.phase == phaseEnded || c.stopAsked && !c.inGrace() {
		return false
	}
	c.endGrace()
	l.markLeaving(c)
	c.stopAsked = true
	l.record(c)
	if c.phase == phaseGranted {
		l.release(c)
	}
	return c.phase == phaseRunning
}

func (l *ledger) stopAnswered(c *Container, err error) {
	switch {
	case c.phase == phaseEnded:
	case err != nil:
		l.release(c)
	case c.stopped.settle(struct{}{}, nil):
		l.notify.Stopped(c)
	}
}

// release reports whether this call was the one that released the container.
func (l *ledger) release(c *Container) bool {
	if c.phase == phaseEnded || c.releaseAsked {
		return false
	}
	l.markLeaving(c)
	c.releaseAsked = true
	l.record(c)
	l.unsent.releases = append(l.unsent.releases, c.ID)
	return true
}

// releaseStopping releases every container that was asked to stop. A master that is ending cannot
// wait to learn whether its stops arrived, so it has the resource manager end those containers.
// One in its grace is spared if the next attempt will know of its deadline.
func (l *ledger) releaseStopping() {
	for _, c := range l.sortedContainers() {
		if c.stopAsked && (!c.inGrace() || !l.records.kept) {
			l.release(c)
		}
	}
}

func (l *ledger) markLeaving(c *Container) {
	if !c.stopAsked && !c.releaseAsked {
		l.leaving++
	}
}

// abandon ends and releases a container without waiting for the resource manager to report its end,
// for cases in which that report may never come.
func (l *ledger) abandon(now time.Time, c *Container, status records.ExitStatus, diagnostics string) {
	if c.phase != phaseGranted {
		l.unconfirmed[c.ID] = struct{}{}
	}
	l.end(now, c, status, diagnostics)
	l.giveBack(c.ID)
}

// complete applies a report that a container has ended. A repeated report changes nothing.
func (l *ledger) complete(now time.Time, status records.ContainerStatus) {
	delete(l.unconfirmed, status.ID)
	if c := l.held[status.ID]; c != nil {
		if c.phase == phaseStarting && hasRun(status.ExitStatus) {
			// A short process can end before its node's reply reaches us.
			l.started(now, c)
		}
		l.end(now, c, status.ExitStatus, status.Diagnostics)
		return
	}
	// A container of an earlier attempt can end while no master is running. Only its id is known.
	// Where records are kept, one with no record has been reported, or never went to a request.
	if !l.ended.has(status.ID) && status.ID.Attempt != l.attempt && !l.records.kept {
		exit := exitOf(records.Container{ID: status.ID}, status.ExitStatus, status.Diagnostics, false)
		l.notify.Completed(&exit)
		l.unlisted = append(l.unlisted, containerlist.Entry{
			Container: exit.Container, Finished: now, ExitStatus: new(status.ExitStatus), Diagnostics: status.Diagnostics,
		})
	}
	l.ended.add(status.ID)
}

// hasRun reports whether an exit status proves that the container's process was started.
func hasRun(status records.ExitStatus) bool {
	return status >= 0 || status == records.ExitVirtualMemory || status == records.ExitPhysicalMemory
}

func exitOf(container records.Container, status records.ExitStatus, diagnostics string, asked bool) callbacks.Exit {
	return callbacks.Exit{Container: container, Status: status, Diagnostics: diagnostics, Fault: callbacks.Classify(status, asked), Asked: asked}
}

func (l *ledger) end(now time.Time, c *Container, status records.ExitStatus, diagnostics string) {
	asked := c.stopAsked || c.releaseAsked
	if asked {
		l.leaving--
	}
	exit := exitOf(c.Container, status, diagnostics, asked)
	exit.Name = c.name
	l.recordExit(now, c, exit)
	if c.phase == phaseStarting {
		c.launched.fail(errors.Join(fmt.Errorf("launch %s: %w", c.ID, ErrEnded), exit.Err()))
	}
	if c.isListed() {
		l.unlisted = append(l.unlisted, c.endEntry(now, status, diagnostics))
	}
	c.phase = phaseEnded
	l.endChanges(c, ErrEnded, status >= 0)
	l.failUpdates(c, ErrEnded)
	delete(l.held, c.ID)
	l.ended.add(c.ID)
	if c.stopped.settle(struct{}{}, nil) && c.stopAsked {
		l.notify.Stopped(c)
	}
	c.exit.settleShared(&exit, nil)
	l.notify.Completed(&exit)
}

// isListed reports whether this attempt or an earlier one has put the container in its list.
func (c *Container) isListed() bool { return c.launchAsked }

func (c *Container) endEntry(now time.Time, status records.ExitStatus, diagnostics string) containerlist.Entry {
	return containerlist.Entry{
		Name: c.name, Container: c.Container, Started: c.startedAt, Finished: now, ExitStatus: &status, Diagnostics: diagnostics,
	}
}
