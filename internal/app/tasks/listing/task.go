package listing

import (
	"github.com/bobbin/bobbin/internal/app/tasks/index"
	"github.com/bobbin/bobbin/internal/logs"
)

// A Task has the run that gives its result: its first success, or else its latest run.
type Task struct {
	index.Run
	Service string
	State   State
	// Container is where that run was. It is nil if there was none, or its logs are gone, and the Run
	// then has only the task's number and input.
	Container *logs.Container
	// Runs counts all the runs that the logs tell of.
	Runs int
	// FromTable means that its input is a JSON object of a row's columns.
	FromTable bool
}

// State says how a task stands.
type State string

// The states. While the application runs, a task that has failed or been interrupted may yet run again.
const (
	Waiting     State = "waiting"
	Running     State = "running"
	Succeeded   State = "succeeded"
	Failed      State = "failed"
	Interrupted State = "interrupted" // its container ended first
	Unstarted   State = "unstarted"   // the application ended first
	Resumed     State = "resumed"     // an earlier application ran it
	// Unfinished is a task with no result and no run to show, which may have started in a container
	// whose logs are gone.
	Unfinished State = "unfinished"
)

// A result is what the master has recorded of a task.
type result uint8

const (
	noResult result = iota
	succeeded
	failed
	resumed
)

// stateOf goes by the task's run if it has one, and otherwise by what the master recorded. But where
// results are saved, only the master knows whether that of a run which exited with 0 has been.
func (l *List) stateOf(t *Task, recorded result, saved bool) State {
	switch {
	case recorded == resumed:
		return Resumed
	case t.Succeeded() && !saved || recorded == succeeded:
		return Succeeded
	case t.Exit != nil && !t.Succeeded():
		return Failed
	case t.Container != nil && (t.Container.Ended || l.ended):
		return Interrupted
	case recorded == failed:
		return Failed
	case t.Container != nil:
		return Running
	case !l.ended:
		return Waiting
	case l.unread != nil:
		return Unfinished
	}
	return Unstarted
}
