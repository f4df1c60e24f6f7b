package reconcile

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/records"
)

// progress is how an instance fares during its service's turn in a rollout. A new attempt starts it afresh.
type progress struct{ downSince, readySince time.Time }

// takeTurn makes a service's next target its present one.
func (r *Reconciler) takeTurn(g *group) {
	next, was := *g.next, g.spec
	g.next, g.progress = nil, nil
	r.unsaved.group(g)
	r.markForReview(g)
	if next.Remove {
		g.Remove, g.rolling = true, true
		r.resize(g, 0)
		return
	}
	g.spec = r.revisions[next.Source].resolved.Services[g.key]
	relaunch := next.Revision != g.Revision || g.outdated() > 0 && r.latestRollout().Kind != api.KindRestart
	g.Source, g.Revision = next.Source, next.Revision
	if !slices.Equal(was.Awaited(), g.spec.Awaited()) {
		r.linkServices()
	}
	if relaunch || was.Priority != g.spec.Priority {
		for _, in := range g.newestFirst(pending, pending) {
			r.withdraw(in)
		}
	}
	if next.Instances != nil {
		r.resize(g, *next.Instances)
	}
	if relaunch {
		r.adoptRevision(g)
	}
	forward := r.latestRollout().State == api.Rolling
	if g.rolling, g.trialFrom = relaunch || next.Instances != nil, 0; g.rolling && forward {
		g.trialFrom = r.summary.LastOrder + 1
	}
}

// resize gives a service the number of instances that a spec asks for, which counts those that have finished.
func (r *Reconciler) resize(g *group, instances int) {
	if g.restartsTogether() || g.Remove {
		r.dropFinished(g)
	}
	if more := instances - len(g.instances); more > 0 {
		r.grow(g, more)
	} else {
		r.dropHighest(g, min(-more, g.counts.active()))
	}
	if r.setWanted(g, len(g.instances)); !g.Remove {
		r.noteEmptied(g)
	}
}

// adoptRevision readies a service's instances for containers of another revision.
func (r *Reconciler) adoptRevision(g *group) {
	rollout := r.latestRollout()
	restarting := rollout.Kind == api.KindRestart && rollout.State == api.Rolling
	stillGood := map[int]bool{}
	if g.hosts = nil; g.spec.AntiAffinity {
		g.hosts = map[string]int{}
	}
	for _, c := range slices.SortedFunc(maps.Values(g.containers), compareIDs) {
		if g.hosts != nil {
			g.hosts[c.node.Host()]++
		}
		if _, compared := stillGood[c.revision]; !compared {
			stillGood[c.revision] = !restarting && spec.SameLaunch(c.spec, g.spec)
		}
		switch in := r.holder(c.id); {
		case in == nil || c.revision == g.Revision:
		case stillGood[c.revision]:
			g.countRevision(c.revision, -1)
			c.revision = g.Revision
			g.countRevision(c.revision, +1)
			r.unsaved.instance(in)
		case in.state <= assigned:
			r.replace(in)
		}
	}
	// What failed before may work now.
	for _, in := range g.newestFirst(backingOff, dismissed) {
		if in.quickFailures = 0; in.state == backingOff || in.state > succeeded && rollout.State == api.Rolling {
			in.since = time.Time{}
			r.move(in, waiting)
			r.unsaved.instance(in)
		}
	}
	g.generation.quickFailures, g.generation.notBefore = 0, time.Time{}
	if g.generation.isEnding() { // The failure that it was about to judge is that of another revision.
		g.generation.Causes = g.generation.Causes.with(membersReplaced)
	}
}

func (g *group) countRevision(revision, delta int) {
	if g.revisions[revision] += delta; g.revisions[revision] == 0 {
		delete(g.revisions, revision)
	}
}

// outdated counts the containers that do not have the service's revision.
func (g *group) outdated() int { return len(g.containers) - g.revisions[g.Revision] }

// isOnTrial reports whether a container's failure is that of a rollout, and not of its service.
func (r *Reconciler) isOnTrial(c *container) bool {
	g := c.instance.group
	return g.trialFrom > 0 && c.instance.order >= g.trialFrom || r.latestRollout().State == api.RollingBack && c.revision != g.Revision
}

// roll replaces as many of a service's outdated containers as it can spare, and ends its turn when all
// its instances are up.
func (r *Reconciler) roll(g *group, now time.Time) {
	policy, down := g.spec.UpdatePolicy(), 0
	var outdated []*instance
	var wake time.Time
	for _, in := range g.activeByIndex() {
		if c := in.container; c != nil && !c.stopping && c.revision != g.Revision {
			if in.state == ready && !g.isGang() {
				outdated = append(outdated, in)
				continue
			}
			r.replace(in)
		}
		if in.state == waiting && r.awaitsStage(g) {
			continue // The earlier stage may take hours, and this one starts with the new revision.
		}
		due, isUp := g.track(in, policy, now)
		if !isUp {
			down++
		}
		if !due.IsZero() && !due.After(now) {
			r.timeOut(in, policy, now)
			return
		} else if !due.IsZero() && (wake.IsZero() || due.Before(wake)) {
			wake = due
		}
	}
	for _, in := range outdated[:min(len(outdated), max(0, policy.MaxUnavailable-down))] {
		r.replace(in)
	}
	if !wake.IsZero() && !wake.Equal(g.wake) {
		g.wake = wake
		r.at(wake, func(time.Time) { r.markForReview(g) })
	}
	if down+len(outdated) == 0 && len(g.containers) == g.counts.sum(held, ready) {
		g.rolling, g.progress = false, nil
		r.unsaved.group(g)
	}
}

// track reports whether an instance counts as up. If it does not, due is when it will, or else when it
// will have taken too long. The time that its old container takes to stop does not count.
func (g *group) track(in *instance, policy spec.Update, now time.Time) (due time.Time, isUp bool) {
	if g.progress == nil {
		g.progress = map[*instance]progress{}
	}
	p := g.progress[in]
	switch {
	case g.tasks != nil && in.state <= pending:
		// A service's tasks get done by however many workers the cluster has room for.
		p, isUp = progress{}, true
	case in.state == replacing:
		p = progress{}
	case in.state == ready || in.container != nil && in.container.agent.Succeeded:
		if p.readySince.IsZero() {
			p.readySince = now
		}
		if due = p.readySince.Add(policy.MinReady.Duration); !due.After(now) {
			p.downSince, due, isUp = time.Time{}, time.Time{}, true
		}
	default:
		if p.readySince = (time.Time{}); p.downSince.IsZero() {
			p.downSince = now
		}
		due = p.downSince.Add(policy.Timeout.Duration)
	}
	g.progress[in] = p
	return due, isUp
}

func (r *Reconciler) timeOut(in *instance, policy spec.Update, now time.Time) {
	reason := fmt.Sprintf("%s was not ready within the update's timeout of %s", in.name(), policy.Timeout)
	if why := r.reason(in, records.Explanation{}, now); why != "" {
		reason += " (" + why + ")"
	}
	if r.latestRollout().State == api.Rolling {
		r.failTrial(reason, now)
	} else {
		r.haltRollout(reason, now)
	}
}

// removeService forgets a service that a rollout has removed, now that its containers have gone.
func (r *Reconciler) removeService(g *group) {
	r.services = slices.DeleteFunc(slices.Clone(r.services), func(other *group) bool { return other == g })
	delete(r.groups, g.key)
	maps.DeleteFunc(r.nodes.failures, func(key serviceOnHost, _ []time.Time) bool { return key.service == g.key })
	r.unsaved.group(g)
	r.linkServices()
	r.revisionsChanged = true
}
