package master

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/records"
)

// The histories are of two keys, "0" and "1". Every value that is put is different, and "" stands for none.
type storeState struct {
	values   [2]string
	revision int64
}

type storeCallKind int

const (
	getKey storeCallKind = iota
	putKey
	deleteKey
	listBoth
	// swapBoth puts a value in both keys if the one has the expected value.
	swapBoth
	// sawChange is a watcher's receipt of a revision. It is a read that may have taken place at any earlier time.
	sawChange
)

type storeCall struct {
	kind            storeCallKind
	key             int
	value, expected string
}

type storeAnswer struct {
	storeState
	succeeded bool
}

// answer returns what a call gets in this state, and the state that it leaves.
func (s storeState) answer(call storeCall) (answer storeAnswer, next storeState) {
	next = s
	switch call.kind {
	case getKey:
		answer.values[call.key] = s.values[call.key]
	case listBoth, sawChange:
		answer.storeState = s
	case putKey, deleteKey:
		next.values[call.key] = call.value
	case swapBoth:
		if answer.succeeded = s.values[call.key] == call.expected; answer.succeeded {
			next.values = [2]string{call.value, call.value}
		}
	}
	if next != s {
		next.revision++
	}
	if call.kind == swapBoth {
		answer.revision = next.revision
	}
	return answer, next
}

var storeModel = porcupine.Model{
	Init: func() any { return storeState{} },
	Step: func(state, call, got any) (bool, any) {
		answer, next := state.(storeState).answer(call.(storeCall))
		return answer == got, next
	},
}

func (call storeCall) perform(ctx context.Context, master *client.Client) (answer storeAnswer, err error) {
	key := strconv.Itoa(call.key)
	switch call.kind {
	case putKey:
		return answer, master.Put(ctx, key, []byte(call.value))
	case deleteKey:
		return answer, master.Delete(ctx, key)
	case getKey:
		value, err := master.Get(ctx, key)
		if answer.values[call.key] = string(value); errors.Is(err, records.ErrNotFound) {
			err = nil
		}
		return answer, err
	case listBoth:
		list, err := master.List(ctx, client.Listing{Values: true})
		for _, entry := range list.Entries {
			answer.values[entry.Key[0]-'0'] = *entry.Text
		}
		answer.revision = list.Revision
		return answer, err
	default:
		condition := api.Condition{Key: key, Value: text(call.expected)}
		if call.expected == "" {
			condition = api.Condition{Key: key, Exists: new(false)}
		}
		result, err := master.Transact(ctx, api.Transaction{
			If:   []api.Condition{condition},
			Then: []api.Operation{{Put: &api.Put{Key: "0", Value: text(call.value)}}, {Put: &api.Put{Key: "1", Value: text(call.value)}}},
		})
		answer.succeeded, answer.revision = result.Succeeded, result.Revision
		return answer, err
	}
}

// A storeHistory collects calls. Its clock counts events, since many share one instant of virtual time.
type storeHistory struct {
	clock atomic.Int64
	mu    sync.Mutex
	calls []porcupine.Operation
}

func (h *storeHistory) add(began int64, call storeCall, answer storeAnswer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = append(h.calls, porcupine.Operation{Input: call, Output: answer, Call: began, Return: h.clock.Add(1)})
}

// use makes random calls until done is set.
func (h *storeHistory) use(t *testing.T, master *client.Client, random *rand.Rand, done *atomic.Bool) {
	for known := [2]string{}; !done.Load(); {
		call := storeCall{kind: storeCallKind(random.IntN(int(sawChange))), key: random.IntN(2)}
		began := h.clock.Add(1)
		if call.kind == putKey || call.kind == swapBoth {
			call.value, call.expected = fmt.Sprint("v", began), known[call.key]
		}
		answer, err := call.perform(t.Context(), master)
		if !assert.NoError(t, err) {
			return
		}
		if h.add(began, call, answer); call.kind == listBoth || call.kind == getKey {
			known = answer.values
		}
		time.Sleep(time.Duration(random.IntN(3)) * 100 * time.Millisecond)
	}
}

// watch records the state after each revision, as the changes alone give it, and returns the last.
func (h *storeHistory) watch(t *testing.T, master *client.Client) (seen storeState) {
	for change, err := range master.Watch(t.Context(), "", 0) {
		if !assert.NoError(t, err) {
			break
		}
		if change.Revision != seen.revision {
			h.add(0, storeCall{kind: sawChange}, storeAnswer{storeState: seen})
			assert.Equal(t, seen.revision+1, change.Revision, "the watch has a gap or a repeat")
		}
		seen.revision, seen.values[change.Key[0]-'0'] = change.Revision, string(change.Bytes())
	}
	return seen
}

// recordHistory has several clients use the store, while master after master dies in a write of its journal.
func recordHistory(t *testing.T, seed uint64) []porcupine.Operation {
	const clients, kills = 5, 6
	h, history, random := newHarness(t, "", amtest.Options{}), &storeHistory{}, rand.New(rand.NewPCG(seed, 0))
	keepContainers(h)
	startDoomed := func() <-chan struct{} {
		disk := &crashingFolder{Folder: h.config.Folder, fatalWrite: 2 + random.IntN(12), partWay: random.IntN(2) == 0, stuck: make(chan struct{})}
		h.config.JournalFolder = disk
		h.startAttempt()
		return disk.stuck
	}
	stuck, watched := startDoomed(), make(chan storeState, 1)
	go func() { watched <- history.watch(t, h.client) }()
	var users sync.WaitGroup
	var done atomic.Bool
	for i := range uint64(clients) {
		master := h.newClient(client.Options{Dial: h.dial})
		users.Go(func() { history.use(t, master, rand.New(rand.NewPCG(seed, i+1)), &done) })
	}
	for kill := 1; kill <= kills; kill++ {
		<-stuck
		time.Sleep(stuckFor / 2) // Whatever does not wait for the write happens now.
		h.stop()
		require.Error(t, <-h.ended)
		if h.config.JournalFolder = h.config.Folder; kill < kills {
			stuck = startDoomed()
		}
	}
	h.startAttempt()
	time.Sleep(2 * time.Second)
	done.Store(true)
	users.Wait()
	began := history.clock.Add(1)
	last, err := storeCall{kind: listBoth}.perform(t.Context(), h.client)
	require.NoError(t, err)
	history.add(began, storeCall{kind: listBoth}, last)
	require.NoError(t, h.client.Shutdown(t.Context(), api.Outcome{}))
	assert.Equal(t, last.storeState, <-watched)
	require.NoError(t, <-h.ended)
	return history.calls
}

func TestTheStoreIsLinearizableThroughTheMastersDeaths(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		var calls []porcupine.Operation
		synctest.Test(t, func(t *testing.T) { calls = recordHistory(t, seed) })
		require.Greater(t, len(calls), 100)
		require.True(t, porcupine.CheckOperations(storeModel, calls), "seed %d", seed)

		// The check must notice if the last call has read an earlier state.
		last := slices.MaxFunc(calls, func(a, b porcupine.Operation) int { return int(a.Call - b.Call) })
		last.Output = storeAnswer{}
		require.False(t, porcupine.CheckOperations(storeModel, append(calls, last)))
	}
}
