package reconcile

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

// A rollout gives each service a target, and keeps what it had as its fallback. The services take their
// turns in dependency order, and rolling.go replaces their instances. If a new one fails, the fallbacks
// become the targets, and the turns run the other way. Services are removed last, when nothing can
// turn back any more.

// target is what a service is to be.
type target struct {
	// Source is the revision whose keys it follows. Revision is the one that its containers must have,
	// which is older if they have not had to change since.
	Source   int `json:"source,omitempty"`
	Revision int `json:"revision,omitempty"`
	// Instances is absent if the service is to keep its scale.
	Instances *int `json:"instances,omitempty"`
	Remove    bool `json:"remove,omitempty"`
}

// Update begins to roll out a new spec, none of whose containers may be larger than limit. The spec must
// have passed its checks, and becomes the reconciler's.
func (r *Reconciler) Update(wanted *spec.Spec, update api.Update, limit records.Resource, now time.Time) (api.Plan, error) {
	if latest := r.latestRollout().Number; update.After != nil && *update.After != latest {
		return api.Plan{}, records.Refusal(records.ErrInvalid, "rollout %d has begun since this update was prepared; look at the application, and try again", latest)
	}
	plan, err := r.plan(wanted, "")
	if err != nil {
		return api.Plan{}, err
	}
	resolved := r.resolve(wanted)
	for _, change := range plan.Changes {
		if service := resolved.Services[change.Service]; service != nil && !limit.IsZero() && !service.Resources.Resource().FitsIn(limit) {
			return api.Plan{}, records.Refusal(records.ErrInvalid, "services.%s.resources: cannot ask for %s: the cluster's limit for a container is %s",
				change.Service, service.Resources.Resource(), limit)
		}
	}
	if update.DryRun || len(plan.Changes) == 0 {
		return plan, nil
	}
	number, err := r.addRevision(wanted)
	if err != nil {
		return api.Plan{}, err
	}
	return r.beginRollout(api.KindUpdate, number, plan, now), nil
}

// Rollback begins to roll out the spec that the last update replaced, or turns back a rollout that is under way.
func (r *Reconciler) Rollback(now time.Time) (api.Plan, error) {
	if r.isRollingOut() {
		if r.latestRollout().State == api.Rolling && !slices.ContainsFunc(r.services, func(g *group) bool { return g.fallback != nil }) {
			return api.Plan{}, records.Refusal(records.ErrInvalid, "the rollout that is under way has begun to remove services; roll back once it has ended")
		}
		r.failTrial("it was told to roll back", now)
		return api.Plan{Changes: []api.ServiceChange{}, Rollout: new(r.latestRollout())}, nil
	}
	previous, found := r.revisions[r.summary.PreviousRevision]
	if !found {
		return api.Plan{}, records.Refusal(records.ErrInvalid, "no update has been rolled out, so there is no earlier spec to go back to")
	}
	plan, err := r.plan(previous.written, "")
	if err != nil {
		return api.Plan{}, err
	}
	return r.beginRollout(api.KindRollback, r.summary.PreviousRevision, plan, now), nil
}

// Restart begins to replace a service's containers as an update would.
func (r *Reconciler) Restart(service string, now time.Time) (api.Plan, error) {
	if _, err := r.findService(service); err != nil {
		return api.Plan{}, err
	}
	plan, err := r.plan(r.Spec(), service)
	if err != nil {
		return api.Plan{}, err
	}
	number, err := r.addRevision(r.Spec())
	if err != nil {
		return api.Plan{}, err
	}
	return r.beginRollout(api.KindRestart, number, plan, now), nil
}

// plan says what a rollout of a spec would do, if one may begin. The service named by restarted gets new
// containers even if it has not changed.
func (r *Reconciler) plan(wanted *spec.Spec, restarted string) (api.Plan, error) {
	if latest := r.latestRollout(); r.isRollingOut() {
		return api.Plan{}, records.Refusal(records.ErrInvalid, "rollout %d (%s) is under way; wait for it, or roll it back", latest.Number, latest.Kind)
	}
	changes, err := spec.Compare(r.Spec(), wanted)
	if err != nil {
		return api.Plan{}, err
	}
	byName := map[string]api.ServiceChange{}
	for _, change := range changes {
		byName[change.Service] = change
	}
	plan, more := api.Plan{Changes: []api.ServiceChange{}}, 0
	for _, name := range slices.Concat(dependenciesFirst(wanted), removedFrom(r.Spec(), wanted)) {
		change, g, service := byName[name], r.groups[name], wanted.Services[name]
		switch {
		case service == nil:
		case g == nil:
			more += service.Instances
		default:
			staying := len(g.instances)
			if service.Instances != g.spec.Instances {
				staying, more = service.Instances, more+service.Instances-len(g.instances)
			}
			// A rollout that has halted leaves outdated containers, which an update replaces too.
			if name == restarted || change.Action == api.ActionReplace {
				change.Action, change.Restarts = api.ActionReplace, min(staying, g.counts.sum(held, ready))
			} else if outdated := g.outdated(); outdated > 0 && restarted == "" {
				change.Action, change.Restarts = api.ActionReplace, min(staying, outdated)
			}
		}
		if change.Action != "" {
			change.Service, change.Differences = name, append([]api.Difference{}, change.Differences...)
			plan.Changes = append(plan.Changes, change)
		}
	}
	return plan, r.admit(more)
}

// dependenciesFirst returns the names of a spec's services, each after those that it depends on.
func dependenciesFirst(s *spec.Spec) (names []string) {
	seen := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		if !seen[name] {
			seen[name] = true
			for _, needed := range s.Services[name].Awaited() {
				visit(needed)
			}
			names = append(names, name)
		}
	}
	for _, name := range s.ServiceNames() {
		visit(name)
	}
	return names
}

// removedFrom returns the services that only the first spec has, each before those that it depends on.
func removedFrom(from, to *spec.Spec) []string {
	names := slices.DeleteFunc(dependenciesFirst(from), func(name string) bool { return to.Services[name] != nil })
	slices.Reverse(names)
	return names
}

func (r *Reconciler) beginRollout(kind api.RolloutKind, number int, plan api.Plan, now time.Time) api.Plan {
	r.rollouts = keepLast(r.rollouts, api.Rollout{
		Number: r.latestRollout().Number + 1, Kind: kind, From: r.summary.SpecRevision, To: number, Started: now,
	}, api.KeptRollouts)
	r.want(number)
	replaced := map[string]bool{}
	for _, change := range plan.Changes {
		replaced[change.Service] = change.Action == api.ActionReplace
	}
	for _, g := range r.services {
		g.fallback, g.next = &target{Source: g.Source, Revision: g.Revision}, &target{Remove: true}
		if service := r.spec.Services[g.key]; service != nil {
			if g.next = (&target{Source: number, Revision: g.Revision}); replaced[g.key] {
				g.next.Revision = number
			}
			if service.Instances != g.spec.Instances {
				g.next.Instances, g.fallback.Instances = new(service.Instances), new(len(g.instances))
			}
		}
		r.unsaved.group(g)
	}
	for _, name := range r.spec.ServiceNames() {
		if service := r.spec.Services[name]; r.groups[name] == nil {
			g := r.addService(name, service, target{Source: number, Revision: number})
			g.wanted, g.fallback, g.next = 0, &target{Remove: true}, &target{Source: number, Revision: number, Instances: new(service.Instances)}
			r.unsaved.group(g)
		}
	}
	r.linkServices()
	r.setRolloutState(api.Rolling, "", now)
	plan.Rollout = new(r.latestRollout())
	return plan
}

// latestRollout returns the zero value if there has been none.
func (r *Reconciler) latestRollout() api.Rollout {
	if len(r.rollouts) == 0 {
		return api.Rollout{}
	}
	return r.rollouts[len(r.rollouts)-1]
}

func (r *Reconciler) isRollingOut() bool {
	return len(r.rollouts) > 0 && !r.latestRollout().State.Ended()
}

// Rollout reports on one of the latest rollouts.
func (r *Reconciler) Rollout(number int) (api.Rollout, error) {
	if i := slices.IndexFunc(r.rollouts, func(rollout api.Rollout) bool { return rollout.Number == number }); i >= 0 {
		return r.rollouts[i], nil
	}
	return api.Rollout{}, records.Refusal(records.ErrNotFound, "rollout %d is not among the last %d", number, api.KeptRollouts)
}

func (r *Reconciler) setRolloutState(state api.RolloutState, reason string, now time.Time) {
	rollout := &r.rollouts[len(r.rollouts)-1]
	rollout.State, rollout.Reason = state, cmp.Or(reason, rollout.Reason)
	if state.Ended() {
		rollout.Ended = now
		for _, g := range r.services {
			if g.rolling || g.trialFrom > 0 || g.fallback != nil {
				g.rolling, g.trialFrom, g.fallback, g.progress = false, 0, nil, nil
				r.unsaved.group(g)
			}
			r.markForReview(g)
		}
	}
	r.revisionsChanged = true
	r.unsaved.changes = append(r.unsaved.changes, journal.Set(rolloutsKey, r.rollouts))
	r.events.add(api.Event{Type: api.EventRollout, Rollout: new(*rollout)})
}

// failTrial turns the rollout back, unless it is going back already.
func (r *Reconciler) failTrial(reason string, now time.Time) {
	if r.latestRollout().State != api.Rolling {
		return
	}
	r.want(r.latestRollout().From)
	for _, g := range r.services {
		if g.next != nil && !g.fallback.Remove {
			g.fallback = nil // It has not had its turn, so there is nothing to undo.
		}
		g.next, g.fallback, g.rolling = g.fallback, nil, false
		r.unsaved.group(g)
	}
	r.setRolloutState(api.RollingBack, reason, now)
	r.advanceRollout(now) // The failed instance must not ask for another container of the revision that is being left.
}

// haltRollout gives up on a rollback. Containers stay as they are, and those that follow them get the earlier spec.
func (r *Reconciler) haltRollout(reason string, now time.Time) {
	for _, g := range r.services {
		if g.next != nil {
			r.takeTurn(g)
		}
	}
	r.setRolloutState(api.RolloutHalted, r.latestRollout().Reason+"; it could not roll back either: "+reason, now)
}

// advanceRollout lets each service take its turn whose time has come, and ends the rollout after the last.
func (r *Reconciler) advanceRollout(now time.Time) {
	rollout := r.latestRollout()
	if !r.isRollingOut() || r.ending() {
		return
	}
	from, to := r.revisions[rollout.From].written, r.revisions[rollout.To].written
	if rollout.State == api.RollingBack {
		if r.takeTurns(dependentsOf(to)) {
			r.setRolloutState(api.RolledBack, "", now)
		}
		return
	}
	if !r.takeTurns(dependenciesOf(to)) {
		return
	}
	for _, g := range r.services {
		if g.fallback != nil {
			g.fallback, g.trialFrom = nil, 0
			r.unsaved.group(g)
		}
	}
	removals := dependentsOf(from)
	maps.DeleteFunc(removals, func(name string, _ []string) bool { return to.Services[name] != nil })
	if r.takeTurns(removals) {
		if rollout.Kind != api.KindRestart {
			r.summary.PreviousRevision = rollout.From
		}
		r.setRolloutState(api.RolledOut, "", now)
	}
}

// takeTurns is given the services that are to take turns, each with those that go before it. It reports
// whether all of them are through.
func (r *Reconciler) takeTurns(before map[string][]string) (through bool) {
	known := map[string]bool{}
	var isThrough func(name string) bool
	isThrough = func(name string) bool {
		g := r.groups[name]
		if _, visited := known[name]; !visited {
			mayGo := true
			for _, other := range before[name] {
				mayGo = isThrough(other) && mayGo
			}
			if mayGo && g != nil && g.next != nil {
				r.takeTurn(g)
			}
			known[name] = mayGo && (g == nil || !g.rolling)
		}
		return known[name]
	}
	through = true
	for _, name := range slices.Sorted(maps.Keys(before)) {
		through = isThrough(name) && through
	}
	return through
}

func dependenciesOf(s *spec.Spec) map[string][]string {
	byName := map[string][]string{}
	for name, service := range s.Services {
		byName[name] = service.Awaited()
	}
	return byName
}

func dependentsOf(s *spec.Spec) map[string][]string {
	byName := map[string][]string{}
	for _, name := range s.ServiceNames() {
		byName[name] = slices.Clip(byName[name])
		for _, needed := range s.Services[name].Awaited() {
			byName[needed] = append(byName[needed], name)
		}
	}
	return byName
}
