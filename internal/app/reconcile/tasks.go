package reconcile

import (
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/tasks"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

// workerWait is how long a new attempt holds back tasks for a worker that may have results for it,
// and has neither called nor ended. It outlasts a call to a master that has frozen.
const workerWait = 2 * time.Minute

// openTasks gives a service its queue of tasks, if it has any. It follows the restoring of containers.
func (r *Reconciler) openTasks(g *group, saved journal.Entries, now time.Time) (err error) {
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
	if len(g.tasks.Workers()) > 0 {
		r.at(now.Add(workerWait), func(time.Time) { g.tasks.StopWaiting() })
	}
	return nil
}

// TakeTurn records the results that a worker brings. The answer has its next task, or none if it is
// to exit.
//
// It takes no result from a container that has ended, nor the last one from a container that the
// master has told to stop. That exit code may be the task's answer to TERM, so the task runs again.
func (r *Reconciler) TakeTurn(service string, id records.ContainerID, turn api.Turn, now time.Time) (tasks.Answer, error) {
	g := r.groups[service]
	if g == nil || g.tasks == nil {
		return tasks.Answer{}, records.Refusal(records.ErrNotFound, "no service %q has tasks", service)
	}
	c := r.containers[id]
	switch {
	case r.ending() || c == nil && r.mayHaveHad(id):
		return tasks.Answer{}, nil
	case c != nil && c.instance.group != g:
		return tasks.Answer{}, records.Refusal(records.ErrInvalid, "%s is not a worker of service %s", id, service)
	}
	r.markForReview(g)
	if c != nil && c.stopping {
		if turn.Running == nil {
			turn = api.Turn{Number: turn.Number - 1, Earlier: turn.Earlier}
		}
		return tasks.Answer{}, g.tasks.Report(id.String(), turn)
	}
	return g.tasks.TakeTurn(id.String(), turn, now)
}

// Committed says that the Changes of the last Reconcile are in the journal.
func (r *Reconciler) Committed() {
	r.events.durable = r.events.saved
	for _, g := range r.services {
		if g.tasks != nil {
			g.tasks.Committed()
		}
	}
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
