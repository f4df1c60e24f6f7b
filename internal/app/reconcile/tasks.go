package reconcile

import (
	"cmp"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/tasks"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

// workerWait is how long a new attempt holds back tasks for a worker that may have results for it,
// and has neither called nor ended. It outlasts a call to a master that has frozen.
const workerWait = 2 * time.Minute

// supersededWait is how long a worker has to stop a superseded run and exit, once no task is left.
// Its node may be what made it slow, so the stage's end does not depend on it.
const supersededWait = 5 * time.Second

// Enqueued is some tasks that have been added to a service, with the numbers from First on.
type Enqueued struct {
	Service string
	First   int
	Inputs  []string
}

// openTasks gives a service its queue of tasks, if it has any. It follows the restoring of containers.
func (r *Reconciler) openTasks(g *group, saved journal.Entries, now time.Time) (err error) {
	wanted := g.spec.Tasks
	if wanted == nil {
		return nil
	}
	if g.tasks, err = tasks.NewQueue(g.key, *wanted, g.resumed(), saved); err != nil {
		return err
	}
	// A worker that was scaled away keeps its task until its container ends. The journal no longer
	// names that container, so this attempt would never hear of its end.
	for _, worker := range g.tasks.Workers() {
		if id, err := records.ParseContainerID(worker); err != nil || r.containers[id] == nil {
			g.tasks.ContainerEnded(worker, 0, now)
		}
	}
	if len(g.tasks.Workers()) > 0 {
		r.at(now.Add(workerWait), func(time.Time) {
			g.tasks.StopWaiting()
			r.markForReview(g)
		})
	}
	return nil
}

// TakeTurn records the results that a worker brings. The answer has its next task, or none if it is
// to exit.
//
// It takes no result from a container that has ended, nor the last one from a container that the
// master has told to stop. That exit code may be the task's answer to TERM, so the task runs again.
func (r *Reconciler) TakeTurn(service string, id records.ContainerID, turn api.Turn, now time.Time) (tasks.Answer, error) {
	g, err := r.findTasks(service)
	if err != nil {
		return tasks.Answer{}, err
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
		if turn.Running == nil && turn.Finished != nil {
			turn.Number, turn.Finished = turn.Number-1, nil
		}
		return tasks.Answer{}, g.tasks.Report(id.String(), turn, now)
	}
	return g.tasks.TakeTurn(id.String(), turn, now)
}

func (r *Reconciler) findTasks(service string) (*group, error) {
	if g := r.groups[service]; g != nil && g.tasks != nil {
		return g, nil
	}
	return nil, records.Refusal(records.ErrNotFound, "no service %q has tasks", service)
}

// Enqueue adds tasks to an open queue, and may close it. The caller is zero for the application's owner.
func (r *Reconciler) Enqueue(service string, add api.Enqueue, caller records.ContainerID) (api.Enqueued, error) {
	g, err := r.findTasks(service)
	if err != nil {
		return api.Enqueued{}, err
	}
	total := len(add.Inputs)
	for _, other := range r.services {
		if other.tasks != nil {
			total += other.tasks.Progress().Total
		}
	}
	switch {
	case r.ending() && len(add.Inputs) > 0:
		return api.Enqueued{}, records.Refusal(records.ErrEnding, "the application is ending")
	case total > spec.MaxTasks:
		return api.Enqueued{}, records.Refusal(records.ErrTooLarge, "the application would pass the limit of %d tasks", spec.MaxTasks)
	}
	added, err := g.tasks.Enqueue(add, caller.String())
	if added.Count > 0 {
		r.effects.Enqueued = append(r.effects.Enqueued, Enqueued{service, added.First, add.Inputs})
	}
	r.markForReview(g)
	return added, err
}

// TaskStates says where count of a service's tasks stand, from first on.
func (r *Reconciler) TaskStates(service string, first, count int) (api.TaskStates, error) {
	g, err := r.findTasks(service)
	if err != nil {
		return api.TaskStates{}, err
	}
	return g.tasks.States(first, count)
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
func (r *Reconciler) noteFinishedTasks(g *group, now time.Time) {
	if g.tasks == nil || !g.tasks.IsDrained() || g.tasksNoted {
		return
	}
	g.tasksNoted, r.summary.Done = true, true
	if g.hasFailedTasks() && !g.spec.AllowFailures {
		r.fail(failureOf(cmp.Or(g.tasks.FailedExit, 1)), "Service %s failed: %s", g.key, g.tasks.Summary())
	} else if g.spec.Tasks.Speculate {
		r.at(now.Add(supersededWait), func(time.Time) {
			for _, in := range g.activeByIndex() {
				r.retire(in, succeeded)
			}
		})
	}
}

// reviewWorkers gives a service as many workers as its tasks have use for, wakes those that are to go
// on, and replaces those that are unfit.
func (r *Reconciler) reviewWorkers(g *group, now time.Time) {
	if g.tasks == nil {
		return
	}
	// A worker that has no container yet is spare if it would find no task by the time it started.
	unassigned := g.tasks.Unassigned()
	spare := g.counts.sum(backingOff, held) - unassigned
	if spare > 0 {
		r.shrink(g, spare, held)
	} else if more := min(-spare, g.wanted-len(g.instances), g.tasks.Busy()+unassigned-g.counts.active()); more > 0 && g.isElastic() {
		r.grow(g, more)
	}
	review := g.tasks.Review(g.counts.active(), now)
	for _, worker := range review.Woken {
		if id, err := records.ParseContainerID(worker); err == nil {
			r.effects.Notified = append(r.effects.Notified, id)
		}
	}
	for _, worker := range review.Unfit {
		if id, err := records.ParseContainerID(worker); err == nil && r.holder(id) != nil {
			c := r.containers[id]
			c.unfit = true
			r.countHostFailure(g, c.node.Host(), now)
			r.replace(c.instance)
			r.notifyAgent(c)
		}
	}
	if next := review.Next; !next.IsZero() && (next.Before(g.workersDue) || !g.workersDue.After(now)) {
		g.workersDue = next
		r.at(next, func(time.Time) { r.markForReview(g) })
	}
}

// unfitWorker follows the description of a worker that was replaced for its failures.
const unfitWorker = "kept failing tasks that then succeeded elsewhere, so it was replaced, and "

// isElastic reports whether the service's workers come and go with its queue, up to the number that is wanted.
func (g *group) isElastic() bool { return g.tasks != nil && g.spec.Tasks.Open }

func (g *group) hasWaitingTasks() bool { return g.tasks != nil && g.tasks.Unassigned() > 0 }

func (g *group) hasFailedTasks() bool { return g.tasks != nil && g.tasks.Progress().Failed > 0 }

// owesTasks reports whether tasks are left, or may come, that workers may yet run. A service
// whose workers have failed, and are allowed to, has given up on the rest.
func (g *group) owesTasks() bool {
	return g.tasks != nil && !g.tasks.IsDrained() && (g.counts[failed] == 0 || g.isElastic() && g.counts[failed] < g.wanted)
}
