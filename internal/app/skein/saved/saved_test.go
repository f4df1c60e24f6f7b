package saved

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func TestTheLatestInstancesAreKeptAndTheRestAreKnownToBeMissing(t *testing.T) {
	entries := journal.Entries{}
	var s *State
	for index := range 15 {
		var err error
		s, err = New(entries, 12)
		require.NoError(t, err)
		phase := reconcile.Failed
		if index > 0 && index < 3 {
			phase = reconcile.Stopped
		} else if index >= 3 {
			phase = reconcile.Succeeded
		}
		s.NoteEnded([]reconcile.Instance{{Service: "web", Index: index, Phase: phase, Container: api.Container{ID: "c"}}}, noon)
		for _, change := range s.TakeChanges() {
			entries.Apply(journal.Entries{change.Key: change.Value})
		}
	}
	s, err := New(entries, 12)
	require.NoError(t, err)
	require.Len(t, s.Ended(), 12)
	assert.Len(t, entries, 13)
	for i, in := range s.Ended() {
		assert.Equal(t, i+3, in.Index)
		assert.Equal(t, noon, in.Finished)
	}
	for phase, missing := range map[reconcile.Phase]error{reconcile.Failed: records.ErrTooLarge, reconcile.Stopped: records.ErrTooLarge, reconcile.Succeeded: nil} {
		assert.ErrorIs(t, s.CheckRemembered(func(_ string, other reconcile.Phase) bool { return other == phase }), missing, phase)
	}
	assert.NoError(t, s.CheckRemembered(func(service string, _ reconcile.Phase) bool { return service == "db" }))
}

func TestTheFirstStoredFormIsRead(t *testing.T) {
	s, err := New(journal.Entries{
		"skein/summary": json.RawMessage(`{"address":"host:1","forgotten":{"web":["failed"]}}`),
		"skein/ended/000000000007": json.RawMessage(`{"service":"web","index":9,"phase":"stopped","container":"c","nodeAddress":"n:2",` +
			`"started":"2026-01-01T12:00:00Z","finished":"2026-01-01T12:01:00Z","diagnostics":"d","sequence":7}`),
	}, 5)
	require.NoError(t, err)
	assert.Equal(t, "host:1", s.Address())
	assert.Equal(t, []Instance{{"web", 9, reconcile.Stopped, "c", "n:2", noon, noon.Add(time.Minute), "d", 7}}, s.Ended())
	assert.Error(t, s.CheckRemembered(func(string, reconcile.Phase) bool { return true }))
}

func TestNothingIsKeptWithoutTheProtocol(t *testing.T) {
	s, err := New(nil, 0)
	require.NoError(t, err)
	s.NoteEnded([]reconcile.Instance{{Service: "web"}}, noon)
	assert.Empty(t, s.TakeChanges())
}
