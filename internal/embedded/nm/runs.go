package nm

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/embedded/nm/supervisor"
	"github.com/bobbin/bobbin/records"
)

// The exit codes of a process that KILL or TERM has ended. YARN neither retries nor rolls back these.
const exitKilled, exitTerminated records.ExitStatus = 137, 143

// A container is one that has been started and has not ended. Node.mu guards it.
type container struct {
	// request has the launch of the present run, or of the next.
	request StartRequest
	// memoryMiB is the limit on its processes' memory, which Resize changes while they run.
	memoryMiB atomic.Int64
	// place is nil without a Machine.
	place *place
	// run is nil during the pause before a retry, which pause ends.
	run   *run
	pause *time.Timer
	// retries holds the times of those that count towards the launch's limit.
	retries []time.Time
	// ending is the outcome that it will have when its run is over, if it was stopped.
	ending *outcome

	// earlier is the launch to roll back to, while an upgrade is uncommitted.
	earlier *records.Launch
	// notUpgraded says why the last upgrade did not hold.
	notUpgraded string
	// replacement is the restart, upgrade or rollback that is under way.
	replacement *replacement
	changes     []*change

	// These serve tests. With a player, a run starts only when that has returned from the last.
	hasPlayer, failFetches bool
	signals                []records.Signal

	// progress is closed, if anyone waits on it, when any of the above changes.
	progress chan struct{}
}

// A run is one start of a container's command.
type run struct {
	ctx  context.Context
	stop context.CancelCauseFunc
	// started is false while its files are being placed.
	started bool
	// process is nil without a Machine.
	process *supervisor.Process
	// played gets the signals of a run that Play stands in for.
	played  chan records.Signal
	hadTerm bool
}

func (c *container) id() records.ContainerID { return c.request.Container.ID }

func (c *container) runs() bool { return c.run != nil && c.run.started }

func (c *container) announce() {
	if c.progress != nil {
		close(c.progress)
		c.progress = nil
	}
}

// await waits until ready reports true, and reports false if ctx ends first. The caller holds mu,
// which is released meanwhile.
func (n *Node) await(ctx context.Context, c *container, ready func() bool) bool {
	for !ready() {
		if ctx.Err() != nil {
			return false
		}
		if c.progress == nil {
			c.progress = make(chan struct{})
		}
		progress := c.progress
		n.unlock()
		select {
		case <-progress:
		case <-ctx.Done():
		}
		n.mu.Lock()
	}
	return true
}

// begin starts a run. Like the methods below, it is called with mu held.
func (n *Node) begin(c *container) {
	r := &run{}
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	c.run = r
	if c.place == nil {
		r.played = make(chan records.Signal, playedSignals)
		if !c.hasPlayer {
			c.started(nil)
		}
		c.announce()
		return
	}
	request := c.request
	n.processes.Go(func() {
		result := c.place.run(r.ctx, r.stop, n.config, request, &c.memoryMiB, func(process *supervisor.Process) {
			n.mu.Lock()
			defer n.unlock()
			c.started(process)
		})
		n.mu.Lock()
		defer n.unlock()
		n.runEnded(c, result)
	})
}

func (c *container) started(process *supervisor.Process) {
	c.run.started, c.run.process = true, process
	if c.replacement != nil && c.replacement.begun {
		c.endReplacement(nil)
	}
	c.announce()
}

// interrupt ends the present run, whose outcome is then the given one. It does not wait for processes.
func (n *Node) interrupt(c *container, result outcome) {
	if c.run != nil && c.place != nil {
		c.run.stop(&stopCause{result})
	} else {
		n.runEnded(c, result)
	}
}

// runEnded decides, by YARN's rules, whether a container ends with its run or has another.
func (n *Node) runEnded(c *container, result outcome) {
	hadTerm := c.run != nil && c.run.hadTerm
	if c.run != nil {
		c.run.stop(nil)
		c.run = nil
	}
	defer c.announce()
	switch {
	case c.ending != nil:
		n.complete(c, *c.ending)
	case result.replaced:
		c.replacement.begun = true
		n.beginAnew(c, c.replacement.launch)
	case c.replacement != nil || !c.recovers(result.exit):
		n.complete(c, result)
	case hadTerm:
		n.complete(c, outcome{exit: exitTerminated, diagnostics: fmt.Sprintf("%s after TERM, so it was not run again", result.exit)})
	case c.mayRetry(result.exit):
		n.retryLater(c)
	default:
		c.notUpgraded = fmt.Sprintf("its command ended with %s, so the node rolled it back", result.exit)
		earlier := *c.earlier
		c.earlier = nil
		n.beginAnew(c, earlier)
	}
}

func (n *Node) beginAnew(c *container, launch records.Launch) {
	c.request.Launch, c.retries = launch, nil
	n.begin(c)
}

// recovers reports whether a retry or a rollback would follow such an exit.
func (c *container) recovers(exit records.ExitStatus) bool {
	return exit > 0 && exit != exitKilled && exit != exitTerminated && (c.earlier != nil || c.mayRetry(exit))
}

func (c *container) mayRetry(exit records.ExitStatus) bool {
	retry := c.request.Launch.Retry
	if window := time.Duration(retry.WindowSeconds) * time.Second; window > 0 {
		c.retries = slices.DeleteFunc(c.retries, func(at time.Time) bool { return time.Since(at) > window })
	}
	return (len(retry.ExitCodes) == 0 || slices.Contains(retry.ExitCodes, exit)) && (retry.Max == records.RetryForever || len(c.retries) < retry.Max)
}

func (n *Node) retryLater(c *container) {
	retry := c.request.Launch.Retry
	if retry.Max != records.RetryForever {
		c.retries = append(c.retries, time.Now())
	}
	c.pause = time.AfterFunc(time.Duration(max(retry.DelaySeconds, 1))*time.Second, func() {
		n.mu.Lock()
		defer n.unlock()
		if n.isLive(c) {
			n.begin(c)
		}
	})
}

func (n *Node) isLive(c *container) bool { return n.live[c.id()] == c }

// complete ends a container that has no run.
func (n *Node) complete(c *container, result outcome) {
	if c.pause != nil {
		c.pause.Stop()
	}
	if c.replacement != nil {
		c.endReplacement(n.notRunning(c.id()))
	}
	result.changes = c.changes
	n.record(c.id(), result)
	status := result.status(c.id())
	if c.place == nil {
		n.unreported = append(n.unreported, status)
		return
	}
	n.processes.Go(func() {
		// The exit is reported first, because clearing the folders can take a long time.
		n.config.OnExit(status)
		c.place.leave()
	})
}

// unlock releases mu, and then reports the exits of containers that have no Machine.
func (n *Node) unlock() {
	exits := n.unreported
	n.unreported = nil
	n.mu.Unlock()
	for _, status := range exits {
		n.config.OnExit(status)
	}
}
