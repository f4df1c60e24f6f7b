package tasks

import (
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// A short task takes less time than a write to the journal, so a worker is given its next task
// before its last result is saved. Two rules keep a master's crash from running a task twice.
//
// The worker repeats each result in its later turns until it hears that the result is saved. And
// the next master hands out nothing until it has heard from each worker that the journal marks as
// Ahead. That wait is short, because a worker whose task takes a while has the mark taken off.

// maxUnsaved is how many results a worker may gather before it has to wait for the journal.
const maxUnsaved = 256

// noTask is the Task of a worker that has none.
const noTask = -1

// A worker is remembered by its latest turn, and the task that it was given for that turn.
type worker struct {
	Turn int `json:"turn"`
	Task int `json:"task"`
	// Ahead means that its next turn may be answered before it is in the journal.
	Ahead bool `json:"ahead,omitempty"`
	// saved is its latest turn that is in the journal.
	saved int
}

// An Answer is what a worker's turn leads to.
type Answer struct {
	api.Assignment
	// Early means that it may be sent before the turn is in the journal.
	Early bool
	// Deferred means that there is no answer yet, and the turn must be taken again later.
	Deferred bool
}

// TakeTurn records the results that a worker brings, and gives it its next task, if one is waiting.
// Repeating a turn counts its results once, and gives the same task.
func (q *Queue) TakeTurn(container string, turn api.Turn, now time.Time) (Answer, error) {
	w := q.workers[container]
	early := w != nil && w.Ahead && turn.Number > w.Turn && len(turn.Earlier) < maxUnsaved
	if err := q.Report(container, turn); err != nil {
		return Answer{}, err
	}
	w = q.workers[container]
	answer := Answer{Assignment: api.Assignment{Saved: w.saved}}
	switch {
	case turn.Number < w.Turn:
		// The worker has given up on this call, and made a later one.
	case turn.Running != nil:
		w.Ahead, q.dirtyWorkers[container] = false, true
		if !q.finished(*turn.Running) {
			w.Task, q.holders[*turn.Running] = *turn.Running, container
		}
	case w.Task != noTask:
		answer.Task = new(w.Task)
	case len(q.awaited) > 0:
		answer.Deferred = true
	default:
		task, found := q.pick(container)
		q.dirtyWorkers[container] = true
		if w.Ahead = found; !found {
			break // A worker that is to exit must wait, since nobody could send its results again.
		}
		w.Task, q.holders[task] = task, container
		answer.Task, answer.Early = &task, early
		if q.started.IsZero() {
			q.started, q.dirtyHeader = now, true
		}
	}
	return answer, nil
}

// Report records those of a turn's results that are new, and hands out nothing.
func (q *Queue) Report(container string, turn api.Turn) error {
	results := slices.Clip(turn.Earlier)
	if turn.Finished != nil {
		results = append(results, *turn.Finished)
	}
	for _, result := range results {
		if err := q.checkTask(result.Task); err != nil {
			return err
		}
	}
	if turn.Running != nil {
		if err := q.checkTask(*turn.Running); err != nil {
			return err
		}
	}
	w := q.workers[container]
	if w == nil {
		w = &worker{Task: noTask}
		q.workers[container] = w
	}
	delete(q.awaited, container)
	if newTurns := turn.Number - w.Turn; newTurns > 0 {
		for _, result := range results[max(0, len(results)-newTurns):] {
			q.record(container, result)
		}
		q.takeBack(container, w)
		w.Turn, q.dirtyWorkers[container] = turn.Number, true
	}
	return nil
}

func (q *Queue) checkTask(task int) error {
	if task < 0 || task >= len(q.states) {
		return records.Refusal(records.ErrInvalid, "service %s has no task %d", q.service, task)
	}
	return nil
}

// takeBack leaves a worker with no task. One that it still holds runs again, without using a retry.
func (q *Queue) takeBack(container string, w *worker) {
	if q.holders[w.Task] == container {
		delete(q.holders, w.Task)
		q.again = append(q.again, rerun{task: w.Task})
	}
	w.Task = noTask
}

// ContainerEnded takes back the task that a container was running, if any. With blameTask, as when
// the container passed its memory limit, that run counts as a failure. The result says whether there
// was a task to blame.
func (q *Queue) ContainerEnded(container string, blameTask bool) (blamed bool) {
	w := q.workers[container]
	if w == nil {
		return false
	}
	blamed = blameTask && q.holders[w.Task] == container
	// If it ended between attempts, the journal may name a task that it had long finished.
	if blamed && !q.awaited[container] {
		q.record(container, api.Result{Task: w.Task, Exit: 1})
	}
	q.takeBack(container, w)
	delete(q.workers, container)
	delete(q.awaited, container)
	q.dirtyWorkers[container] = true
	return blamed
}

// StopWaiting hands out tasks again, even if some workers have not been heard from.
func (q *Queue) StopWaiting() { clear(q.awaited) }

// Workers returns, sorted, the containers that have taken a turn and have not ended.
func (q *Queue) Workers() []string { return slices.Sorted(maps.Keys(q.workers)) }
