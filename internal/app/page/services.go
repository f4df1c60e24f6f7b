package page

import (
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/web/layout"
)

// A division is a meter of counts, with its legend.
type division struct {
	Meter  layout.Meter
	Legend []layout.StateCount
}

func divide(counts ...layout.StateCount) (d division) {
	d.Meter, d.Legend = layout.Divide(counts)
	return d
}

func counted(count int, state string) layout.StateCount {
	return layout.StateCount{State: state, Count: count}
}

type serviceRow struct {
	api.ServiceStatus
	division
	// Word is the service's state, as it stands after the application's end too.
	Word   string
	Colour int
}

type taskRow struct {
	api.TaskProgress
	division
	Service string
	Done    int
	// Rate and Remaining are set while tasks are being done.
	Rate      float64
	Remaining string
	// Failures tells of FirstFailed. On the read-only page each has only its number.
	Failures []failedTask
	// Unread says why the full page has no more than that.
	Unread string
}

// addServices adds all that is shown by service, and returns each one's colour.
func (v *appView) addServices() map[string]int {
	colours := map[string]int{}
	for i, service := range v.Services {
		colours[service.Name] = 1 + i%(palette-1)
		row := v.newServiceRow(service, colours[service.Name])
		v.Rows = append(v.Rows, row)
		if service.Tasks != nil {
			v.Tasks = append(v.Tasks, v.newTaskRow(service))
		}
		if v.Live && v.Rollout != nil && !v.Rollout.State.Ended() && (service.Outdated > 0 || service.SpecRevision == v.SpecRevision) {
			row.division = divideByRevision(service, v.containers)
			v.Replacing = append(v.Replacing, row)
		}
	}
	v.Stages = stagesOf(v.Rows)
	if v.Requests != (api.Counts{}) {
		v.Rows = append(v.Rows, v.newServiceRow(api.ServiceStatus{Counts: v.Requests}, 0))
	}
	return colours
}

func (v *appView) newServiceRow(s api.ServiceStatus, colour int) serviceRow {
	row := serviceRow{ServiceStatus: s, Word: string(s.State), Colour: colour}
	unstarted := s.Held + s.Pending + s.Waiting
	// An instance that has been stopped is in none of the counts.
	stopped := max(s.Instances-s.Succeeded-s.Failed-unstarted, s.Running+s.Starting)
	switch wasCutShort := s.State == api.ServiceFinished && s.Tasks == nil && (stopped > 0 || s.Instances == 0); {
	case v.Outcome != nil && wasCutShort, v.Ended && (s.State == api.ServiceStarting || s.State == api.ServiceRunning || s.State == api.ServiceIdle):
		row.Word = "stopped"
	case v.Ended && s.State == api.ServiceWaiting:
		row.Word = "unstarted"
	case s.State == api.ServiceFailed && s.Generation != nil && *s.Generation > 0:
		row.Generation = new(*s.Generation - 1) // The number goes up as a generation ends, and the next never ran.
	}
	if v.Ended {
		row.division = divide(counted(s.Succeeded, "succeeded"), counted(s.Failed, "failed"), counted(stopped, "stopped"), counted(unstarted, "unstarted"))
		return row
	}
	row.division = divide(counted(s.Succeeded, "succeeded"), counted(s.Failed, "failed"), counted(s.Ready, "running"), counted(s.Running-s.Ready, "unready"),
		counted(s.Starting, "starting"), counted(s.Held, "held"), counted(s.Pending, "pending"), counted(s.Waiting, "waiting"),
		counted(stopped-s.Running-s.Starting, "stopped"))
	return row
}

// divideByRevision says how far a rollout has got with a service. An instance that is between two
// containers is being replaced, as is one whose new container is not ready.
func divideByRevision(service api.ServiceStatus, containers []api.Container) division {
	var replaced, outdated int
	for _, c := range containers {
		switch {
		case c.Service != service.Name || !c.State.Active() || c.State == api.ContainerStopping:
		case c.SpecRevision != service.SpecRevision:
			outdated++
		case c.Ready:
			replaced++
		}
	}
	replacing := service.Instances - service.Succeeded - service.Failed - replaced - outdated
	return divide(counted(replaced, "replaced"), counted(replacing, "replacing"), counted(outdated, "outdated"))
}

// stagesOf groups the services that come after others, or that others come after. Each is in the stage
// that follows the latest of those that it waits for.
func stagesOf(rows []serviceRow) (stages [][]serviceRow) {
	unplaced := map[string]bool{}
	for _, row := range rows {
		for _, earlier := range row.After {
			unplaced[row.Name], unplaced[earlier] = true, true
		}
	}
	for {
		stage := slices.DeleteFunc(slices.Clone(rows), func(row serviceRow) bool {
			return !unplaced[row.Name] || slices.ContainsFunc(row.After, func(earlier string) bool { return unplaced[earlier] })
		})
		if len(stage) == 0 {
			return stages
		}
		for _, row := range stage {
			delete(unplaced, row.Name)
		}
		stages = append(stages, stage)
	}
}

func (v *appView) newTaskRow(service api.ServiceStatus) taskRow {
	tasks := *service.Tasks
	row := taskRow{TaskProgress: tasks, Service: service.Name, Done: tasks.Succeeded + tasks.Failed}
	for _, task := range tasks.FirstFailed {
		row.Failures = append(row.Failures, failedTask{Number: task})
	}
	finished := []layout.StateCount{counted(tasks.Resumed, "resumed"), counted(tasks.Succeeded-tasks.Resumed, "succeeded"), counted(tasks.Failed, "failed")}
	if !v.Live {
		row.Open, row.Copying = false, 0
		row.division = divide(append(finished, counted(tasks.Total-row.Done, "not done"))...)
		return row
	}
	row.division = divide(append(finished, counted(tasks.Running, "running"), counted(tasks.Waiting, "waiting"))...)
	if row.Done > tasks.Resumed && row.Done < tasks.Total && !tasks.Open && !tasks.Started.IsZero() && v.Now.After(tasks.Started) {
		row.Rate = float64(row.Done-tasks.Resumed) / v.Now.Sub(tasks.Started).Seconds()
	}
	// Once none waits, the end depends on the slowest that runs, of which the rate says nothing.
	if row.Rate > 0 && tasks.Waiting > 0 {
		row.Remaining = layout.Duration(time.Duration(float64(tasks.Total-row.Done) / row.Rate * float64(time.Second)))
	}
	return row
}
