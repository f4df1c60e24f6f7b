package tasks

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/journal"
)

const none = -1

var start = time.Unix(1, 0)

// deferred stands for the task of a worker that has had no answer yet.
const deferred = -2

// A testWorker is a worker that the test moves.
type testWorker struct {
	name   string
	turn   api.Turn
	answer Answer
	task   int
	// elapsed is the time of its turns, from the start.
	elapsed time.Duration
}

// next reports the worker's task as ended with exit, and returns its new one.
func (w *testWorker) next(q *Queue, exit int) int {
	if w.turn.Number == 0 {
		w.turn.Number = 1
	} else {
		w.turn = w.turn.With(w.answer.Saved, api.Result{Task: w.task, Exit: exit, Milliseconds: 100})
	}
	return w.repeat(q)
}

func (w *testWorker) repeat(q *Queue) int {
	w.answer = w.send(q, w.turn)
	switch {
	case w.answer.Deferred:
		w.task = deferred
	case w.answer.Task == nil:
		w.task = none
	default:
		w.task = *w.answer.Task
	}
	return w.task
}

// reportRunning is what a worker does when its task takes a while.
func (w *testWorker) reportRunning(q *Queue) {
	turn := w.turn
	turn.Running = &w.task
	w.send(q, turn)
}

func (w *testWorker) send(q *Queue, turn api.Turn) Answer {
	answer, err := q.TakeTurn(w.name, turn, start.Add(w.elapsed))
	if err != nil {
		panic(err)
	}
	return answer
}

func save(q *Queue, into journal.Entries) {
	for _, change := range q.TakeChanges() {
		into.Apply(journal.Entries{change.Key: change.Value})
	}
	q.Committed()
}

func newQueue(t *testing.T, count, retries int, saved journal.Entries) *Queue {
	q, err := NewQueue("crunch", spec.Tasks{Count: count, Retries: retries}, nil, saved)
	require.NoError(t, err)
	return q
}

func restored(t *testing.T, like *Queue, saved journal.Entries) *Queue {
	q, err := NewQueue("crunch", like.rules, nil, saved)
	require.NoError(t, err)
	return q
}

func TestTasksAreBoundAsWorkersComeFree(t *testing.T) {
	q, fast, slow := newQueue(t, 4, 0, nil), testWorker{name: "fast"}, testWorker{name: "slow"}
	assert.Equal(t, []int{0, 1, 2, 3}, []int{fast.next(q, 0), slow.next(q, 0), fast.next(q, 0), fast.next(q, 0)})
	assert.Zero(t, q.Progress().Waiting)
	assert.Equal(t, []int{none, none}, []int{fast.next(q, 0), slow.next(q, 0)})
	assert.Equal(t, counts{succeeded: 4}, q.counts)
}

func TestAFailedTaskRunsAgainUpToTheLimit(t *testing.T) {
	q, w := newQueue(t, 1, 2, nil), testWorker{name: "a"}
	assert.Equal(t, []int{0, 0, 0, none}, []int{w.next(q, 1), w.next(q, 1), w.next(q, 1), w.next(q, 1)})
	assert.Equal(t, counts{failed: 1}, q.counts)
}

func TestARetryPrefersAnotherWorker(t *testing.T) {
	q, bad, good := newQueue(t, 9, 1, nil), testWorker{name: "bad"}, testWorker{name: "good"}
	assert.Equal(t, []int{0, 1, 0, 2}, []int{bad.next(q, 0), bad.next(q, 1), good.next(q, 0), good.next(q, 0)})
}

func TestALoneWorkerDefersOnlySoManyRetries(t *testing.T) {
	q, w := newQueue(t, 1000, 1, nil), testWorker{name: "a"}
	for w.next(q, 1) != none {
		require.LessOrEqual(t, len(q.again), maxDeferred+1)
	}
	assert.Equal(t, counts{failed: 1000}, q.counts)
}

func TestARepeatedTurnIsChargedOnce(t *testing.T) {
	q, w := newQueue(t, 1, 1, nil), testWorker{name: "a"}
	assert.Equal(t, []int{0, 0, 0, 0, 0}, []int{w.next(q, 0), w.repeat(q), w.next(q, 1), w.repeat(q), w.repeat(q)})
	assert.Equal(t, []int{none, none}, []int{w.next(q, 0), w.repeat(q)})
	assert.Equal(t, counts{succeeded: 1}, q.counts)
}

func TestALostTaskRunsAgainAtNoCost(t *testing.T) {
	q := newQueue(t, 1, 0, nil)
	for i := range 5 {
		w := testWorker{name: fmt.Sprint(i)}
		require.Equal(t, 0, w.next(q, 0))
		require.False(t, q.ContainerEnded(w.name, 0, start))
		require.Equal(t, 1, q.Progress().Waiting)
	}
}

func TestATaskThatKillsItsContainerPaysForIt(t *testing.T) {
	q := newQueue(t, 1, 1, nil)
	assert.False(t, q.ContainerEnded("had no task", 1, start))
	for _, name := range []string{"a", "q"} {
		require.Equal(t, 0, (&testWorker{name: name}).next(q, 0))
		require.True(t, q.ContainerEnded(name, 1, start))
	}
	assert.Equal(t, counts{failed: 1}, q.counts)
}

func TestARestartKeepsResultsAndRunningTasks(t *testing.T) {
	q, old, fresh, saved := newQueue(t, 3, 0, nil), testWorker{name: "old"}, testWorker{name: "fresh"}, journal.Entries{}
	old.next(q, 0)
	old.next(q, 0)
	old.reportRunning(q)
	save(q, saved)

	q = restored(t, q, saved)
	assert.Equal(t, []int{2, none}, []int{fresh.next(q, 0), fresh.next(q, 0)}, "task 0 is done and task 1 is running")
	assert.Equal(t, none, old.next(q, 0))
	assert.Equal(t, counts{succeeded: 3}, q.counts)
}

func TestARestartHandsOutNothingUntilWorkersHaveReported(t *testing.T) {
	q, quick, slow, saved := newQueue(t, 7, 0, nil), testWorker{name: "quick"}, testWorker{name: "slow"}, journal.Entries{}
	assert.Equal(t, []int{0, 1}, []int{quick.next(q, 0), slow.next(q, 0)})
	save(q, saved)
	assert.Equal(t, []int{2, 3, 4, 5}, []int{quick.next(q, 0), quick.next(q, 1), slow.next(q, 0), slow.next(q, 0)})

	q = restored(t, q, saved)
	assert.Equal(t, deferred, quick.next(q, 0))
	slow.reportRunning(q)
	assert.Equal(t, []int{6, none, none}, []int{quick.repeat(q), quick.next(q, 0), slow.next(q, 0)})
	assert.Equal(t, counts{succeeded: 6, failed: 1}, q.counts)
}

func TestASilentWorkerHoldsBackTasksOnlyUntilItEndsOrIsGivenUpOn(t *testing.T) {
	q, silent, saved := newQueue(t, 2, 0, nil), testWorker{name: "silent"}, journal.Entries{}
	silent.next(q, 0)
	save(q, saved)
	for want, event := range []func(*Queue){func(q *Queue) { q.ContainerEnded("silent", 1, start) }, (*Queue).StopWaiting} {
		q, w := restored(t, q, saved), testWorker{name: "other"}
		assert.Equal(t, deferred, w.next(q, 0))
		event(q)
		assert.Equal(t, want, w.repeat(q))
	}
}

func TestAWorkerKeepsOnlyTheResultsThatAreNotSaved(t *testing.T) {
	q, w := newQueue(t, 1000, 0, nil), testWorker{name: "a"}
	w.next(q, 0)
	assert.False(t, w.answer.Early, "the journal must know of a worker before it runs ahead")
	save(q, journal.Entries{})
	for range maxUnsaved {
		w.next(q, 0)
		require.True(t, w.answer.Early)
	}
	w.next(q, 0)
	assert.False(t, w.answer.Early, "it has gathered too many")
	save(q, journal.Entries{})
	w.next(q, 0)
	w.next(q, 0)
	assert.Len(t, w.turn.Earlier, 1)
}

// However often the master crashes, a task runs until it succeeds or has no retry left, and no more.
func TestCrashesRunNoTaskAgain(t *testing.T) {
	const total, retries = 300, 1
	failsFirst := func(task int) int { return max(0, task%7-4) } // Some fail once, and some twice.
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 0))
		q, saved, runs := newQueue(t, total, retries, nil), journal.Entries{}, make([]int, total)
		workers := []testWorker{{name: "a", task: deferred}, {name: "b", task: deferred}, {name: "c", task: deferred}}
		for step := 0; q.Unfinished() > 0; step++ {
			require.Less(t, step, 100*total, "seed %d never finishes", seed)
			w := &workers[r.IntN(len(workers))]
			switch roll := r.IntN(20); {
			case roll == 0:
				q = restored(t, q, saved)
			case roll == 1:
				save(q, saved)
			case roll == 2 && w.task >= 0:
				w.reportRunning(q)
			default:
				if w.task < 0 {
					w.turn.Number = max(w.turn.Number, 1)
					w.repeat(q)
				} else if runs[w.task]++; runs[w.task] <= failsFirst(w.task) {
					w.next(q, 1)
				} else {
					w.next(q, 0)
				}
				if !w.answer.Early && !w.answer.Deferred {
					save(q, saved)
				}
			}
		}
		for task, count := range runs {
			require.Equal(t, min(failsFirst(task), retries)+1, count, "seed %d, task %d", seed, task)
		}
	}
}

// Whatever is lost, repeated or restarted, every task finishes once, and none is
// handed out after its result was saved.
func TestRandomFaults(t *testing.T) {
	const total = 300
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 0))
		q, saved, durable := newQueue(t, total, 2, nil), journal.Entries{}, newQueue(t, total, 2, nil)
		workers, started, succeededOnce := make([]testWorker, 4), 0, map[int]bool{}
		for step := 0; q.counts.succeeded+q.counts.failed < total; step++ {
			require.Less(t, step, 100*total, "seed %d never finishes", seed)
			w := &workers[r.IntN(len(workers))]
			switch roll := r.IntN(40); {
			case w.name == "" || w.task == none || roll == 0:
				q.ContainerEnded(w.name, r.IntN(2), start)
				started++
				*w = testWorker{name: fmt.Sprint(started)}
				w.next(q, 0)
			case roll == 1:
				q = restored(t, q, saved)
				for name := range maps.Clone(q.workers) {
					if !slices.ContainsFunc(workers, func(w testWorker) bool { return w.name == name }) {
						q.ContainerEnded(name, 0, start)
					}
				}
			case roll < 6:
				save(q, saved)
				durable = restored(t, q, saved)
				require.Equal(t, q.counts, durable.counts)
			case roll < 10 || w.task == deferred:
				w.repeat(q)
			default:
				exit := r.IntN(3) / 2
				succeededOnce[w.task] = succeededOnce[w.task] || exit == 0
				task := w.next(q, exit)
				require.False(t, task >= 0 && durable.finished(task), "seed %d reruns task %d", seed, task)
			}
			require.GreaterOrEqual(t, q.Progress().Waiting, 0)
		}
		for task, s := range q.states {
			require.True(t, s == failed || s == succeeded && succeededOnce[task], "seed %d, task %d", seed, task)
		}
	}
}
