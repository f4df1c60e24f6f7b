// Package reconcile decides what the spec-driven master does next. A Reconciler takes events,
// commands and the time, compares the instances that are wanted with the containers that exist, and
// returns effects for its caller to perform. It does no I/O, reads no clock and is not safe for
// concurrent use: the same inputs and seed give the same effects.
//
// A group is a service, or the containers of one ad-hoc request (`bobbin request`). An instance is a
// numbered place in a group, such as web_0, which one container after another may fill.
package reconcile

import (
	"cmp"
	"container/heap"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/operations"
	"github.com/bobbin/bobbin/records"
)

const (
	// The wait before a failed instance is replaced doubles from restart_delay
	// up to longestBackoff, and starts over once a container has run for stableAfter.
	longestBackoff = 30 * time.Second
	stableAfter    = time.Minute

	// unfitNodePause is the first such wait after a node could not run a container.
	unfitNodePause = 500 * time.Millisecond

	// missingWait is how long a new attempt waits for word of a container
	// that the journal names and the resource manager has not mentioned.
	missingWait = 15 * time.Second

	// nodeDelay is how long a node may take to end a container that the resource manager has taken back.
	nodeDelay = 10 * time.Second

	keptRequests = 1000
)

// Effects is work for the caller.
type Effects struct {
	// Changes go to the journal, all in one batch.
	Changes []journal.Change
	// Enqueued are the new tasks, in order. Their inputs must be durable with Changes.
	Enqueued []Enqueued
	// Operations are requests, cancels and changes to the blacklist, for the resource manager, in
	// order. They need not wait for the journal, since the cluster forgets them when the attempt ends.
	Operations []operations.Operation

	// All the rest must wait until Changes are durable, or a crash would leave the next attempt with
	// a journal that disagrees with the cluster.
	Releases []records.ContainerID
	Launches []Launch
	Stops    []records.ContainerID
	// Probes are containers whose command may not be running yet: adopted ones, and those with files
	// to fetch. Their nodes know; the answer goes to Running or NeverStarted.
	Probes []records.ContainerID
	// Overdue are services past their allocation_timeout. The cluster's
	// reasons for the wait go to GiveUp.
	Overdue []string
	// Notified are containers whose Orders have changed, or that have ended and so have none, and
	// workers whose deferred turns should be taken again.
	Notified []records.ContainerID
	// NeededFiles, if set, means that any other file that was staged for a service may be removed.
	NeededFiles *NeededFiles
}

// Launch says what to start in a container.
type Launch struct {
	Container records.ContainerID
	Node      records.NodeID
	Name      string
	// Service is empty for an ad-hoc request.
	Service string
	Index   int
	Spec    *spec.Service
	// Env holds the instance's own variables, which come before those of Spec.
	Env spec.Env
	// Size is what the user asked for. The container may be larger, but the extra memory is for our program.
	Size spec.Resources
	// GangSize is the number of the service's instances, if it is a gang.
	GangSize int
}

// Reconciler holds one application's wanted and actual state.
type Reconciler struct {
	// spec is the resolved form of the revision that is wanted.
	spec      *spec.Spec
	revisions map[int]revision
	resolve   Resolver
	// revisionsChanged means that some may no longer be needed.
	revisionsChanged bool
	// rollouts holds the latest, oldest first. Only the last can be under way.
	rollouts []api.Rollout
	random   *rand.Rand

	services   []*group // sorted by name
	groups     map[string]*group
	asks       map[string]*ask // by tag
	containers map[records.ContainerID]*container
	// named holds those of the containers that a launch gave a name.
	named map[string]*container
	// leaving holds the containers that an earlier attempt let go of, and did not see end.
	leaving  map[records.ContainerID]api.Container
	launches map[records.NodeID]*launchQueue
	nodes    nodeTable
	timers   timerHeap
	summary  summary
	// whenWritten holds the timers that are to fire once the journal has the present step.
	whenWritten []func(now time.Time)
	// followersBack is by when those who follow the endpoints should have found this attempt.
	followersBack time.Time
	reportDelay   time.Duration
	finished      bool

	// active counts the instances of all groups that have not finished.
	active        int
	requestCounts counts
	doneRequests  []*group
	// retiredInstances counts the instances of doneRequests.
	retiredInstances int
	history          []api.Container
	failures         latest[api.Container]
	endedGenerations latest[api.EndedGeneration]
	events           eventLog

	// dirty lists the groups that the next Reconcile must review.
	dirty   []*group
	unsaved unsaved
	effects Effects

	departures Departures
}

// summary is the journalled state that belongs to no one group.
type summary struct {
	Started time.Time `json:"started"`
	// SpecRevision says which spec is wanted.
	SpecRevision int `json:"specRevision"`
	// PreviousRevision is the one that a rollback would go to, and LastRevision the highest so far. Both are
	// 0 until there has been a rollout.
	PreviousRevision int `json:"previousRevision,omitempty"`
	LastRevision     int `json:"lastRevision,omitempty"`
	// Done means that the application may end once no instance is active. It is set when an
	// instance finishes by itself, and cleared when a user scales a service to nothing.
	Done bool `json:"done,omitempty"`
	// MostInstances is the most that have been active at once.
	MostInstances int                 `json:"mostInstances,omitempty"`
	LastRequest   int                 `json:"lastRequest,omitempty"`
	LastOrder     int64               `json:"lastOrder,omitempty"`
	Newest        records.ContainerID `json:"newest,omitzero"`
	// ScriptBegun is set before master.script first runs.
	ScriptBegun bool `json:"scriptBegun,omitempty"`
	// Progress is set once the application has reported its own.
	Progress *float64     `json:"progress,omitempty"`
	Outcome  *api.Outcome `json:"outcome,omitempty"`
}

// New returns the reconciler of an application that was submitted with the given spec, and whose
// journal holds saved, which is empty on the first attempt.
func New(submitted *spec.Spec, resolve Resolver, saved journal.Entries, seed uint64, now time.Time) (*Reconciler, error) {
	r := &Reconciler{
		revisions:  map[int]revision{},
		resolve:    resolve,
		random:     rand.New(rand.NewPCG(seed, 0)),
		groups:     map[string]*group{},
		asks:       map[string]*ask{},
		containers: map[records.ContainerID]*container{},
		named:      map[string]*container{},
		leaving:    map[records.ContainerID]api.Container{},
		launches:   map[records.NodeID]*launchQueue{},
		nodes:      newNodeTable(),
		summary:    summary{Started: now},
	}
	r.failures.key, r.endedGenerations.key = failuresKey, generationsKey
	r.keepRevision(submittedRevision, submitted)
	r.want(submittedRevision)
	if IsSaved(saved) {
		if err := r.restore(saved); err != nil {
			return nil, err
		}
	}
	if len(r.rollouts) == 0 { // From the first on, the journal has every service.
		for _, name := range r.spec.ServiceNames() {
			if r.groups[name] == nil {
				r.addService(name, r.spec.Services[name], target{Source: submittedRevision, Revision: submittedRevision})
			}
		}
	}
	r.linkServices()
	for _, g := range r.services {
		if err := r.openTasks(g, saved, now); err != nil {
			return nil, fmt.Errorf("the tasks of service %s: %w", g.key, err)
		}
		if !r.ending() {
			r.grow(g, g.wanted-len(g.instances))
		}
	}
	if !IsSaved(saved) {
		r.skipResumed()
	}
	return r, nil
}

// Reconcile acts on all that has happened since the last call, and on the time.
func (r *Reconciler) Reconcile(now time.Time) Effects {
	for len(r.timers) > 0 && !r.timers[0].at.After(now) {
		heap.Pop(&r.timers).(timer).fire(now)
	}
	if r.nodes.changed && !r.ending() {
		r.reviewBlacklist(now)
	}
	r.reviewAll(now)
	if r.ending() {
		if r.isRollingOut() {
			r.setRolloutState(api.RolloutHalted, "the application is ending", now)
		}
		r.stopInOrder(now)
	}
	if r.revisionsChanged {
		r.revisionsChanged, r.effects.NeededFiles = false, r.pruneRevisions()
	}
	for _, fire := range r.whenWritten {
		r.atEvenIfEnding(now, fire)
	}
	r.whenWritten = nil
	r.effects.Changes = append(r.save(), r.events.save(now, r.remembered())...)
	effects := r.effects
	r.effects = Effects{}
	return effects
}

// reviewAll reviews each group that has changed, until none has. A review may let another service start,
// or take its turn in a rollout.
func (r *Reconciler) reviewAll(now time.Time) {
	reviewed := false
	for r.advanceRollout(now); len(r.dirty) > 0; r.advanceRollout(now) {
		for i := 0; i < len(r.dirty); i++ {
			g := r.dirty[i]
			if !r.ending() && r.groups[g.key] == g {
				r.review(g, now)
			}
			g.dirty = false
		}
		r.dirty, reviewed = nil, true
	}
	if reviewed {
		r.endIfDone()
	}
}

// NextTimer returns when Reconcile must next be called, even if nothing happens.
func (r *Reconciler) NextTimer() (time.Time, bool) {
	if len(r.timers) == 0 {
		return time.Time{}, false
	}
	return r.timers[0].at, true
}

// Outcome returns how the application ends, or nil while it goes on.
func (r *Reconciler) Outcome() *api.Outcome { return r.summary.Outcome }

// End decides the outcome, unless it is decided already. Pending requests are
// withdrawn, and nothing starts afterwards. Services then stop in order, until the reconciler has Finished.
func (r *Reconciler) End(outcome api.Outcome) {
	if r.ending() {
		return
	}
	switch outcome.Status {
	case api.Killed:
		outcome.Cause = api.CauseKilled
	case api.Failed:
		outcome.Cause = cmp.Or(outcome.Cause, api.CauseCommand)
	}
	r.summary.Outcome = &outcome
	r.dropTimers()
	r.effects.Launches = nil
	for _, tag := range slices.Sorted(maps.Keys(r.asks)) {
		r.withdrawAll(r.asks[tag])
	}
	r.events.add(api.Event{Type: api.EventEnded, Outcome: &outcome})
}

// BeginScript reports whether this attempt is to run master.script. The script must not start until
// this change is durable. Few scripts are safe to run again from the top, so unless the spec allows
// more than one attempt, the loss of one that had begun fails the application.
func (r *Reconciler) BeginScript() bool {
	if r.summary.ScriptBegun && r.spec.MaxAttempts <= 1 {
		r.fail(failure{cause: api.CauseCluster}, "The master was lost while master.script ran. The script is not run again unless the spec sets max_attempts above 1.")
	}
	r.summary.ScriptBegun = true
	return !r.ending()
}

func (r *Reconciler) ending() bool { return r.summary.Outcome != nil }

// review brings one group a step nearer to what is wanted of it.
func (r *Reconciler) review(g *group, now time.Time) {
	if !g.dependenciesMet && r.mayStart(g) {
		g.dependenciesMet = true
		r.unsaved.group(g)
	}
	r.noteFinishedTasks(g, now)
	r.endIfStageCutShort(g)
	// Either of these may turn a rollout back, after which the other has more to do.
	mayGrow := true
	for revision := -1; revision != g.Revision && !g.Remove && !r.ending(); {
		if revision = g.Revision; g.rolling {
			r.roll(g, now)
		}
		mayGrow = !g.restartsTogether() || r.reviewGeneration(g, now)
	}
	if g.Remove && len(g.containers) == 0 {
		r.removeService(g)
	}
	if g.dependenciesMet && mayGrow && !r.ending() {
		r.reviewWorkers(g, now)
		r.requestWaiting(g, now)
		r.launchHeld(g, now)
		if g.spec.AwaitsPeers() {
			r.clearMembers(g, now)
		}
	}
	for _, dependent := range g.dependents {
		if !dependent.dependenciesMet {
			r.markForReview(dependent)
		}
	}
	if g.request != nil && g.counts.active() == 0 {
		r.retireRequest(g)
	}
}

// endIfDone ends the application once no service has anything left to do. That is a success, unless
// the user has stopped instances before they finished. With a master.script, it is the script that ends it.
func (r *Reconciler) endIfDone() {
	if !r.summary.Done || r.spec.Master.Script != "" || r.HasUnfinishedInstances() || r.isRollingOut() {
		return
	}
	status, notes := api.Succeeded, []string{}
	for _, g := range r.services {
		switch {
		case g.owesTasks():
			return
		case g.hasFailedTasks() && g.tasks.Unfinished() == 0:
			notes = append(notes, fmt.Sprintf("Service %s: %s", g.key, g.tasks.Summary()))
		case g.counts[failed] > 0:
			notes = append(notes, fmt.Sprintf("Service %s: %d of %d instances failed, which allow_failures permits",
				g.key, g.counts[failed], len(g.instances)))
		}
		if g.tasks != nil && g.tasks.Unfinished() > 0 {
			notes = append(notes, fmt.Sprintf("Service %s: %d of %d tasks did not finish", g.key, g.tasks.Unfinished(), g.tasks.Progress().Total))
		}
		if len(g.stopped) > 0 {
			notes = append(notes, g.describeStopped())
		}
		if g.wasCutShort() {
			status = api.Killed
		}
	}
	r.End(api.Outcome{Status: status, Diagnostics: strings.Join(notes, "\n")})
}

func (r *Reconciler) emit(operation operations.Operation) {
	r.effects.Operations = append(r.effects.Operations, operation)
}

// keepLast appends to a list of which only the last limit entries matter.
func keepLast[T any](list []T, entry T, limit int) []T {
	list = append(list, entry)
	return list[max(0, len(list)-limit):]
}
