package state

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/kv"
)

func watching(t *testing.T, s *State, keys kv.Range) *Watcher {
	w, err := s.Watch(t.Context())
	require.NoError(t, err)
	w.Add(keys)
	return w
}

// beginPut returns once the put has gone as far as it can without a step.
func beginPut(t *testing.T, s *State, key string, size int) {
	go func() {
		_, err := s.Transact(t.Context(), kv.Transaction{Then: []kv.Operation{kv.Put{Key: key, Value: make([]byte, size)}}})
		assert.NoError(t, err)
	}()
	synctest.Wait()
}

func TestAWatcherSeesAChangeOnlyOnceItIsDurable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := started(t)
		w, other := watching(t, s, kv.Prefix("a")), watching(t, s, kv.Only("a"))
		beginPut(t, s, "a1", 0)
		step := s.BeginStep()
		beginPut(t, s, "a2", 0)
		require.NoError(t, w.Resume(0))
		require.ErrorContains(t, w.Resume(1), "no revision 1")
		changes, reached, err := w.Next()
		require.NoError(t, err)
		assert.Empty(t, changes)
		assert.Zero(t, reached)

		s.Commit(step)
		<-w.Woken()
		changes, reached, err = w.Next()
		require.NoError(t, err)
		require.Len(t, changes, 1)
		assert.EqualValues(t, 1, reached)
		assert.Empty(t, other.Woken())

		commitNext(s)
		w.Close()
		other.Close()
		assert.Empty(t, s.watchers.byKey)
		assert.Empty(t, s.watchers.byRange)
	})
}

func TestAFloodDropsOnlyTheWatcherThatDoesNotReadIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const puts, size = 6, api.KeptChangeBytes / 4
		s := started(t)
		slow, fast, quiet := watching(t, s, kv.Only("hot")), watching(t, s, kv.Only("hot")), watching(t, s, kv.Only("rare"))
		for range puts {
			beginPut(t, s, "hot", size)
		}
		for range puts {
			commitNext(s)
			synctest.Wait()
			changes, _, err := fast.Next()
			require.NoError(t, err)
			require.Len(t, changes, 1, "puts this large wait for one another")
		}
		_, _, err := slow.Next()
		require.ErrorIs(t, err, kv.ErrChangesDropped)
		assert.NotEmpty(t, quiet.Woken(), "it is offered a newer cursor")

		beginPut(t, s, "rare", 0)
		commitNext(s)
		changes, _, err := quiet.Next()
		require.NoError(t, err)
		assert.Len(t, changes, 1)
	})
}
