package reconcile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// Status sums up the application, in time that depends only on the number of
// services. The caller adds the id, attempt and revision.
func (r *Reconciler) Status() api.Status {
	status := api.Status{
		Name:             r.spec.Name,
		Started:          r.summary.Started,
		Progress:         r.Progress(),
		SpecRevision:     r.summary.SpecRevision,
		Outcome:          r.summary.Outcome,
		Services:         make([]api.ServiceStatus, len(r.services)),
		Requests:         r.requestCounts.view(),
		Failures:         r.failures.list(),
		EndedGenerations: r.endedGenerations.list(),
		MayLackEnded:     r.events.firstKept() > 1,
		Results:          r.spec.Results,
		Blacklisted:      slices.AppendSeq([]string{}, maps.Keys(r.nodes.blacklisted)),
	}
	slices.Sort(status.Blacklisted)
	if len(r.rollouts) > 0 {
		status.Rollout = new(r.latestRollout())
	}
	for i, g := range r.services {
		status.Services[i] = g.view()
	}
	return status
}

// ServiceStatus sums up one service.
func (r *Reconciler) ServiceStatus(name string) (api.ServiceStatus, error) {
	g, err := r.findService(name)
	if err != nil {
		return api.ServiceStatus{}, err
	}
	return g.view(), nil
}

// SetProgress takes the application's own word for its progress, which holds from then on.
func (r *Reconciler) SetProgress(fraction float64) error {
	if !(0 <= fraction && fraction <= 1) { // NaN fails this too.
		return records.Refusal(records.ErrInvalid, "progress must be from 0 to 1, not %g", fraction)
	}
	r.summary.Progress = &fraction
	return nil
}

// Progress is what was last set, or else the share of the services' instances, or tasks, that have finished.
func (r *Reconciler) Progress() float64 {
	if r.summary.Progress != nil {
		return *r.summary.Progress
	}
	done, total := 0, 0
	for _, g := range r.services {
		if g.tasks != nil {
			tasks := g.tasks.Progress()
			done, total = done+tasks.Succeeded+tasks.Failed, total+tasks.Total
		} else {
			done, total = done+g.counts.sum(succeeded, failed), total+len(g.instances)
		}
	}
	return float64(done) / float64(max(total, 1))
}

func (g *group) view() api.ServiceStatus {
	view := api.ServiceStatus{
		Name: g.key, State: g.state(), Instances: len(g.instances), Resources: g.resource(),
		Priority: g.spec.Priority, Counts: g.counts.view(), Restarts: g.restarts, SpecRevision: g.Revision, Outdated: g.outdated(),
		After: g.spec.After, HasReadyCheck: g.spec.Ready != nil, HasLiveCheck: g.spec.Live != nil, SavesResults: g.spec.Results != nil,
	}
	if g.restartsTogether() {
		view.Generation = new(g.generation.Number)
	}
	if g.tasks != nil {
		view.Tasks = new(g.tasks.Progress())
	}
	return view
}

func (g *group) state() api.ServiceState {
	active := g.counts.active()
	switch hasFailed := g.counts[failed] > 0 || g.hasFailedTasks() && !g.owesTasks(); {
	case hasFailed && (active == 0 || !g.spec.AllowFailures):
		return api.ServiceFailed
	case active == 0 && (g.owesTasks() || g.tasks == nil && len(g.instances) == 0):
		return api.ServiceIdle
	case active == 0:
		return api.ServiceFinished
	case !g.dependenciesMet:
		return api.ServiceWaiting
	case g.counts[ready] < active:
		return api.ServiceStarting
	}
	return api.ServiceRunning
}

func (c *counts) view() api.Counts {
	return api.Counts{
		Waiting: c[backingOff] + c[waiting] + c[replacing], Pending: c[pending], Held: c[held],
		Starting: c[assigned] + c[starting], Running: c.sum(running, ready), Ready: c[ready],
		Succeeded: c[succeeded], Failed: c[failed],
	}
}

// Containers lists the containers of a service, or all if it is empty: with
// ended, first the latest that have ended; then the present ones by id.
func (r *Reconciler) Containers(service string, ended bool) ([]api.Container, error) {
	if service != "" {
		if _, err := r.findService(service); err != nil {
			return nil, err
		}
	}
	views := make([]api.Container, 0, len(r.containers))
	if ended {
		views = append(views, r.history...)
	}
	for _, c := range r.sortedContainers() {
		views = append(views, c.view())
	}
	return slices.DeleteFunc(views, func(view api.Container) bool { return service != "" && view.Service != service }), nil
}

func (c *container) view() api.Container {
	in := c.instance
	view := api.Container{
		ID: c.id.String(), Name: cmp.Or(c.name, in.name()), Service: in.group.service(), Request: in.group.requestID(), Index: in.index,
		SpecRevision: c.revision, Node: string(c.node), NodeAddress: c.nodeAddress, Resources: c.resource, Preempting: c.notice != noNotice,
		Granted: c.granted, Started: c.started,
	}
	switch {
	case c.stopping:
		view.State = api.ContainerStopping
	case in.state == held:
		view.State = api.ContainerHeld
	case in.state < running:
		view.State = api.ContainerStarting
	default:
		view.State, view.Ready = api.ContainerRunning, in.state == ready
	}
	return view
}

// MayRun reports whether one of the application's containers may still have processes, and whether
// its service has control of the application.
func (r *Reconciler) MayRun(id records.ContainerID, now time.Time) (running, control bool) {
	if c := r.containers[id]; c != nil {
		return true, c.spec.Control
	}
	// The resource manager reports a container that it takes back before its node has heard. A
	// process that tidies the store when it gets TERM must still be let in.
	name := id.String()
	for _, ended := range slices.Backward(r.history) {
		if now.Sub(ended.Ended) > nodeDelay {
			break
		}
		if ended.ID == name {
			return *ended.ExitStatus == int(records.ExitAborted) || *ended.ExitStatus == int(records.ExitPreempted), false
		}
	}
	return false, false
}

// Asking reports whether any request is pending at the resource manager.
func (r *Reconciler) Asking() bool { return len(r.asks) > 0 }

// Why says what holds up each set of instances that is not ready. For those
// that the cluster holds up, it passes on the cluster's explanation.
func (r *Reconciler) Why(explanation records.Explanation, now time.Time) []api.Wait {
	waits := []api.Wait{}
	if r.ending() {
		return waits
	}
	byGroup := map[string][]records.WaitingRequests{}
	for _, wait := range explanation.Requests {
		byGroup[groupOf(wait.Tag)] = append(byGroup[groupOf(wait.Tag)], wait)
	}
	for _, g := range slices.Concat(r.services, r.requests()) {
		waits = append(waits, r.waitsOf(g, records.Explanation{Reasons: explanation.Reasons, Requests: byGroup[g.key]}, now)...)
	}
	return waits
}

// waitsOf returns one wait for each state and ask in which the group has instances.
func (r *Reconciler) waitsOf(g *group, explanation records.Explanation, now time.Time) []api.Wait {
	type cause struct {
		state state
		ask   *ask
	}
	var waits []api.Wait
	places := map[cause]int{}
	for _, in := range slices.Backward(g.newestFirst(backingOff, unready)) {
		key := cause{in.state, in.ask}
		if _, seen := places[key]; !seen {
			reason := r.reason(in, explanation, now)
			if reason == "" {
				continue
			}
			places[key] = len(waits)
			waits = append(waits, api.Wait{
				Service: g.service(), Request: g.requestID(), Priority: g.spec.Priority, Resources: g.resource(),
				Since: in.waitingSince(r.summary.Started), Reason: reason,
			})
		}
		waits[places[key]].Count++
	}
	willGrow := g.isElastic() && g.wanted > len(g.instances)
	if g.counts.active() == 0 && g.owesTasks() && g.hasWaitingTasks() && !willGrow {
		waits = append(waits, api.Wait{
			Service: g.service(), Priority: g.spec.Priority, Resources: g.resource(), Since: r.summary.Started,
			Reason: "Tasks are left, but it has no worker; scale it up to run them.",
		})
	}
	return waits
}

func (in *instance) waitingSince(start time.Time) time.Time {
	if c := in.container; c != nil {
		return cmp.Or(c.started, c.granted)
	}
	return cmp.Or(in.since, in.backOffStart, start)
}

func (r *Reconciler) reason(in *instance, explanation records.Explanation, now time.Time) string {
	g := in.group
	switch {
	case !g.dependenciesMet:
		return r.describeDependencies(g)
	case g.generation.isEnding():
		return fmt.Sprintf("The gang restarts once all its members have stopped: %s.", g.generation.Causes.likeliest().Reason)
	case now.Before(g.generation.notBefore):
		return fmt.Sprintf("The gang is backing off for %s more: %s.", until(g.generation.notBefore, now), g.lastFailure)
	case in.state == backingOff && g.gang.rounds > 0:
		return fmt.Sprintf("The cluster granted only part of the gang of %d, so that was given back; asking again in %s.",
			g.counts.active(), until(in.backOffEnd, now))
	case in.state == backingOff:
		return fmt.Sprintf("Backing off for %s more: %s.", until(in.backOffEnd, now), g.lastFailure)
	case in.state == waiting && g.counts[pending] > 0:
		return "With anti_affinity, instances are placed one at a time."
	case in.state == waiting:
		return fmt.Sprintf("With anti_affinity each instance needs a host of its own, and none is left: %d can run this service.",
			countHosts(r.nodes.open(g)))
	case in.state == pending:
		return in.ask.reason(explanation)
	case in.state == held && g.isGang():
		return fmt.Sprintf("Held until the other %d of the gang are granted.", g.counts.unplaced())
	case in.state == replacing:
		return "The previous container has yet to stop."
	case in.state == starting && !in.container.started.IsZero():
		return "Its node is fetching its files."
	case in.state >= running && in.container.stopping:
		return "Its container is stopping."
	case in.state == running && !in.container.isCleared():
		return "Its command starts once all the gang's members have containers and know each other."
	case in.state >= running && in.container.agent.Passed:
		return "It is listed once its node has had time to report it to the resource manager."
	case in.state == running:
		return "Running, but the ready check has not passed."
	case in.state == unready && in.container.agent.Succeeded:
		return "Its command has finished, and it waits for the rest of the gang."
	case in.state == unready:
		return "It was ready, but its check now fails; its stderr says why."
	}
	return ""
}

func (a *ask) reason(explanation records.Explanation) string {
	var reasons []string
	if a.preferred {
		reasons = append(reasons, fmt.Sprintf("Holding out for %s, for up to %s.", strings.Join(a.hosts, " or "), a.group.spec.LocalityWait))
	}
	for _, wait := range explanation.Requests {
		if wait.Tag == a.tag {
			reasons = append(reasons, wait.Reasons...)
		}
	}
	return cmp.Or(strings.Join(append(reasons, explanation.Reasons...), " "), "Requested; the resource manager has not granted it yet.")
}

func until(when, now time.Time) time.Duration {
	return max(when.Sub(now).Round(100*time.Millisecond), 0)
}
