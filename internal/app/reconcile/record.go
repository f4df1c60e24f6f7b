package reconcile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

// The reconciler's keys in the journal.
const (
	summaryKey     = "application"
	rolloutsKey    = "rollouts"
	failuresKey    = "failures"
	generationsKey = "generations"
	revisionPrefix = "revision/" // then the revision's number
	groupPrefix    = "group/"    // then the group's key
	instancePrefix = "instance/" // then the group's key, a slash and the index
	leavingPrefix  = "leaving/"  // then a container's id
	eventPrefix    = "event/"    // then the event's number
)

type groupRecord struct {
	DependenciesMet bool `json:"released,omitempty"`
	// Wanted may be absent, and is then the number of instances in the journal.
	Wanted   int         `json:"wanted,omitempty"`
	Indexes  int         `json:"indexes"`
	Restarts int         `json:"restarts,omitempty"`
	FailedAt []time.Time `json:"failedAt,omitempty"`
	Stopped  []int       `json:"stopped,omitempty"`
	AdHoc    *adHoc      `json:"adHoc,omitempty"`
	// Target may be absent, and a service then has the revision that was submitted.
	Target     target     `json:"target,omitzero"`
	Next       *target    `json:"next,omitempty"`
	Fallback   *target    `json:"fallback,omitempty"`
	Rolling    bool       `json:"rolling,omitempty"`
	TrialFrom  int64      `json:"trialFrom,omitempty"`
	Generation generation `json:"generation,omitzero"`
}

type instanceRecord struct {
	Order int64 `json:"order"`
	// State is one of savedStates, or empty for an instance with no container.
	State       string              `json:"state,omitempty"`
	Container   records.ContainerID `json:"container,omitzero"`
	Node        records.NodeID      `json:"node,omitempty"`
	NodeAddress string              `json:"nodeAddress,omitempty"`
	Granted     time.Time           `json:"granted,omitzero"`
	Started     time.Time           `json:"started,omitzero"`
	LastHost    string              `json:"lastHost,omitempty"`
	Env         spec.Env            `json:"env,omitempty"`
	// Fault is why the master is stopping the container as a failure, if it is.
	Fault string `json:"fault,omitempty"`
	// Name is the one that a launch gave the container.
	Name       string `json:"name,omitempty"`
	Preempting bool   `json:"preempting,omitempty"`
	// Revision is the container's. It is absent for the one that was submitted.
	Revision int        `json:"revision,omitempty"`
	Agent    agentState `json:"agent,omitzero"`
	// Draining means that the container's agent is to stop it.
	Draining bool `json:"draining,omitempty"`
}

var savedStates = [removed]string{
	held: "held", replacing: "replacing", assigned: "assigned", starting: "assigned", running: "running",
	unready: "unready", ready: "ready", succeeded: "succeeded", failed: "failed", dismissed: "dismissed",
}

// unsaved is what has changed since the journal was last told.
type unsaved struct {
	groups    []*group
	instances []*instance
	changes   []journal.Change
	summary   summary // as last saved
}

func (u *unsaved) group(g *group) {
	if !g.unsaved {
		g.unsaved = true
		u.groups = append(u.groups, g)
	}
}

func (u *unsaved) instance(in *instance) {
	if !in.unsaved {
		in.unsaved = true
		u.instances = append(u.instances, in)
	}
}

// save returns the changes that bring the journal up to the present state.
func (r *Reconciler) save() []journal.Change {
	changes := slices.Concat(r.unsaved.changes, r.failures.takeChanges(), r.endedGenerations.takeChanges())
	for _, g := range r.unsaved.groups {
		g.unsaved = false
		key := groupPrefix + g.key
		if g = r.groups[g.key]; g == nil {
			changes = append(changes, journal.Delete(key))
			continue
		}
		changes = append(changes, journal.Set(key, groupRecord{
			DependenciesMet: g.dependenciesMet, Wanted: g.wanted, Indexes: g.indexes, Restarts: g.restarts, FailedAt: g.failedAt,
			Stopped: g.stopped, AdHoc: g.request,
			Target: g.target, Next: g.next, Fallback: g.fallback, Rolling: g.rolling, TrialFrom: g.trialFrom, Generation: g.generation,
		}))
	}
	for _, in := range r.unsaved.instances {
		in.unsaved = false
		key := instancePrefix + in.group.key + "/" + strconv.Itoa(in.index)
		// Another instance may have taken the index of one that was removed.
		if present := in.group.instances[in.index]; present != nil {
			changes = append(changes, journal.Set(key, present.record()))
		} else {
			changes = append(changes, journal.Delete(key))
		}
	}
	for _, g := range r.services {
		if g.tasks != nil {
			changes = append(changes, g.tasks.TakeChanges()...)
		}
	}
	if r.summary != r.unsaved.summary {
		changes = append(changes, journal.Set(summaryKey, r.summary))
	}
	r.unsaved = unsaved{summary: r.summary}
	return changes
}

func (in *instance) record() instanceRecord {
	record := instanceRecord{Order: in.order, State: savedStates[in.state], Container: in.grant, LastHost: in.lastHost, Env: in.env}
	if c := in.container; c != nil {
		record.Container, record.Node, record.Granted, record.Started, record.Fault = c.id, c.node, c.granted, c.started, c.fault
		record.NodeAddress, record.Name, record.Preempting = c.nodeAddress, c.name, c.notice != noNotice
		if record.Agent, record.Draining = c.agent, c.stage != notDraining; c.revision != submittedRevision {
			record.Revision = c.revision
		}
	}
	return record
}

// IsSaved reports whether a journal holds a reconciler's state.
func IsSaved(saved journal.Entries) bool { return saved[summaryKey] != nil }

// SavedOutcome returns the outcome that a journal holds, or nil.
func SavedOutcome(saved journal.Entries) (*api.Outcome, error) {
	var read summary
	err := saved.Restore(summaryKey, func(_ string, data json.RawMessage) error { return json.Unmarshal(data, &read) })
	return read.Outcome, err
}

// restore rebuilds the state that an earlier attempt saved. Its containers are
// missing until Adopted or Exited tells of them.
func (r *Reconciler) restore(saved journal.Entries) error {
	if err := json.Unmarshal(saved[summaryKey], &r.summary); err != nil {
		return fmt.Errorf("journal entry %s: %w", summaryKey, err)
	}
	if err := saved.Restore(revisionPrefix, r.restoreRevision); err != nil {
		return err
	}
	if _, kept := r.revisions[r.summary.SpecRevision]; !kept {
		return fmt.Errorf("the journal is for revision %d of the spec, and does not hold it", r.summary.SpecRevision)
	}
	r.want(r.summary.SpecRevision)
	if data := saved[rolloutsKey]; data != nil {
		if err := json.Unmarshal(data, &r.rollouts); err != nil {
			return fmt.Errorf("journal entry %s: %w", rolloutsKey, err)
		}
		r.revisionsChanged = true // The last attempt may have died before it had removed their files.
	}
	r.unsaved.summary = r.summary
	if err := cmp.Or(
		saved.Restore(groupPrefix, r.restoreGroup), saved.Restore(instancePrefix, r.restoreInstance),
		saved.Restore(leavingPrefix, r.restoreLeaving), saved.Restore(eventPrefix, r.restoreEvent),
		r.failures.restore(saved), r.endedGenerations.restore(saved),
	); err != nil {
		return err
	}
	for _, g := range r.groups {
		if g.request == nil {
			g.wanted = cmp.Or(g.wanted, len(g.instances))
		}
		// The instances were restored in order of name. This puts them back in order of age.
		for _, in := range slices.Backward(g.newestFirst(waiting, dismissed)) {
			if in.state == waiting {
				g.waiting.MoveToBack(in.place)
			} else if !in.grant.IsZero() {
				g.request.granted = append(g.request.granted, in.grant)
			}
		}
	}
	return nil
}

func (r *Reconciler) restoreGroup(key string, data json.RawMessage) error {
	var record groupRecord
	if err := json.Unmarshal(data, &record); err != nil {
		return err
	}
	if record.AdHoc != nil {
		record.AdHoc.Request.Priority = cmp.Or(record.AdHoc.Request.Priority, new(defaultRequestPriority))
		r.addRequest(record.AdHoc)
	} else {
		present := cmp.Or(record.Target, target{Source: submittedRevision, Revision: submittedRevision})
		service, err := r.serviceAt(present.Source, key)
		if err != nil {
			return err
		}
		r.addService(key, service, present)
	}
	g := r.groups[key]
	if g == nil {
		return fmt.Errorf("it holds request %d", record.AdHoc.ID)
	}
	g.next, g.fallback, g.rolling, g.trialFrom, g.generation = record.Next, record.Fallback, record.Rolling, record.TrialFrom, record.Generation
	g.wanted, g.stopped = record.Wanted, record.Stopped
	g.dependenciesMet, g.indexes, g.restarts, g.failedAt = record.DependenciesMet, record.Indexes, record.Restarts, record.FailedAt
	return nil
}

func (r *Reconciler) restoreInstance(name string, data json.RawMessage) error {
	var record instanceRecord
	if err := json.Unmarshal(data, &record); err != nil {
		return err
	}
	key, number, _ := strings.Cut(name, "/")
	g := r.groups[key]
	index, err := strconv.Atoi(number)
	saved := slices.Index(savedStates[:], record.State)
	if g == nil || err != nil || saved < 0 {
		return fmt.Errorf("no instance %q in state %q is possible", name, record.State)
	}
	in := r.addInstance(g, index, record.Order)
	in.lastHost, in.env = record.LastHost, record.Env
	if g.request != nil {
		in.grant = record.Container
	}
	switch saved := state(saved); {
	case saved >= succeeded:
		r.move(in, saved)
	case saved >= held:
		c := &container{id: record.Container, node: record.Node, nodeAddress: record.NodeAddress, resource: g.resource(),
			name: record.Name, granted: record.Granted, started: record.Started, fault: record.Fault, missing: true, survivor: true,
			spec: g.spec, agent: record.Agent}
		if g.request == nil {
			c.revision = cmp.Or(record.Revision, submittedRevision)
			if c.spec, err = r.serviceAt(c.revision, key); err != nil {
				return err
			}
		}
		if record.Draining {
			c.stage = draining
		}
		if record.Preempting {
			c.notice = noticedEarlier
		}
		if c.name != "" {
			r.named[c.name] = c
		}
		r.attach(in, c)
		r.move(in, resumed(saved))
		c.stopping = saved == replacing || saved == held || c.fault != "" || record.Draining
	}
	return nil
}

// resumed returns the state in which a new attempt takes up a saved instance.
func resumed(saved state) state {
	switch saved {
	case held: // It never started, so its container is given back.
		return replacing
	case assigned: // Only its node knows whether it started.
		return starting
	}
	return saved
}
