package reconcile

import (
	"encoding/json"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

// letGo parts an instance from its container, which has been told to end. The container gets an entry
// of its own in the journal, so that its exit is an event even if another attempt hears of it.
func (r *Reconciler) letGo(in *instance) {
	if c := in.container; c != nil {
		in.container = nil
		r.unsaved.leaving = append(r.unsaved.leaving, journal.Set(leavingPrefix+c.id.String(), c.view()))
	}
}

// hasLeft removes the entry that letGo made.
func (r *Reconciler) hasLeft(id records.ContainerID) {
	r.unsaved.leaving = append(r.unsaved.leaving, journal.Delete(leavingPrefix+id.String()))
}

func (r *Reconciler) restoreLeaving(name string, data json.RawMessage) error {
	id, err := records.ParseContainerID(name)
	if err != nil {
		return err
	}
	var view api.Container
	err = json.Unmarshal(data, &view)
	r.leaving[id] = view
	return err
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
	r.noteExit(view)
}
