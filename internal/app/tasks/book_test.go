package tasks

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/journal"
)

const none = -1

// A hand is a worker that the test moves.
type hand struct {
	name string
	turn Turn
	task int
}

// next reports the hand's task as ended with exit, and returns its new one.
func (h *hand) next(b *book, exit int) int {
	if h.turn.Number++; h.turn.Number > 1 {
		h.turn.Finished = &Result{Task: h.task, Exit: exit}
	}
	return h.repeat(b)
}

func (h *hand) repeat(b *book) int {
	task, found := b.takeTurn(h.name, h.turn)
	if h.task = task; !found {
		h.task = none
	}
	return h.task
}

func save(b *book, into journal.Entries) {
	for _, change := range b.takeChanges(keyPrefix("s")) {
		if into[change.Key] = change.Value; change.Value == nil {
			delete(into, change.Key)
		}
	}
}

func restored(t *testing.T, like *book, saved journal.Entries) *book {
	b := newBook(len(like.states), like.retries)
	_, err := b.restore(keyPrefix("s"), saved)
	require.NoError(t, err)
	return b
}

func TestTasksAreBoundAsWorkersComeFree(t *testing.T) {
	b, fast, slow := newBook(4, 0), hand{name: "fast"}, hand{name: "slow"}
	assert.Equal(t, []int{0, 1, 2, 3}, []int{fast.next(b, 0), slow.next(b, 0), fast.next(b, 0), fast.next(b, 0)})
	assert.Zero(t, b.waiting())
	assert.Equal(t, []int{none, none}, []int{fast.next(b, 0), slow.next(b, 0)})
	assert.Equal(t, counts{succeeded: 4}, b.counts)
}

func TestAFailedTaskRunsAgainUpToTheLimit(t *testing.T) {
	b, h := newBook(1, 2), hand{name: "a"}
	assert.Equal(t, []int{0, 0, 0, none}, []int{h.next(b, 1), h.next(b, 1), h.next(b, 1), h.next(b, 1)})
	assert.Equal(t, counts{failed: 1}, b.counts)
}

func TestARetryPrefersAnotherWorker(t *testing.T) {
	b, bad, good := newBook(9, 1), hand{name: "bad"}, hand{name: "good"}
	assert.Equal(t, []int{0, 1, 0, 2}, []int{bad.next(b, 0), bad.next(b, 1), good.next(b, 0), good.next(b, 0)})
}

func TestALoneWorkerDefersOnlySoManyRetries(t *testing.T) {
	b, h := newBook(1000, 1), hand{name: "a"}
	for h.next(b, 1) != none {
		require.LessOrEqual(t, len(b.again), maxDeferred+1)
	}
	assert.Equal(t, counts{failed: 1000}, b.counts)
}

func TestARepeatedTurnIsChargedOnce(t *testing.T) {
	b, h := newBook(1, 1), hand{name: "a"}
	assert.Equal(t, []int{0, 0, 0, 0, 0}, []int{h.next(b, 0), h.repeat(b), h.next(b, 1), h.repeat(b), h.repeat(b)})
	assert.Equal(t, []int{none, none}, []int{h.next(b, 0), h.repeat(b)})
	assert.Equal(t, counts{succeeded: 1}, b.counts)
}

func TestALostTaskRunsAgainAtNoCost(t *testing.T) {
	b := newBook(1, 0)
	for i := range 5 {
		h := hand{name: fmt.Sprint(i)}
		require.Equal(t, 0, h.next(b, 0))
		require.False(t, b.containerEnded(h.name, false))
		require.Equal(t, none, h.next(b, 1), "a worker that outlives its container is not heard")
		require.Equal(t, 1, b.waiting())
	}
}

func TestATaskThatKillsItsContainerPaysForIt(t *testing.T) {
	b := newBook(1, 1)
	assert.False(t, b.containerEnded("had no task", true))
	for _, name := range []string{"a", "b"} {
		require.Equal(t, 0, (&hand{name: name}).next(b, 0))
		require.True(t, b.containerEnded(name, true))
	}
	assert.Equal(t, counts{failed: 1}, b.counts)
}

func TestARestartKeepsResultsAndRunningTasks(t *testing.T) {
	b, old, fresh, saved := newBook(3, 0), hand{name: "old"}, hand{name: "fresh"}, journal.Entries{}
	old.next(b, 0)
	old.next(b, 0)
	save(b, saved)

	b = restored(t, b, saved)
	assert.Equal(t, []int{2, none}, []int{fresh.next(b, 0), fresh.next(b, 0)}, "task 0 is done and task 1 is running")
	assert.Equal(t, none, old.next(b, 0))
	assert.Equal(t, counts{succeeded: 3}, b.counts)
}

func TestARestartRerunsOnlyWhatWasNotRecorded(t *testing.T) {
	b, h, saved := newBook(3, 0), hand{name: "a"}, journal.Entries{}
	h.next(b, 0)
	save(b, saved)
	h.next(b, 0)

	b = restored(t, b, saved)
	assert.Equal(t, []int{0, 2, none}, []int{h.next(b, 0), h.next(b, 0), h.next(b, 0)}, "the worker brings task 1's result")
	assert.Equal(t, counts{succeeded: 3}, b.counts)
}

// Whatever is lost, repeated or restarted, every task settles once, and none is
// handed out after its result was saved.
func TestRandomFaults(t *testing.T) {
	const total = 300
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 0))
		b, saved, durable := newBook(total, 2), journal.Entries{}, newBook(total, 2)
		hands, hired, succeededOnce := make([]hand, 4), 0, map[int]bool{}
		for step := 0; b.counts.succeeded+b.counts.failed < total; step++ {
			require.Less(t, step, 100*total, "seed %d never finishes", seed)
			h := &hands[r.IntN(len(hands))]
			switch roll := r.IntN(40); {
			case h.name == "" || h.task == none || roll == 0:
				b.containerEnded(h.name, r.IntN(2) == 0)
				hired++
				*h = hand{name: fmt.Sprint(hired)}
				h.next(b, 0)
			case roll == 1:
				b = restored(t, b, saved)
				for name := range maps.Clone(b.workers) {
					if !slices.ContainsFunc(hands, func(h hand) bool { return h.name == name }) {
						b.containerEnded(name, false)
					}
				}
			case roll < 6:
				save(b, saved)
				durable = restored(t, b, saved)
				require.Equal(t, b.counts, durable.counts)
			case roll < 10:
				h.repeat(b)
			default:
				exit := r.IntN(3) / 2
				succeededOnce[h.task] = succeededOnce[h.task] || exit == 0
				task := h.next(b, exit)
				require.False(t, task != none && durable.settled(task), "seed %d reruns task %d", seed, task)
			}
			require.GreaterOrEqual(t, b.waiting(), 0)
		}
		for task, s := range b.states {
			require.True(t, s == failed || s == succeeded && succeededOnce[task], "seed %d, task %d", seed, task)
		}
	}
}
