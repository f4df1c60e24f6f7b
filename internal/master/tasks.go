package master

import (
	"fmt"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/control"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/internal/reconcile"
	"github.com/bobbin/bobbin/internal/spec"
	"github.com/bobbin/bobbin/records"
)

// taskBook is the tasks of one service. The master calls it with its own lock
// held, and after master.wake reads Progress again.
type taskBook interface {
	Progress() control.TaskProgress
	// Failure says which tasks failed, once all are settled.
	Failure() string
	// ContainerEnded takes back the tasks of a worker, at no charge if it is blameless.
	// It reports whether a task was blamed for the end, rather than the worker.
	ContainerEnded(id records.ContainerID, blameless bool) (taskBlamed bool)
}

// taskFiles returns what the submitter ships for the services' tasks.
func taskFiles(*spec.Spec) ([]am.File, error) { return nil, nil }

// openTasks fills m.books from the spec and the journal.
func (m *master) openTasks(journal.Entries) error {
	for name, service := range m.Spec.Services {
		if service.Tasks != nil {
			return fmt.Errorf("service %s: this build cannot run tasks", name)
		}
	}
	return nil
}

// mountTasks adds the workers' routes to the control API.
func (m *master) mountTasks(*mux.Router) {}

// workerCommand returns what the containers of a service with tasks run.
func workerCommand(launch reconcile.Launch) []string {
	return append([]string{program, "worker", "--"}, launch.Spec.Argv()...)
}
