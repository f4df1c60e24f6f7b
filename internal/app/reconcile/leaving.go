package reconcile

import (
	"encoding/json"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

type leavingRecord struct {
	api.Container
	// Draining means that its agent is to stop it. Succeeded or Fault is how its command had ended.
	Draining  bool   `json:"draining,omitempty"`
	Succeeded bool   `json:"succeeded,omitempty"`
	Fault     string `json:"fault,omitempty"`
}

// letGo parts an instance from its container, which has been told to end. The container gets an entry
// of its own in the journal, so that its exit is an event even if another attempt hears of it.
func (r *Reconciler) letGo(in *instance) {
	if c := in.container; c != nil {
		in.container = nil
		record := leavingRecord{Container: c.view(), Draining: c.stage != notDraining, Succeeded: c.agent.Succeeded, Fault: c.fault}
		r.unsaved.changes = append(r.unsaved.changes, journal.Set(leavingPrefix+c.id.String(), record))
	}
}

// hasLeft removes the entry that letGo made.
func (r *Reconciler) hasLeft(id records.ContainerID) {
	r.unsaved.changes = append(r.unsaved.changes, journal.Delete(leavingPrefix+id.String()))
}

func (r *Reconciler) restoreLeaving(name string, data json.RawMessage) error {
	id, err := records.ParseContainerID(name)
	if err != nil {
		return err
	}
	var record leavingRecord
	if err := json.Unmarshal(data, &record); err != nil {
		return err
	}
	g := r.groups[record.Service]
	if !record.Draining || g == nil {
		r.leaving[id] = record.Container
		return nil
	}
	// Its agent still needs its orders, so it is held as any container is, for an instance that has gone.
	c := &container{
		id: id, node: records.NodeID(record.Node), nodeAddress: record.NodeAddress, resource: record.Resources,
		revision: record.SpecRevision, granted: record.Granted, started: record.Started,
		agent: agentState{Succeeded: record.Succeeded}, fault: record.Fault, stopping: true, stage: draining, missing: true,
	}
	if c.spec, err = r.serviceAt(c.revision, g.key); err != nil {
		return err
	}
	r.attach(&instance{group: g, index: record.Index, state: removed}, c)
	c.instance.container = nil
	return nil
}

// leftEarlierAttempt takes the exit of a container that an earlier attempt had let go of.
func (r *Reconciler) leftEarlierAttempt(id records.ContainerID, exit Exit, now time.Time) {
	view, found := r.leaving[id]
	if !found {
		return
	}
	view.State, view.Diagnostics = api.ContainerStopped, exit.summary()
	view.Ended, view.ExitStatus, view.Preempting = now, new(int(exit.Status)), false
	delete(r.leaving, id)
	r.hasLeft(id)
	r.noteExit(id, view)
}
