package reconcile

import (
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/records"
)

// idleMemberTime is how long a gang keeps the containers of its last generation while it waits for
// others. Two gangs could otherwise each hold for ever what the other lacks.
const idleMemberTime = 5 * time.Minute

// generation is one run of a gang whose members wait for each other. Only a gang that restarts together
// has more than one. Its members' agents outlive their commands, so a restart needs no new containers.
type generation struct {
	Number int `json:"number"`
	// Running means that the members have been cleared to run. Size and Peers are what they were told.
	Running bool     `json:"running,omitempty"`
	Size    int      `json:"size,omitempty"`
	Peers   []string `json:"peers,omitempty"`
	// Causes are why the last generation may have ended. They gather until every member of that generation
	// has been heard from or has gone, since the first to be heard is often not the first to fail.
	Causes causes `json:"causes,omitempty"`

	began, notBefore time.Time
	// quickFailures counts the generations in a row that ended before stableAfter.
	quickFailures int
	// lingering has the nodes of the members that the resource manager has taken back, and whose
	// processes may still run.
	lingering map[records.ContainerID]records.NodeID
}

// isEnding reports whether the last generation has yet to be judged.
func (g generation) isEnding() bool { return len(g.Causes) > 0 }

func (g *group) restartsTogether() bool { return g.spec.Gang == spec.GangRestartsTogether }

// endGeneration has every member stop its command, and notes a cause.
func (r *Reconciler) endGeneration(g *group, found cause, now time.Time) {
	if found.Generation = g.generation.Number; g.generation.isEnding() {
		found.Generation = g.generation.Causes[0].Generation
	}
	g.generation.Causes = g.generation.Causes.with(found)
	r.unsaved.group(g)
	r.markForReview(g)
	if !g.generation.Running {
		return
	}
	g.generation.Number++
	g.generation.Running, g.generation.Peers = false, nil
	for _, in := range g.activeByIndex() {
		if c := in.container; in.state >= running && !c.stopping {
			c.agent.Passed, c.agent.Succeeded = false, false
			r.move(in, running)
			r.unsaved.instance(in)
			r.notifyAgent(c)
			r.awaitPrepared(c, now)
		}
	}
}

// awaitPrepared gives up on a member that does not stop its command in time. Its node has probably died,
// which YARN takes ten minutes to notice.
func (r *Reconciler) awaitPrepared(c *container, now time.Time) {
	g := c.instance.group
	number := g.generation.Number
	r.at(now.Add(c.stopLimit()), func(now time.Time) {
		if r.holder(c.id) != nil && g.generation.Number == number && !is(c.agent.Prepared, number) {
			r.memberLost(c.view(), "did not answer", now)
			r.force(c, now)
			r.replace(c.instance)
		}
	})
}

// blameMember notes that a member failed at the given time. The code is that of its command, if that has exited.
func (r *Reconciler) blameMember(c *container, code int, diagnostics string, failed, now time.Time) {
	view := c.view()
	if view.State, view.Ready, view.Ended, view.Diagnostics = api.ContainerFailed, false, now, diagnostics; code != 0 {
		view.ExitStatus = &code
	}
	r.endGeneration(c.instance.group, cause{Fault: api.ApplicationFault, Reason: describe(view), Member: &view, Time: failed, Code: code}, now)
}

func (r *Reconciler) memberLost(view api.Container, diagnostics string, now time.Time) {
	g := r.groups[view.Service]
	if view.Diagnostics = diagnostics; g.generation.Running || g.generation.isEnding() {
		r.endGeneration(g, cause{Fault: api.ClusterFault, Reason: describe(view), Member: &view}, now)
	}
}

// commandExited takes the end of a member's command. Its agent repeats that in later reports.
func (r *Reconciler) commandExited(c *container, exit api.CommandExit, now time.Time) {
	g := c.instance.group
	current := g.generation.Running && exit.Generation == g.generation.Number
	isNews := !is(c.agent.Exited, exit.Generation)
	switch c.agent.Exited = &exit.Generation; {
	case !isNews || !current && (!g.generation.isEnding() || exit.Generation != g.generation.Number-1):
	case exit.Code != 0:
		r.blameMember(c, exit.Code, Exit{Status: records.ExitStatus(exit.Code)}.summary(), exit.Time, now)
	case current && g.spec.Restart == spec.RestartAlways:
		view := c.view()
		view.Diagnostics = Exit{}.summary()
		r.endGeneration(g, cause{Fault: api.NoFault, Reason: describe(view), Member: &view}, now)
	case current:
		c.agent.Passed, c.agent.Succeeded = false, true
		r.move(c.instance, unready)
	}
}

// memberEnded takes the end of a member's container. It reports whether the gang decides what follows,
// so that the instance need only ask again.
func (r *Reconciler) memberEnded(c *container, view api.Container, now time.Time) (handled bool) {
	g := c.instance.group
	if status := records.ExitStatus(*view.ExitStatus); !c.started.IsZero() && !c.missing && (status == records.ExitAborted || status == records.ExitPreempted) {
		if g.generation.lingering == nil {
			g.generation.lingering = map[records.ContainerID]records.NodeID{}
		}
		g.generation.lingering[c.id] = c.node
	}
	switch {
	case c.stopping:
		return true
	case view.State == api.ContainerLost:
		r.memberLost(view, view.Diagnostics, now)
		return false
	}
	// The agent of a member that only followed another would still be there to say so. So this one came first.
	found := cause{Fault: api.ApplicationFault, Reason: describe(view), Member: &view}
	if is(c.agent.Prepared, g.generation.Number) && !g.generation.Running {
		found.Time = now
	}
	r.endGeneration(g, found, now)
	return true
}

// Lingers reports whether a gang waits to hear that the processes of an ended container have gone. The
// resource manager reports one that it takes back before its node has heard. The answer goes to Gone.
func (r *Reconciler) Lingers(id records.ContainerID) bool {
	return slices.ContainsFunc(r.services, func(g *group) bool { return g.generation.lingering[id] != "" })
}

// Gone takes a node's word that a container's processes have ended, or its lasting silence.
func (r *Reconciler) Gone(id records.ContainerID) {
	for _, g := range r.services {
		if g.generation.lingering[id] != "" {
			delete(g.generation.lingering, id)
			r.markForReview(g)
		}
	}
}

// reviewGeneration moves a gang that restarts together from one generation to the next. It reports
// whether the gang may ask for containers and launch them.
func (r *Reconciler) reviewGeneration(g *group, now time.Time) (mayGrow bool) {
	members := g.activeByIndex()
	if g.generation.Running {
		switch {
		case len(members) != g.generation.Size:
			r.endGeneration(g, cause{Fault: api.NoFault, Reason: fmt.Sprintf("it was scaled to %d", len(members))}, now)
		case slices.ContainsFunc(members, func(in *instance) bool { return in.state < running || in.container.stopping }):
			r.endGeneration(g, membersReplaced, now)
		case !slices.ContainsFunc(members, func(in *instance) bool { return !in.container.agent.Succeeded }):
			g.generation.Running, r.summary.Done = false, true
			r.unsaved.group(g)
			for _, in := range members {
				r.retire(in, succeeded)
			}
		}
	}
	if g.generation.isEnding() && r.allPrepared(g) {
		r.judgeGeneration(g, now)
	}
	return !g.generation.isEnding() && !now.Before(g.generation.notBefore)
}

// allPrepared reports whether no process of an earlier generation can be left.
func (r *Reconciler) allPrepared(g *group) bool {
	for _, c := range g.containers {
		if c.wasLaunched() && (c.stopping || !is(c.agent.Prepared, g.generation.Number)) {
			return false
		}
	}
	for _, node := range g.generation.lingering {
		if slices.ContainsFunc(r.nodes.usable, func(usable records.Node) bool { return usable.ID == node }) {
			return false
		}
	}
	return true
}

// judgeGeneration acts on the cause of the last generation's end, now that it is known.
func (r *Reconciler) judgeGeneration(g *group, now time.Time) {
	found := g.generation.Causes.likeliest()
	g.generation.Causes = nil
	r.unsaved.group(g)
	ended := api.EndedGeneration{Service: g.key, Number: found.Generation, Ended: now, Fault: found.Fault, Reason: found.Reason}
	if found.Member != nil {
		ended.Member, ended.Container = found.Member.Name, found.Member.ID
	}
	if r.endedGenerations.add(ended); found.Fault == api.ApplicationFault {
		failure := *found.Member
		failure.Generation = &found.Generation
		r.failures.add(failure)
	}
	switch {
	case found.Fault == api.ClusterFault && g.spec.Restart == spec.RestartNever:
		r.failGang(g, found, neverAgain)
		return
	case found.Fault == api.ClusterFault || found.Member == nil:
	case g.trialFrom > 0:
		r.backOffGang(g, found, now)
		r.failTrial(found.Reason, now)
	case found.Fault == api.NoFault:
		r.backOffGang(g, found, now)
	case !r.useRestart(g, now):
		r.failGang(g, found, g.restartsSpent())
		return
	default:
		r.backOffGang(g, found, now)
		r.moveFromFailingHost(g, *found.Member, now)
	}
	r.events.add(api.Event{Type: api.EventGangRestarted, Service: g.key, Reason: found.Reason, Fault: found.Fault, Container: found.Member})
	number := g.generation.Number
	r.at(now.Add(idleMemberTime), func(time.Time) {
		if g.generation.Number == number && !g.generation.Running && g.counts.unplaced() > 0 {
			for _, in := range g.newestFirst(running, running) {
				r.replace(in)
			}
		}
	})
}

// backOffGang holds back the next generation. Whatever the restart_delay, one that keeps failing waits a second or more.
func (r *Reconciler) backOffGang(g *group, found cause, now time.Time) {
	generation := &g.generation
	if !generation.began.IsZero() && now.Sub(generation.began) >= stableAfter {
		generation.quickFailures = 0
	}
	delay := backOffTime(g.spec.RestartDelay.Duration, generation.quickFailures)
	if generation.quickFailures > 0 {
		delay = max(delay, backOffTime(time.Second, generation.quickFailures-1))
	}
	generation.quickFailures++
	g.lastFailure, generation.began, generation.notBefore = found.Reason, time.Time{}, now.Add(delay)
	r.at(generation.notBefore, func(time.Time) { r.markForReview(g) })
}

// moveFromFailingHost counts a member's failure against its host, and does not reuse its container if
// that puts the host on the blacklist.
func (r *Reconciler) moveFromFailingHost(g *group, member api.Container, now time.Time) {
	host := records.NodeID(member.Node).Host()
	if r.countHostFailure(g, host, now); r.nodes.changed {
		r.reviewBlacklist(now)
	}
	if in := g.instances[member.Index]; r.nodes.blacklisted[host] && in != nil && in.state == running {
		r.replace(in)
	}
}

// failGang ends a gang for good. Only the member to blame counts as failed.
func (r *Reconciler) failGang(g *group, found cause, why string) {
	for _, in := range g.activeByIndex() {
		if in.index != found.Member.Index {
			r.retire(in, dismissed)
			continue
		}
		if c := in.container; c != nil && c.id.String() == found.Member.ID {
			c.fault = found.Member.Diagnostics
		}
		r.retire(in, failed)
	}
	if r.summary.Done = true; !g.spec.AllowFailures {
		blamed := g.failureOf(*found.Member)
		if found.Code != 0 {
			blamed = failureOf(found.Code)
		}
		r.fail(blamed, "Service %s failed: %s%s", g.key, found.Reason, why)
	}
}

// clearMembers lets a gang's members run, once all of them have reported their ports.
func (r *Reconciler) clearMembers(g *group, now time.Time) {
	members := g.activeByIndex()
	uncleared := slices.DeleteFunc(slices.Clone(members), func(in *instance) bool { return in.state >= running && in.container.isCleared() })
	if len(uncleared) == 0 || g.counts.sum(running, ready) < len(members) ||
		slices.ContainsFunc(members, func(in *instance) bool {
			return in.container.stopping || !is(in.container.agent.Prepared, g.generation.Number)
		}) ||
		g.restartsTogether() && !r.allPrepared(g) {
		return
	}
	generation := &g.generation
	generation.Running, generation.Size, generation.began = true, len(g.instances), now
	if g.hasPorts() {
		// The list is made anew, since answers to agents share the old one. A member that has finished keeps its place.
		peers := make([]string, max(members[len(members)-1].index+1, min(len(generation.Peers), generation.Size)))
		copy(peers, generation.Peers)
		for _, in := range members {
			peers[in.index] = api.Endpoint{Host: in.container.reachableHost(), Port: in.container.agent.Ports[0]}.Address()
		}
		generation.Peers = peers
	}
	r.unsaved.group(g)
	for _, in := range uncleared {
		in.container.agent.Cleared = new(generation.Number)
		r.unsaved.instance(in)
		r.notifyAgent(in.container)
		r.awaitReady(in, now)
	}
}
