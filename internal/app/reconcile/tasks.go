package reconcile

import (
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/journal"
	"github.com/bobbin/bobbin/internal/app/tasks"
	"github.com/bobbin/bobbin/records"
)

// openTasks gives a service its queue of tasks, if it has any. It follows the restoring of containers.
func (r *Reconciler) openTasks(g *group, saved journal.Entries) (err error) {
	wanted := g.spec.Tasks
	if wanted == nil {
		return nil
	}
	if g.tasks, err = tasks.NewQueue(g.key, wanted.Count, wanted.Retries, saved); err != nil {
		return err
	}
	// A worker that was scaled away keeps its task until its container ends. The journal no longer
	// names that container, so this attempt would never hear of its end.
	for _, worker := range g.tasks.Workers() {
		if id, err := records.ParseContainerID(worker); err != nil || r.containers[id] == nil {
			g.tasks.ContainerEnded(worker, false)
		}
	}
	return nil
}

// TakeTurn records the result that a worker brings, and returns its next task, or nil if it is to exit.
//
// It takes no result from a container that the master has told to stop, or that has ended. The
// task's exit code may then be its answer to TERM, whatever it is, so the task runs again.
func (r *Reconciler) TakeTurn(service string, id records.ContainerID, turn api.Turn, now time.Time) (*int, error) {
	g := r.groups[service]
	if g == nil || g.tasks == nil {
		return nil, records.Refusal(records.ErrNotFound, "no service %q has tasks", service)
	}
	if r.ending() || r.holder(id) == nil && r.mayHaveHad(id) {
		return nil, nil
	}
	r.markForReview(g)
	return g.tasks.TakeTurn(id.String(), turn, now)
}

// noteFinishedTasks acts on the end of a service's last task.
func (r *Reconciler) noteFinishedTasks(g *group) {
	if g.tasks == nil || g.tasks.Unfinished() > 0 || g.tasksNoted {
		return
	}
	g.tasksNoted, r.summary.Done = true, true
	if g.hasFailedTasks() && !g.spec.AllowFailures {
		r.fail("Service %s failed: %s", g.key, g.tasks.Summary())
	}
}

// trimWorkers drops the workers that would find no task by the time they started.
func (r *Reconciler) trimWorkers(g *group) {
	if g.tasks == nil {
		return
	}
	if spare := g.counts.sum(backingOff, held) - g.tasks.Progress().Waiting; spare > 0 {
		r.shrink(g, spare, held)
	}
}

func (g *group) hasWaitingTasks() bool { return g.tasks != nil && g.tasks.Progress().Waiting > 0 }

func (g *group) hasFailedTasks() bool { return g.tasks != nil && g.tasks.Progress().Failed > 0 }

// owesTasks reports whether tasks are left that workers may yet run. A service
// whose workers have failed, and are allowed to, has given up on the rest.
func (g *group) owesTasks() bool {
	return g.tasks != nil && g.tasks.Unfinished() > 0 && g.counts[failed] == 0
}
