package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/ending"
	"github.com/bobbin/bobbin/internal/app/servicelog"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/records"
)

// Ended is the state of a container whose exit nobody recorded.
const Ended api.ContainerState = "ended"

// Containers holds the containers of any master, running or ended, and the masters' own. Each source of
// news replaces what the one before it said.
type Containers map[records.ContainerID]api.Container

// Put takes a master's word on a container.
func (rows Containers) Put(shown api.Container) {
	if id, err := records.ParseContainerID(shown.ID); err == nil {
		shown.Name = cmp.Or(shown.Name, rows[id].Name)
		rows[id] = shown
	}
}

// Sorted returns them oldest first.
func (rows Containers) Sorted() (list []api.Container) {
	for _, id := range slices.SortedFunc(maps.Keys(rows), records.ContainerID.Compare) {
		list = append(list, rows[id])
	}
	return list
}

// addJudgements adds how the master of a spec judged its containers' ends. An exit code does not
// show that the master asked for it, nor that it did so because a ready check never passed.
func (rows Containers) addJudgements(entry servicelog.Entry) {
	for _, id := range entry.Stopped {
		if r, known := rows[id]; known && !r.State.Active() {
			r.State = api.ContainerStopped
			rows[id] = r
		}
	}
	shown := entry.Container
	if shown == nil {
		return
	}
	id, _ := records.ParseContainerID(shown.ID) // Put ignores a bad id.
	if _, known := rows[id]; shown.ExitStatus != nil {
		rows.Put(*shown)
	} else if !known { // Nothing was launched in it, and it went back to the cluster with the attempt.
		shown.State = api.ContainerStopped
		rows.Put(*shown)
	}
}

// addDeadMasters adds the exits of masters that ended without reporting a result.
func (rows Containers) addDeadMasters(app records.ApplicationReport, attempts []records.Attempt) {
	for _, attempt := range attempts {
		r, known := rows[attempt.Master.ID]
		if !known || attempt.ID == app.Attempt && app.State != records.ApplicationFailed {
			continue
		}
		r.State, r.Ended = api.ContainerFailed, cmp.Or(r.Ended, attempt.Finished, app.Finished)
		if exit := ending.MasterExit(attempt.Diagnostics); exit != records.ExitUnknown {
			if r.ExitStatus = new(int(exit)); callbacks.Classify(exit, false) == callbacks.ClusterFault {
				r.State = api.ContainerLost
			}
		}
		rows[attempt.Master.ID] = r
	}
}

// endWith settles the containers that were still there when the application ended, which no master
// saw end. Unless the logs are whole, one with no exit may instead have ended earlier, unrecorded.
func (rows Containers) endWith(app records.ApplicationReport, whole bool) {
	for id, r := range rows {
		switch {
		case r.ExitStatus != nil || !r.Ended.IsZero():
			continue
		case r.Name == logs.MasterName && app.Finished.IsZero(): // The cluster has forgotten how it ended.
			continue
		case r.Name == logs.MasterName && app.State == records.ApplicationFinished:
			r.State = api.ContainerSucceeded // It did its own job, whatever result it reported.
		case r.Name == logs.MasterName:
			r.State = api.ContainerStopped
		case whole && r.Name != "":
			r.State, r.ExitStatus = api.ContainerStopped, new(int(records.ExitApplicationFinished))
		default:
			r.State = Ended
			rows[id] = r
			continue
		}
		r.Ended = app.Finished
		rows[id] = r
	}
}

// FromLogs describes a container by what the cluster and the container list say of it.
func FromLogs(container logs.Container) api.Container {
	r := api.Container{
		ID: container.ID.String(), Name: container.Name, State: stateAtExit(container), Node: string(container.Node),
		Resources: container.Resource, Started: container.Started, Ended: container.Finished,
		Diagnostics: container.Diagnostics, Granted: container.Started, Service: container.Service(),
	}
	if _, err := fmt.Sscanf(r.Name, "request_%d_%d", &r.Request, &r.Index); err == nil {
		r.Service = ""
	} else {
		r.Index, _ = strconv.Atoi(strings.TrimPrefix(r.Name, r.Service+"_")) // A user's own master may give any name.
	}
	if container.Ended && container.Exit != records.ExitUnknown {
		r.ExitStatus = new(int(container.Exit))
	}
	return r
}

func stateAtExit(container logs.Container) api.ContainerState {
	// Both clusters have one exit status for a release and a loss, and tell them apart in these words.
	released := strings.Contains(container.Diagnostics, "released by application")
	switch fault := callbacks.Classify(container.Exit, released); {
	case !container.Ended:
		return api.ContainerRunning
	case container.Exit == records.ExitSuccess:
		return api.ContainerSucceeded
	case container.Exit == records.ExitUnknown && container.Diagnostics == "":
		return Ended
	case fault == callbacks.NoFault:
		return api.ContainerStopped
	case fault == callbacks.ClusterFault:
		return api.ContainerLost
	}
	return api.ContainerFailed
}
