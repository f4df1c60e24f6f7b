// Package tasks keeps track of a service's tasks: many short commands that run in a few containers.
//
// Each of those containers runs a worker, which asks the master for a task whenever it is free, so
// a task is tied to a container only once it can start. This package is the master's side. It does
// no I/O and reads no clock. The worker is in package agent.
package tasks

import (
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/journal"
	"github.com/bobbin/bobbin/records"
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

	// These say what has changed since TakeChanges.
	dirtyHeader  bool
	dirtyPages   map[int]bool
	dirtyWorkers map[string]bool
}

type counts struct{ succeeded, failed int }

// A rerun is a task that is to run again.
type rerun struct {
	task     int
	failedOn string // This is the container to avoid, if any.
}

// A worker is remembered by its latest turn, and the task that it was given for that turn.
type worker struct {
	Turn int `json:"turn"`
	Task int `json:"task"`
}

// NewQueue returns a service's count tasks, each of which may run again retries times if it fails.
// It goes on from what earlier attempts saved: a task that was running stays with its container
// until that reports a result or ends.
func NewQueue(service string, count, retries int, saved journal.Entries) (*Queue, error) {
	q := &Queue{
		service: service, states: make([]state, count), retries: retries,
		holders: map[int]string{}, workers: map[string]*worker{},
		dirtyPages: map[int]bool{}, dirtyWorkers: map[string]bool{},
	}
	return q, q.restore(saved)
}

func (q *Queue) finished(task int) bool { return q.states[task] >= succeeded }

func (q *Queue) available(task int) bool { return !q.finished(task) && q.holders[task] == "" }

// TakeTurn records the result that a worker brings, and gives it its next task. It returns nil if
// no task is waiting. Repeating a turn counts its result once, and returns the same task.
func (q *Queue) TakeTurn(container string, turn api.Turn, now time.Time) (*int, error) {
	result := turn.Finished
	if result != nil && (result.Task < 0 || result.Task >= len(q.states)) {
		return nil, records.Refusal(records.ErrInvalid, "service %s has no task %d", q.service, result.Task)
	}
	if previous := q.workers[container]; previous != nil && turn.Number <= previous.Turn {
		return new(previous.Task), nil
	}
	if result != nil {
		q.record(container, *result)
	}
	// After the master's restart, the worker may still be down for an earlier task, whose result was lost.
	q.removeWorker(container)

	task, found := q.pick(container)
	if !found {
		return nil, nil
	}
	q.holders[task] = container
	q.workers[container] = &worker{Turn: turn.Number, Task: task}
	q.dirtyWorkers[container] = true
	if q.started.IsZero() {
		q.started, q.dirtyHeader = now, true
	}
	return &task, nil
}

// record takes a success from any container, but a failure only from the one that holds the task.
// If another holds it, or none does, the task is due to run again anyway.
func (q *Queue) record(container string, result api.Result) {
	switch task := result.Task; {
	case q.finished(task):
	case result.Exit == 0:
		q.setState(task, succeeded)
		q.counts.succeeded++
	case q.holders[task] != container:
	case int(q.states[task]) >= q.retries:
		q.setState(task, failed)
		q.counts.failed++
	default:
		q.setState(task, q.states[task]+1)
		q.again = append(q.again, rerun{task, container})
	}
}

func (q *Queue) setState(task int, to state) {
	q.states[task] = to
	q.dirtyPages[task/pageSize] = true
	delete(q.holders, task)
}

// removeWorker forgets a worker. A task that it still holds runs again, without using a retry.
func (q *Queue) removeWorker(container string) {
	w := q.workers[container]
	if w == nil {
		return
	}
	if q.holders[w.Task] == container {
		delete(q.holders, w.Task)
		q.again = append(q.again, rerun{task: w.Task})
	}
	delete(q.workers, container)
	q.dirtyWorkers[container] = true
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

// ContainerEnded takes back the task that a container was running, if any. With blameTask, as when
// the container passed its memory limit, that run counts as a failure. The result says whether there
// was a task to blame.
func (q *Queue) ContainerEnded(container string, blameTask bool) (blamed bool) {
	w := q.workers[container]
	if blamed = blameTask && w != nil && q.holders[w.Task] == container; blamed {
		q.record(container, api.Result{Task: w.Task, Exit: 1})
	}
	q.removeWorker(container)
	return blamed
}

// Workers returns, sorted, the containers that have been given a task and have not ended.
func (q *Queue) Workers() []string { return slices.Sorted(maps.Keys(q.workers)) }
