package reconcile

import "github.com/bobbin/bobbin/internal/app/api"

// UpdateTasks takes the progress of a service with tasks, whose instances are
// its workers. Once every task is settled, failure says which of them failed.
func (r *Reconciler) UpdateTasks(service string, progress api.TaskProgress, failure func() string) {
	g := r.groups[service]
	owed := g.tasks == nil || g.tasks.Waiting+g.tasks.Running > 0
	g.tasks = &progress
	r.touch(g)
	if !owed || progress.Waiting+progress.Running > 0 {
		return
	}
	r.summary.Done = true
	if progress.Failed == 0 {
		return
	}
	if g.failedTasks = failure(); !g.spec.AllowFailures {
		r.fail("Service %s failed: %s", service, g.failedTasks)
	}
}

// trimWorkers drops the workers that would find no task by the time they started.
func (r *Reconciler) trimWorkers(g *group) {
	if g.tasks == nil {
		return
	}
	if spare := g.counts.sum(resting, held) - g.tasks.Waiting; spare > 0 {
		r.shrink(g, spare, held)
	}
}

func (g *group) hasWaitingTasks() bool { return g.tasks != nil && g.tasks.Waiting > 0 }

// owesTasks reports whether tasks are left that workers may yet run. A service
// whose workers have failed, and are allowed to, has given up on the rest.
func (g *group) owesTasks() bool {
	return g.tasks != nil && g.tasks.Waiting+g.tasks.Running > 0 && g.counts[failed] == 0
}
