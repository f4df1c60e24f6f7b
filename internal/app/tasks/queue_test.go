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
	"github.com/bobbin/bobbin/internal/app/journal"
)

const none = -1

// A testWorker is a worker that the test moves.
type testWorker struct {
	name string
	turn api.Turn
	task int
}

// next reports the worker's task as ended with exit, and returns its new one.
func (w *testWorker) next(q *Queue, exit int) int {
	if w.turn.Number++; w.turn.Number > 1 {
		w.turn.Finished = &api.Result{Task: w.task, Exit: exit}
	}
	return w.repeat(q)
}

func (w *testWorker) repeat(q *Queue) int {
	task, err := q.TakeTurn(w.name, w.turn, time.Unix(1, 0))
	if err != nil {
		panic(err)
	}
	if w.task = none; task != nil {
		w.task = *task
	}
	return w.task
}

func save(q *Queue, into journal.Entries) {
	for _, change := range q.TakeChanges() {
		into.Apply(journal.Entries{change.Key: change.Value})
	}
}

func newQueue(t *testing.T, count, retries int, saved journal.Entries) *Queue {
	q, err := NewQueue("crunch", count, retries, saved)
	require.NoError(t, err)
	return q
}

func restored(t *testing.T, like *Queue, saved journal.Entries) *Queue {
	return newQueue(t, len(like.states), like.retries, saved)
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
		require.False(t, q.ContainerEnded(w.name, false))
		require.Equal(t, 1, q.Progress().Waiting)
	}
}

func TestATaskThatKillsItsContainerPaysForIt(t *testing.T) {
	q := newQueue(t, 1, 1, nil)
	assert.False(t, q.ContainerEnded("had no task", true))
	for _, name := range []string{"a", "q"} {
		require.Equal(t, 0, (&testWorker{name: name}).next(q, 0))
		require.True(t, q.ContainerEnded(name, true))
	}
	assert.Equal(t, counts{failed: 1}, q.counts)
}

func TestARestartKeepsResultsAndRunningTasks(t *testing.T) {
	q, old, fresh, saved := newQueue(t, 3, 0, nil), testWorker{name: "old"}, testWorker{name: "fresh"}, journal.Entries{}
	old.next(q, 0)
	old.next(q, 0)
	save(q, saved)

	q = restored(t, q, saved)
	assert.Equal(t, []int{2, none}, []int{fresh.next(q, 0), fresh.next(q, 0)}, "task 0 is done and task 1 is running")
	assert.Equal(t, none, old.next(q, 0))
	assert.Equal(t, counts{succeeded: 3}, q.counts)
}

func TestARestartRerunsOnlyWhatWasNotRecorded(t *testing.T) {
	q, w, saved := newQueue(t, 3, 0, nil), testWorker{name: "a"}, journal.Entries{}
	w.next(q, 0)
	save(q, saved)
	w.next(q, 0)

	q = restored(t, q, saved)
	assert.Equal(t, []int{0, 2, none}, []int{w.next(q, 0), w.next(q, 0), w.next(q, 0)}, "the worker brings task 1's result")
	assert.Equal(t, counts{succeeded: 3}, q.counts)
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
				q.ContainerEnded(w.name, r.IntN(2) == 0)
				started++
				*w = testWorker{name: fmt.Sprint(started)}
				w.next(q, 0)
			case roll == 1:
				q = restored(t, q, saved)
				for name := range maps.Clone(q.workers) {
					if !slices.ContainsFunc(workers, func(w testWorker) bool { return w.name == name }) {
						q.ContainerEnded(name, false)
					}
				}
			case roll < 6:
				save(q, saved)
				durable = restored(t, q, saved)
				require.Equal(t, q.counts, durable.counts)
			case roll < 10:
				w.repeat(q)
			default:
				exit := r.IntN(3) / 2
				succeededOnce[w.task] = succeededOnce[w.task] || exit == 0
				task := w.next(q, exit)
				require.False(t, task != none && durable.finished(task), "seed %d reruns task %d", seed, task)
			}
			require.GreaterOrEqual(t, q.Progress().Waiting, 0)
		}
		for task, s := range q.states {
			require.True(t, s == failed || s == succeeded && succeededOnce[task], "seed %d, task %d", seed, task)
		}
	}
}
