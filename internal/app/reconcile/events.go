package reconcile

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/records"
)

// Exit is how a container ended.
type Exit struct {
	Status      records.ExitStatus
	Diagnostics string
	// ClusterFault means that the application is not to blame.
	ClusterFault bool
}

// Granted gives a container to the instance that has waited longest under its
// tag, or back to the cluster if none has a use for it.
func (r *Reconciler) Granted(granted records.Container, now time.Time) {
	if granted.ID.Compare(r.summary.Newest) > 0 {
		r.summary.Newest = granted.ID
	}
	a := r.asks[granted.Tag]
	if a == nil {
		r.giveBack(granted.ID)
		return
	}
	in, g := front(&a.queue), a.group
	if g.hosts[granted.Node.Host()] > 0 {
		// The group has anti-affinity and is on this host already, so the grant answers an earlier
		// list of hosts. The instance asks again with the present list.
		r.giveBack(granted.ID)
		r.withdraw(in)
		return
	}
	r.move(in, held)
	if a.queue.Len() == 0 {
		r.closeAsk(a)
	}
	in.order = r.nextOrder()
	r.attach(in, &container{
		id: granted.ID, node: granted.Node, nodeAddress: granted.NodeAddress, resource: granted.Resource,
		spec: g.spec, revision: g.Revision, granted: now,
	})
	if g.request != nil {
		g.request.granted = append(g.request.granted, granted.ID)
		in.grant = granted.ID
	}
	r.unsaved.instance(in)
	r.events.addFor(in.container, api.EventGranted)
}

// holder returns the instance that has the container and means to keep it.
func (r *Reconciler) holder(id records.ContainerID) *instance {
	if c := r.containers[id]; c != nil && !c.stopping {
		return c.instance
	}
	return nil
}

// Started takes a node's word that it has accepted a launch. It may still have files to fetch.
func (r *Reconciler) Started(id records.ContainerID, now time.Time) {
	in := r.holder(id)
	if in == nil || in.state != starting || !in.group.mindsFetching() {
		r.Running(id, now)
		return
	}
	in.container.started = now
	r.effects.Probes = append(r.effects.Probes, id)
}

// mindsFetching reports whether the time between a launch and its command's start matters. Without
// files of its own a container fetches only our program, which nodes keep.
func (g *group) mindsFetching() bool {
	return len(g.spec.Files) > 0 || g.spec.Ready != nil && g.spec.Ready.Timeout.Duration > 0
}

// Running takes a node's word that a container's command runs.
func (r *Reconciler) Running(id records.ContainerID, now time.Time) {
	if c := r.containers[id]; c != nil {
		r.answered(c)
	}
	in := r.holder(id)
	if in == nil {
		return
	}
	in.container.started = cmp.Or(in.container.started, now)
	r.unsaved.instance(in)
	if in.state == starting { // Ready can overtake the node's reply.
		r.awaitReady(in, now)
		r.events.addFor(in.container, api.EventStarted)
	}
}

// Exited takes the end of a container, and decides what becomes of its instance.
func (r *Reconciler) Exited(id records.ContainerID, exit Exit, now time.Time) {
	c := r.containers[id]
	if c == nil {
		r.leftEarlierAttempt(id, exit, now)
		return
	}
	in, g, host := c.instance, c.instance.group, c.node.Host()
	view := r.forget(c, exit, now)
	// If a worker's container fails by itself, the task that it was running pays with a retry, and
	// the service does not. After any other end the task runs again at no cost.
	excused := false
	if g.tasks != nil {
		taskExit := 0
		if view.State == api.ContainerFailed && c.fault == "" {
			taskExit = *view.ExitStatus
		}
		excused = g.tasks.ContainerEnded(id.String(), taskExit, now)
		r.markForReview(g)
	}
	gangDecides := g.restartsTogether() && !r.ending() && r.memberEnded(c, view, now)
	if in.container != c {
		r.hasLeft(id)
		return
	}
	launching := in.state == starting && !c.missing && c.started.IsZero()
	mayHaveRun := !c.started.IsZero() || in.state == starting && c.missing
	in.container = nil
	r.unsaved.instance(in)
	if !c.started.IsZero() {
		in.lastHost, in.relaxed = host, c.unfit
		if now.Sub(c.started) >= stableAfter {
			in.quickFailures = 0
		}
	}
	always := g.spec.Restart == spec.RestartAlways && !r.ending()
	switch {
	case gangDecides:
		r.move(in, waiting)
	case r.isOnTrial(c) && !r.ending() && (view.State == api.ContainerFailed && !excused || view.State == api.ContainerSucceeded && always):
		r.backOff(in, view, g.spec.RestartDelay.Duration, now)
		r.failTrial(describeToOwner(view), now)
	case view.State == api.ContainerSucceeded && always:
		r.backOff(in, view, g.spec.RestartDelay.Duration, now)
	case view.State == api.ContainerSucceeded && g.isElastic():
		r.move(in, removed)
	case view.State == api.ContainerSucceeded && !g.hasWaitingTasks():
		r.finish(in, succeeded)
	case r.ending() && g.request == nil && view.State == api.ContainerStopped:
		r.move(in, dismissed)
	case g.request != nil || r.ending():
		r.finish(in, failed)
	case c.survivor && g.spec.InstanceRules().ExcusesSurvivors():
		r.move(in, waiting)
	case view.State == api.ContainerFailed && !excused:
		r.countHostFailure(g, host, now)
		if r.useRestart(g, now) {
			r.backOff(in, view, g.spec.RestartDelay.Duration, now)
		} else {
			r.giveUpOn(in, view, g.restartsSpent())
		}
	case view.State == api.ContainerLost && g.spec.Restart == spec.RestartNever && mayHaveRun && !g.restartsTogether():
		r.giveUpOn(in, view, neverAgain)
	case view.State == api.ContainerLost && (exit.Status == records.ExitDisksFailed || exit.Status == records.ExitAborted && launching):
		// The node is up but cannot run containers, and may be offered again at once. Without a
		// pause, the master would ask and fail in a tight loop.
		r.countHostFailure(g, host, now)
		r.backOff(in, view, unfitNodePause, now)
	default:
		r.move(in, waiting)
	}
	if phase := phaseAfter(view); mayHaveRun || in.state > ready || view.State == api.ContainerFailed || phase == Succeeded {
		if r.noteDeparture(in, phase, view); in.state <= ready {
			r.renumber(in, g.spec.InstanceRules().NextIndex(in.index, g.indexes))
		}
	}
}

// forget moves an ended container to the history, and decides how it ended. What the master ordered
// counts before the exit code, since a process that is told to stop may exit with any code.
func (r *Reconciler) forget(c *container, exit Exit, now time.Time) api.Container {
	view := c.view()
	if c.isOrphan() && exit.Status == records.ExitAborted {
		exit = orphaned
	}
	view.Ended, view.ExitStatus, view.Ready, view.Preempting = now, new(int(exit.Status)), false, false
	view.Diagnostics = cmp.Or(c.fault, exit.summary()+suspectArchives(exit, c.spec.Files))
	switch {
	case c.fault != "":
		view.State = api.ContainerFailed
	case c.stopping && c.agent.Succeeded:
		view.State = api.ContainerSucceeded
	case c.stage != notDraining && c.notice != noNotice:
		view.State, view.Diagnostics = api.ContainerLost, "was stopped on a notice of preemption, and "+view.Diagnostics
	case c.unfit:
		view.State, view.Diagnostics = api.ContainerLost, unfitWorker+view.Diagnostics
	case c.stopping && !c.isOrphan():
		view.State = api.ContainerStopped
	case exit.Status == records.ExitSuccess:
		view.State = api.ContainerSucceeded
	case exit.ClusterFault:
		view.State = api.ContainerLost
	default:
		view.State = api.ContainerFailed
	}
	if r.noteExit(c.id, view); c.unfit {
		r.failures.add(view)
	}
	delete(r.containers, c.id)
	delete(r.named, c.name)
	r.answered(c)
	g, host := c.instance.group, c.node.Host()
	delete(g.containers, c.id)
	if g.countRevision(c.revision, -1); c.revision != g.Revision && g.revisions[c.revision] == 0 {
		r.revisionsChanged = true
	}
	if g.hosts != nil {
		if g.hosts[host]--; g.hosts[host] == 0 {
			delete(g.hosts, host)
		}
	}
	r.notifyAgent(c)
	r.markForReview(g)
	return view
}

func (r *Reconciler) finish(in *instance, as state) {
	r.move(in, as)
	if in.group.request == nil {
		r.summary.Done = true
	}
}

// useRestart takes one of a service's restarts, and reports whether it had one left.
func (r *Reconciler) useRestart(g *group, now time.Time) bool {
	used, window := g.restarts, g.spec.FailureWindow.Duration
	if window > 0 {
		g.failedAt = within(g.failedAt, window, now)
		used = len(g.failedAt)
	}
	if limit := g.spec.MaxRestarts; limit >= 0 && used >= limit {
		return false
	}
	g.restarts++
	if window > 0 && g.spec.MaxRestarts >= 0 {
		g.failedAt = append(g.failedAt, now)
	}
	r.unsaved.group(g)
	return true
}

// giveUpOn fails an instance for good, and the application with it unless its service allows failures.
func (r *Reconciler) giveUpOn(in *instance, view api.Container, why string) {
	if r.finish(in, failed); !in.group.spec.AllowFailures {
		r.fail(in.group.failureOf(view), "Service %s failed: %s%s", in.group.key, describe(view), why)
	}
}

// backOff delays an instance's next container, for twice as long as the last time.
func (r *Reconciler) backOff(in *instance, view api.Container, first time.Duration, now time.Time) {
	in.group.lastFailure = describe(view)
	r.delayRequest(in, now, now.Add(backOffTime(first, in.quickFailures)))
	in.quickFailures++
}

func backOffTime(first time.Duration, earlierFailures int) time.Duration {
	doubled := min(first, longestBackoff) << min(earlierFailures, 20)
	return max(first, min(doubled, longestBackoff))
}

// summary says how a container ended, in words that anyone may read. YARN puts
// the end of stderr in the diagnostics of a process that exits, and command
// lines after the first line of a memory kill, so those are left out.
func (e Exit) summary() string {
	text := "ended with " + e.Status.String()
	if line, _, _ := strings.Cut(strings.TrimSpace(e.Diagnostics), "\n"); e.Status < 0 && line != "" {
		return fmt.Sprintf("%s: %.500s", text, line)
	}
	return text
}

// describe is for the application's diagnostics and the reasons for a wait, which anyone may read. So it
// leaves out what a check has printed.
func describe(view api.Container) string {
	view.Diagnostics, _, _ = strings.Cut(view.Diagnostics, api.BeforeCheckOutput)
	return describeToOwner(view)
}

func describeToOwner(view api.Container) string {
	return fmt.Sprintf("%s (%s on %s) %s", view.Name, view.ID, view.Node, view.Diagnostics)
}

// neverAgain follows the description of a container that the cluster has taken.
const neverAgain = `; with "restart: never" it does not run again`

func (g *group) restartsSpent() string {
	limit, window := g.spec.MaxRestarts, g.spec.FailureWindow.Duration
	switch {
	case limit == 0:
		return ""
	case window > 0:
		return fmt.Sprintf("; max_restarts (%d within %s) is used up", limit, window)
	}
	return fmt.Sprintf("; max_restarts (%d) is used up", limit)
}
