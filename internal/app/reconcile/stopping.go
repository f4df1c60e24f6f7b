package reconcile

import (
	"slices"
	"time"
)

// followerWait is how long after it has registered a later attempt waits before it stops an instance
// that has left the endpoints. Those who follow the endpoints must first find that attempt.
const followerWait = 5 * time.Second

// stopStage is how far a container's graceful stop has got.
type stopStage uint8

const (
	notDraining stopStage = iota
	draining              // It has left the endpoints, and its clients have time to notice.
	exitOrdered           // Its agent has been told to stop the command.
)

// release gives a container back, unless it is on its way out already.
func (r *Reconciler) release(c *container) {
	if !c.stopping {
		c.stopping = true
		if !c.missing {
			r.giveBack(c.id)
		}
	}
}

// stop ends a container through its agent if it has a stop of its own, and otherwise through its node,
// which is quicker than a release.
func (r *Reconciler) stop(c *container) {
	switch {
	case c.stopping:
	case c.stopsGracefully():
		c.stopping, c.stage = true, draining
		r.unsaved.instance(c.instance)
		r.markForReview(c.instance.group)
		if c.instance.state == running { // It was never among the endpoints.
			r.orderExit(c)
		} else {
			r.drain(c)
		}
	case c.missing || c.started.IsZero():
		r.release(c)
	default:
		c.stopping = true
		r.effects.Stops = append(r.effects.Stops, c.id)
	}
}

func (c *container) stopsGracefully() bool { return c.spec.Stop != nil && c.instance.state >= running }

// replace stops an instance's container. The next waits for the exit, since it may need the same port or files.
func (r *Reconciler) replace(in *instance) {
	r.stop(in.container)
	r.move(in, replacing)
	r.unsaved.instance(in)
}

// condemn stops a container as a failure.
func (r *Reconciler) condemn(c *container, fault string, now time.Time) {
	in := c.instance
	c.fault = fault
	r.stop(c)
	if in.state == ready {
		r.move(in, unready)
	}
	r.unsaved.instance(in)
	if in.group.restartsTogether() {
		r.blameMember(c, 0, fault, now, now)
	}
}

// drain orders a container's exit once its stop's delay has passed. That counts from when the journal
// has this step, because only then can a client see that the instance has left the endpoints.
func (r *Reconciler) drain(c *container) {
	delay := c.spec.Stop.Delay.Duration
	if delay == 0 {
		r.orderExit(c)
		return
	}
	r.afterWrite(func(now time.Time) {
		r.atEvenIfEnding(slices.MaxFunc([]time.Time{now.Add(delay), r.followersBack}, time.Time.Compare), func(time.Time) { r.orderExit(c) })
	})
}

func (r *Reconciler) orderExit(c *container) {
	c.stage = exitOrdered
	r.notifyAgent(c)
	r.afterWrite(func(now time.Time) {
		r.atEvenIfEnding(now.Add(c.stopLimit()), func(now time.Time) { r.force(c, now) })
	})
}

// stopLimit is how long an agent may take to stop its command. The script and the signal each get the grace.
func (c *container) stopLimit() time.Duration {
	if c.spec.Stop.Script == "" {
		return c.spec.Stop.Grace.Duration + nodeDelay
	}
	return 2*c.spec.Stop.Grace.Duration + nodeDelay
}

// force has a container's node end it, and takes it from the node if that does not work either.
func (r *Reconciler) force(c *container, now time.Time) {
	if r.containers[c.id] != c {
		return
	}
	c.stopping = true
	r.effects.Stops = append(r.effects.Stops, c.id)
	r.atEvenIfEnding(now.Add(nodeDelay), func(time.Time) {
		if r.containers[c.id] == c {
			r.giveBack(c.id)
		}
	})
}

// Finished reports whether the application has an outcome, and the last Reconcile found nothing left
// that must stop before the cluster ends the rest.
func (r *Reconciler) Finished() bool { return r.finished }

// stopInOrder stops, at the application's end, each service that no running service depends on. It
// leaves to the cluster those that have no stop of their own, and that nothing has to outlive.
func (r *Reconciler) stopInOrder(now time.Time) {
	isNeeded := anyRuns(func(g *group) []*group { return g.dependents })
	isOutlived := anyRuns(r.dependencies)
	r.finished = true
	for _, g := range r.services {
		var awaited []*container
		for _, c := range g.containers {
			if c.wasLaunched() && (c.spec.Stop != nil || isOutlived(g)) {
				awaited = append(awaited, c)
			}
		}
		if r.finished = r.finished && len(awaited) == 0; len(awaited) == 0 || isNeeded(g) {
			continue
		}
		slices.SortFunc(awaited, compareIDs)
		for _, c := range awaited {
			if c.stopping {
				continue
			}
			if c.stopsGracefully() || c.missing {
				r.stop(c)
			} else {
				r.force(c, now)
			}
			if c.instance.state == ready {
				r.move(c.instance, unready)
			}
		}
	}
}

func (c *container) wasLaunched() bool {
	return !c.started.IsZero() || c.unanswered || c.instance.container == c && c.instance.state == starting
}

// anyRuns returns a function that reports whether a container runs in any of the services that next
// leads to from a given one, in one step or many.
func anyRuns(next func(*group) []*group) func(*group) bool {
	known := map[*group]bool{}
	var beyond func(*group) bool
	beyond = func(g *group) bool {
		if _, visited := known[g]; !visited {
			known[g] = false
			known[g] = slices.ContainsFunc(next(g), func(other *group) bool { return other.hasLaunched() || beyond(other) })
		}
		return known[g]
	}
	return beyond
}

func (g *group) hasLaunched() bool {
	for _, c := range g.containers {
		if c.wasLaunched() {
			return true
		}
	}
	return false
}
