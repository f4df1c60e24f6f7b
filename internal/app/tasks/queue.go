// Package tasks keeps track of a service's tasks: many short commands that run in a few containers.
//
// Each of those containers runs a worker, which asks the master for a task whenever it is free, so
// a task is tied to a container only once it can start. This package is the master's side. It does
// no I/O and reads no clock. The worker is in package agent.
package tasks

import (
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/journal"
)

// A state is how often a task has failed so far, or one of the two final values.
type state = byte

const (
	succeeded state = 254
	failed    state = 255
)

// maxDeferred is how many failed tasks may wait for a different worker.
const maxDeferred = 64

// A Queue knows where each task of one service stands, in one byte a task. It is not safe for
// concurrent use.
type Queue struct {
	service string
	states  []state
	retries int
	counts  counts
	// started is when the first task was handed out.
	started time.Time

	cursor  int                // Every task before this one has been handed out at least once.
	again   []rerun            // The oldest is first. An entry is stale if its task is not available.
	holders map[int]string     // This gives the container in which each running task is.
	workers map[string]*worker // The key is the worker's container.
	// awaited holds the workers that may have got further than an earlier attempt's journal says.
	awaited map[string]bool

	// These say what has changed since TakeChanges.
	dirtyHeader  bool
	dirtyPages   map[int]bool
	dirtyWorkers map[string]bool
	// writing holds the workers' turns as of the last TakeChanges, until Committed.
	writing map[*worker]int
}

type counts struct{ succeeded, failed int }

// A rerun is a task that is to run again.
type rerun struct {
	task     int
	failedOn string // This is the container to avoid, if any.
}

// NewQueue returns a service's count tasks, each of which may run again retries times if it fails.
// It goes on from what earlier attempts saved: a task that was running stays with its container
// until that reports a result or ends.
func NewQueue(service string, count, retries int, saved journal.Entries) (*Queue, error) {
	q := &Queue{
		service: service, states: make([]state, count), retries: retries,
		holders: map[int]string{}, workers: map[string]*worker{}, awaited: map[string]bool{},
		dirtyPages: map[int]bool{}, dirtyWorkers: map[string]bool{}, writing: map[*worker]int{},
	}
	return q, q.restore(saved)
}

func (q *Queue) finished(task int) bool { return q.states[task] >= succeeded }

func (q *Queue) available(task int) bool { return !q.finished(task) && q.holders[task] == "" }

// record counts one run of a task. After a master's restart, runs can be reported in any order, so
// another container may hold the task by now.
func (q *Queue) record(container string, result api.Result) {
	task := result.Task
	switch {
	case q.finished(task):
		return
	case result.Exit == 0:
		q.states[task] = succeeded
		q.counts.succeeded++
	case int(q.states[task]) >= q.retries:
		q.states[task] = failed
		q.counts.failed++
	default:
		q.states[task]++
		q.again = append(q.again, rerun{task, container})
	}
	q.dirtyPages[task/pageSize] = true
	if q.finished(task) || q.holders[task] == container {
		delete(q.holders, task)
	}
}

// pick chooses a container's next task. Reruns go first, so that a lasting failure shows early.
// While there is other work, a failed task is kept from the container that it failed in, so that one
// bad node cannot use up its retries.
func (q *Queue) pick(container string) (int, bool) {
	q.again = slices.DeleteFunc(q.again, func(r rerun) bool { return !q.available(r.task) })
	for q.cursor < len(q.states) && !q.available(q.cursor) {
		q.cursor++
	}
	fresh := q.cursor < len(q.states)
	for _, r := range q.again {
		if r.failedOn != container || !fresh || len(q.again) > maxDeferred {
			return r.task, true
		}
	}
	if fresh {
		q.cursor++
	}
	return q.cursor - 1, fresh
}
