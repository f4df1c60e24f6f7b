package tasks

import (
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
)

// A short task takes less time than a write to the journal, so a worker is given its next task
// before its last result is saved. Two rules keep a master's crash from running a task twice.
//
// The worker repeats each result in its later turns until it hears that the result is saved. And
// the next master hands out nothing until it has heard from each worker that the journal marks as
// Ahead. That wait is short, because a worker whose task takes a while has the mark taken off.

// maxUnsaved is how many results a worker may gather before it has to wait for the journal.
const maxUnsaved = 256

// exitBySignal, plus a signal's number, is the exit code of a process that the signal has ended.
const exitBySignal = 128

// A workerRecord is what the journal holds of a worker.
type workerRecord struct {
	// Turn is the number of its latest turn.
	Turn int `json:"turn"`
	// Tasks are those that it is to run, in order, and has had Since the given time.
	Tasks []int     `json:"tasks,omitempty"`
	Since time.Time `json:"since,omitzero"`
	// Saving are those that it has run, and will report once their results are durable.
	Saving []int `json:"saving,omitempty"`
	// Ahead means that its next turn may be answered before it is in the journal.
	Ahead bool `json:"ahead,omitempty"`
}

type worker struct {
	workerRecord
	trust
	container string
	// call is the Call of its latest turn with this attempt.
	call int
	// saved is its latest turn that is in the journal, and aheadSaved means that its mark is there.
	saved      int
	aheadSaved bool
	// idleSince is when it first asked in vain for the task that it still lacks.
	idleSince time.Time
}

// An Answer is what a worker's turn leads to.
type Answer struct {
	api.Assignment
	// Early means that it may be sent before the turn is in the journal.
	Early bool
	// Deferred means that there is no answer yet. A Review names the worker when the turn should be taken again.
	Deferred bool
	// Urgent means that new tasks are on their way to the journal, so that Review should come at once.
	Urgent bool
}

// TakeTurn records the results that a worker brings, and gives it its next tasks, if any are waiting.
// Repeating a turn counts its results once, and gives the same tasks.
func (q *Queue) TakeTurn(container string, turn api.Turn, now time.Time) (Answer, error) {
	if err := q.Report(container, turn, now); err != nil {
		return Answer{}, err
	}
	w := q.workers[container]
	answer := Answer{Assignment: api.Assignment{Saved: w.saved}}
	early := w.aheadSaved && len(turn.Earlier) < maxUnsaved
	switch {
	case w.hasOvertaken(turn):
		return answer, nil
	case turn.Running != nil || turn.Leaving:
		q.setAhead(w, false)
		return answer, nil
	case len(w.Tasks) == 0 && len(q.awaited) == 0:
		q.handOut(w, turn.More, now)
	}
	if len(w.Tasks) == 0 && w.idleSince.IsZero() {
		w.idleSince = now
	}
	switch {
	case len(w.Tasks) > 0:
		answer.Task, answer.Early = new(w.Tasks[0]), early
		for _, task := range w.Tasks[1:] {
			answer.More = append(answer.More, api.Task{Task: task})
		}
	case len(w.Saving) > 0:
		answer.Wait, answer.Early = true, early
	case len(q.awaited) > 0 || q.isNeeded(w, len(q.waiters), now):
		answer.Wait, answer.Deferred, q.waiters[w] = true, true, true
		answer.Urgent = len(q.states) > q.durable
	}
	// A worker that is to exit must wait for the journal, since nobody could send its results again.
	q.setAhead(w, answer.Task != nil || answer.Wait)
	return answer, nil
}

// hasOvertaken reports whether the worker has given up on a call, and made a later one.
func (w *worker) hasOvertaken(turn api.Turn) bool { return turn.Number < w.Turn || turn.Call < w.call }

func (q *Queue) setAhead(w *worker, ahead bool) {
	if w.Ahead != ahead {
		w.Ahead, w.aheadSaved, q.dirtyWorkers[w.container] = ahead, false, true
	}
}

// handOut gives a free worker a task, and up to more others. It never takes more than half of an even
// share, so that the workers finish together. A rerun goes alone, so that it can be blamed if its container dies.
func (q *Queue) handOut(w *worker, more int, now time.Time) {
	task, fresh, found := q.nextWaiting(w, now)
	if !found {
		stragglers, _ := q.stragglers(now)
		if len(stragglers) == 0 {
			return
		}
		task = stragglers[0]
		q.copied[task] = true
		q.Copies++
	}
	tasks := []int{task}
	if fresh {
		q.cursor++
		for more = min(more, api.MaxMoreTasks, q.Unassigned()/(2*max(q.expected, 1))); more > 0 && q.hasFresh(); more-- {
			tasks = append(tasks, q.cursor)
			q.cursor++
		}
	}
	q.setHeld(w, tasks, w.Saving)
	if w.Since, w.idleSince = now, (time.Time{}); q.Started.IsZero() {
		q.Started = now
	}
}

// Report records those of a turn's results that are new, and hands out nothing.
func (q *Queue) Report(container string, turn api.Turn, now time.Time) error {
	results, running := turn.Results(), []int(nil)
	if turn.Running != nil {
		running = []int{*turn.Running}
	}
	named := slices.Concat(running, turn.Saving)
	for _, result := range results {
		named = append(named, result.Task)
	}
	if err := q.checkTasks(named); err != nil {
		return err
	}
	w := q.workers[container]
	if w == nil {
		w = &worker{container: container}
		q.workers[container], q.workersChanged = w, now
	}
	delete(q.awaited, w)
	if w.hasOvertaken(turn) {
		return nil
	}
	delete(q.waiters, w)
	if turn.Number == w.Turn && turn.Call == w.call && running == nil {
		return nil // It is a repeat, so the worker has not had the answer.
	}
	if len(running) > 0 && !slices.Contains(w.Tasks, running[0]) {
		w.Since = now
	}
	results = results[max(0, len(results)-(turn.Number-w.Turn)):]
	q.settle(w, running, turn.Saving, results, now)
	w.Turn, w.call = turn.Number, turn.Call
	return nil
}

// settle leaves a worker with only the given tasks, and records its results. Any other task that it
// had runs again, without using a retry.
func (q *Queue) settle(w *worker, tasks, saving []int, results []api.Result, now time.Time) {
	had := slices.Concat(w.Tasks, w.Saving)
	q.setHeld(w, tasks, saving)
	for _, result := range results {
		q.record(w, result, now)
	}
	for _, task := range had {
		if q.available(task) && !slices.ContainsFunc(results, func(r api.Result) bool { return r.Task == task }) {
			q.returned = append(q.returned, task)
		}
	}
}

// setHeld replaces what a worker holds, and keeps the counts in step.
func (q *Queue) setHeld(w *worker, tasks, saving []int) {
	q.countHeld(w, -1)
	w.Tasks, w.Saving, q.dirtyWorkers[w.container] = tasks, saving, true
	q.countHeld(w, +1)
}

func (q *Queue) countHeld(w *worker, delta int) {
	q.busy += delta * min(len(w.Tasks), 1)
	for _, held := range [][]int{w.Tasks, w.Saving} {
		for _, task := range held {
			if q.finished(task) {
				continue
			}
			if q.holders[task] += delta; q.holders[task] == 0 {
				delete(q.holders, task)
			}
		}
	}
}

// ContainerEnded takes back the tasks that a container had. If it has failed by itself, as when it passed
// its memory limit, exit is not 0, and the run that it was in counts as a failure. The result says whether
// that failure is dealt with, and so says nothing against the service. That also holds for a worker that
// was killed while it was idle.
func (q *Queue) ContainerEnded(container string, exit int, now time.Time) (excused bool) {
	w := q.workers[container]
	if w == nil {
		return false
	}
	suspects, wasKilled := w.Tasks, exit < 0 || exit > exitBySignal
	if len(suspects) == 0 && wasKilled {
		suspects = w.Saving // Otherwise a result that is too much for every worker would be tried for ever.
	}
	excused = exit != 0 && (len(suspects) > 0 || wasKilled)
	var results []api.Result
	// Of several tasks, nobody knows which it was in. And if it ended between attempts, the journal may
	// name a task that it had long finished.
	if excused && len(suspects) == 1 && !q.awaited[w] {
		results = []api.Result{{Task: suspects[0], Exit: exit}}
	}
	q.settle(w, nil, nil, results, now)
	q.workersChanged = now
	delete(q.workers, container)
	delete(q.awaited, w)
	delete(q.waiters, w)
	return excused
}

// StopWaiting hands out tasks again, even if some workers have not been heard from.
func (q *Queue) StopWaiting() { clear(q.awaited) }

// Workers returns, sorted, the containers that have taken a turn and have not ended.
func (q *Queue) Workers() []string { return slices.Sorted(maps.Keys(q.workers)) }
