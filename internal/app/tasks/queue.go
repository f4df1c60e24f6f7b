// Package tasks keeps track of a service's tasks: many short commands that run in a few containers.
//
// Each of those containers runs a worker, which asks the master for a task whenever it is free, so
// a task is tied to a container only once it is about to start. This package is the master's side.
// It does no I/O and reads no clock. The worker is in package agent.
package tasks

import (
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

// A state is how often a task has failed so far, or one of the three final values.
type state = byte

const (
	resumed   state = 253 // It succeeded in an earlier application.
	succeeded state = 254
	failed    state = 255
)

func isFinal(s state) bool { return s >= resumed }

// maxDeferred is how many failed tasks may wait for a different worker.
const maxDeferred = 64

// A Queue knows where each task of one service stands, in one byte a task. It is not safe for
// concurrent use.
type Queue struct {
	service string
	rules   spec.Tasks
	header
	states []state
	counts counts
	// firstFailed is shared with those who have asked for the progress, so it is replaced and never changed.
	firstFailed []int
	// durable is how many of the tasks the journal knows of. No other is handed out, since the next
	// attempt could give its number to a different input.
	durable int

	cursor int // Every task before this one has been handed out at least once.
	// returned are tasks that a worker gave back or lost, and again are those that have failed. The
	// oldest is first. An entry is stale if its task is not available.
	returned, again []int
	// holders counts the workers that have each unfinished task, and failedOn lists those in which it has failed.
	holders  map[int]int
	failedOn map[int][]*worker
	// copied holds the unfinished tasks that have had their one copy.
	copied map[int]bool
	recent durations

	workers map[string]*worker // The key is the worker's container.
	// busy counts the workers that have a task to run, and expected also those that are on their way.
	busy, expected int
	// workersChanged is when a worker last came or went, or one more was expected.
	workersChanged time.Time
	// waiters are the workers whose turns have no answer yet.
	waiters map[*worker]bool
	// awaited holds the workers that may have got further than an earlier attempt's journal says.
	awaited map[*worker]bool
	// news is what the next Review has to tell.
	news Review

	// These say what has changed since TakeChanges.
	takenHeader  header
	dirtyPages   map[int]bool
	dirtyWorkers map[string]bool
	// writing holds the workers as they were at the last TakeChanges, until Committed.
	writing map[*worker]workerRecord
}

// The succeeded do not include the resumed.
type counts struct{ resumed, succeeded, failed int }

// NewQueue returns a service's tasks, of which done need not run. It goes on from what earlier attempts
// saved: a task that was running stays with its container until that reports a result or ends.
func NewQueue(service string, rules spec.Tasks, done api.Ranges, saved journal.Entries) (*Queue, error) {
	q := &Queue{
		service: service, rules: rules, states: make([]state, rules.Count),
		holders: map[int]int{}, failedOn: map[int][]*worker{}, copied: map[int]bool{},
		workers: map[string]*worker{}, waiters: map[*worker]bool{}, awaited: map[*worker]bool{},
		dirtyPages: map[int]bool{}, dirtyWorkers: map[string]bool{}, writing: map[*worker]workerRecord{},
	}
	for _, span := range done {
		if err := q.checkTasks(span[:]); err != nil {
			return nil, err
		}
		for task := span[0]; task <= span[1]; task++ {
			q.states[task] = resumed
		}
	}
	return q, q.restore(saved)
}

func (q *Queue) finished(task int) bool { return isFinal(q.states[task]) }

func (q *Queue) available(task int) bool { return !q.finished(task) && q.holders[task] == 0 }

func (q *Queue) checkTasks(tasks []int) error {
	for _, task := range tasks {
		if task < 0 || task >= len(q.states) {
			return records.Refusal(records.ErrInvalid, "service %s has no task %d", q.service, task)
		}
	}
	return nil
}

// IsOpen reports whether anyone may still add tasks.
func (q *Queue) IsOpen() bool { return q.rules.Open && !q.Closed }

// IsDrained reports whether every task that there will ever be has finished.
func (q *Queue) IsDrained() bool { return q.Unfinished() == 0 && !q.IsOpen() }

// Enqueue adds tasks. After the close only a task of this queue may, so that work which finds more
// work can be closed at once, and ends when none is left.
func (q *Queue) Enqueue(add api.Enqueue, container string) (api.Enqueued, error) {
	var size int64
	for _, input := range add.Inputs {
		size += int64(len(input)) + 1
	}
	switch {
	case !q.rules.Open:
		return api.Enqueued{}, records.Refusal(records.ErrInvalid, `service %s takes no more tasks, since its spec lacks "tasks: {open: true}"`, q.service)
	case size > 0 && q.Closed && (q.workers[container] == nil || q.IsDrained()):
		return api.Enqueued{}, records.Refusal(records.ErrInvalid, "the queue of service %s is closed", q.service)
	case q.EnqueuedBytes+size > api.MaxEnqueuedBytes:
		return api.Enqueued{}, records.Refusal(records.ErrTooLarge, "the inputs of service %s would pass the limit of %d GiB", q.service, api.MaxEnqueuedBytes>>30)
	}
	added := api.Enqueued{First: len(q.states), Count: len(add.Inputs)}
	q.states = append(q.states, make([]state, added.Count)...)
	q.Enqueued, q.EnqueuedBytes, q.Closed = q.Enqueued+added.Count, q.EnqueuedBytes+size, q.Closed || add.Close
	return added, nil
}

// record counts one run of a task, which its worker no longer holds. After a master's restart, runs can
// be reported in any order, so another worker may hold the task by now.
func (q *Queue) record(w *worker, result api.Result, now time.Time) {
	task := result.Task
	switch {
	case q.finished(task):
		return
	case result.Exit == 0:
		q.states[task] = succeeded
		q.counts.succeeded++
		q.noteSuccess(w, result)
	case int(q.states[task]) < q.rules.Retries:
		q.states[task]++
		q.again = append(q.again, task)
		q.noteFailure(w, task, now)
	case q.rules.Speculate && q.holders[task] > 0:
		return // The other run may yet succeed, and so has the last word.
	default:
		q.states[task] = failed
		if q.counts.failed++; q.counts.failed == 1 {
			q.FailedExit = result.Exit
		}
		if at, _ := slices.BinarySearch(q.firstFailed, task); at < api.KeptFailures {
			q.firstFailed = slices.Concat(q.firstFailed[:at], []int{task}, q.firstFailed[at:min(len(q.firstFailed), api.KeptFailures-1)])
		}
		q.noteFailure(w, task, now)
	}
	if q.dirtyPages[task/pageSize] = true; q.finished(task) {
		q.supersede(task)
		delete(q.holders, task)
		delete(q.failedOn, task)
		delete(q.copied, task)
	}
}

// nextWaiting chooses a worker's next task, and says whether that has never been handed out. Reruns go
// first, so that a lasting failure shows early. While there is other work, a failed task is kept from
// the workers that it failed in, so that one bad node cannot use up its retries.
func (q *Queue) nextWaiting(w *worker, now time.Time) (task int, fresh, found bool) {
	for ; len(q.returned) > 0; q.returned = q.returned[1:] {
		if q.available(q.returned[0]) {
			break
		}
	}
	q.again = slices.DeleteFunc(q.again, func(task int) bool { return !q.available(task) })
	standsBack := now.Before(q.standsBackUntil(w))
	if standsBack && len(w.failures) >= failuresToPause {
		return 0, false, false
	}
	if len(q.returned) > 0 {
		return q.returned[0], false, true
	}
	fresh = q.hasFresh()
	takesOwn := !standsBack && (!fresh || len(q.again) > maxDeferred)
	for _, task := range q.again {
		if takesOwn || !slices.Contains(q.failedOn[task], w) {
			return task, false, true
		}
	}
	return q.cursor, fresh, fresh
}

// hasFresh moves the cursor to the next task that has never been handed out, if there is one.
func (q *Queue) hasFresh() bool {
	for q.cursor < q.durable && !q.available(q.cursor) {
		q.cursor++
	}
	return q.cursor < q.durable
}
