package kv

import (
	"bytes"
	"encoding/json"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

// A saved is a store and its journal.
type saved struct {
	*Store
	t       require.TestingT
	journal journal.Entries
}

func open(t require.TestingT, entries journal.Entries) *saved {
	store, err := New(entries)
	require.NoError(t, err)
	return &saved{store, t, entries}
}

func (s *saved) save() {
	for _, change := range s.TakeChanges() {
		s.journal.Apply(journal.Entries{change.Key: change.Value})
	}
	s.Committed()
}

func (s *saved) try(operations ...Operation) error {
	_, err := s.Apply(Transaction{Then: operations, MaxFoundBytes: 1 << 20}, anyOwner)
	return err
}

func (s *saved) do(operations ...Operation) { require.NoError(s.t, s.try(operations...)) }

func anyOwner(owner Owner) (Owner, error) { return owner, nil }
func anyKey(string) bool                  { return true }

var megabyte = bytes.Repeat([]byte("v"), 1<<20)

func TestATransactionThatPassesALimitChangesNothing(t *testing.T) {
	s, web := open(t, journal.Entries{}), Owner{Service: "web"}
	s.do(Put{Key: "a", Value: []byte("old"), Owner: web}, Put{Key: "b", Value: megabyte})
	before := s.within(Range{}, 0)
	var large, many, rewrites, reads []Operation
	for i := range api.MaxStoreBytes >> 20 {
		large = append(large, Put{Key: strconv.Itoa(i), Value: megabyte})
		rewrites = append(rewrites, Put{Key: "b", KeepValue: true}, Put{Key: "b", KeepValue: true})
	}
	for i := range api.MaxKeys {
		many = append(many, Put{Key: strconv.Itoa(i)})
	}
	for range maxTouched {
		reads = append(reads, Get{Range: Only("none")})
	}
	for message, operations := range map[string][]Operation{
		"the store would hold": large, "limit of 100000 keys": many, "may touch": reads, "and change": rewrites,
		"the answer would be": {Delete{Range: Only("b"), Detail: WithValues}},
	} {
		err := s.try(append([]Operation{Delete{Range: Only("a")}, Put{Key: "c", Owner: web}}, operations...)...)
		require.ErrorIs(t, err, records.ErrTooLarge)
		require.ErrorContains(t, err, message)
		require.Equal(t, before, s.within(Range{}, 0))
		require.EqualValues(t, 1, s.Revision())
		require.Equal(t, map[Owner]map[string]bool{web: {"a": true}}, s.owned)
	}
	s.do(append(many, Delete{Range: Range{Start: "a"}})...) // Only the state at the end counts.
}

func TestTheHistoryIsBoundedInTheJournalToo(t *testing.T) {
	for name, limit := range map[string]struct {
		value         []byte
		kept, perStep int
	}{"count": {nil, api.KeptChanges, 1000}, "bytes": {megabyte[1:], api.KeptChangeBytes >> 20, 2}} {
		t.Run(name, func(t *testing.T) {
			s := open(t, journal.Entries{})
			s.do(Put{Key: "old", Value: []byte("stays")}, Put{Key: "replaced"}, Put{Key: "deleted"})
			s.do(Delete{Range: Only("deleted")})
			for i := range limit.kept + limit.perStep {
				if s.do(Put{Key: "k", Value: limit.value}); (i+1)%limit.perStep == 0 {
					s.save()
				}
			}
			s.do(Put{Key: "replaced", Value: limit.value})
			s.save()
			assert.Len(t, s.journal, limit.kept+2, "besides the history there are the old key and the summary")

			next := open(t, s.journal)
			assert.Equal(t, s.within(Range{}, 0), next.within(Range{}, 0))
			oldest := next.Revision() - int64(limit.kept)
			changes, _, err := next.ChangesAfter(oldest, anyKey)
			require.NoError(t, err)
			assert.Equal(t, oldest+1, changes[0].Revision)
			_, _, err = next.ChangesAfter(oldest-1, anyKey)
			assert.ErrorIs(t, err, ErrChangesDropped)
		})
	}
}

func TestARevisionLargerThanTheHistoryCanStillBeRead(t *testing.T) {
	s := open(t, journal.Entries{})
	var puts []Operation
	for i := range api.KeptChanges + 1 {
		puts = append(puts, Put{Key: strconv.Itoa(i)})
	}
	s.do(puts...)
	assert.True(t, s.Backlogged())
	s.save()
	assert.False(t, s.Backlogged())
	s.do(Put{Key: "next"})
	s.save()
	changes, reached, err := s.ChangesAfter(0, anyKey)
	require.NoError(t, err)
	assert.Len(t, changes, len(puts))
	assert.EqualValues(t, 1, reached)
}

func TestBareValuesBecomeTheFirstRevision(t *testing.T) {
	s := open(t, journal.Entries{"kv/db": json.RawMessage(`"aG9zdA=="`), "kv/a/b": json.RawMessage(`""`)})
	s.save()
	assert.NotContains(t, s.journal, "kv/db")
	s.do(Delete{Range: Only("a/b")})
	s.save()
	entries := open(t, s.journal).within(Range{}, 0)
	assert.Equal(t, []*Entry{{Key: "db", Value: []byte("host"), Revision: 1, number: 2}}, entries)
}

func TestTheJournalsFormat(t *testing.T) {
	var entries journal.Entries
	require.NoError(t, json.Unmarshal([]byte(`{
		"store": {"version": 1, "forgotten": 7},
		"store/3": {"key": "db", "value": "aG9zdA==", "revision": 2, "owner": {"service": "web", "index": 1}},
		"store/9": {"key": "lock", "revision": 8, "owner": {"container": "container_1_0001_01_000002"}},
		"store/10": {"key": "gone", "revision": 8, "deleted": true, "operation": 1}
	}`), &entries))
	s := open(t, entries)
	assert.Equal(t, &Entry{Key: "db", Value: []byte("host"), Revision: 2, Owner: Owner{Service: "web", Index: 1}, number: 3}, s.Get("db"))
	assert.Equal(t, "container_1_0001_01_000002", s.Get("lock").Owner.String())
	changes, _, err := s.ChangesAfter(7, anyKey)
	require.NoError(t, err)
	assert.Equal(t, []*Entry{s.Get("lock"), {Key: "gone", Revision: 8, Deleted: true, operation: 1, number: 10}}, changes)

	entries["store"] = json.RawMessage(`{"version": 1, "forgotten": 6}`)
	_, err = New(entries)
	require.ErrorContains(t, err, "lacks revision 7")
	entries["store"] = json.RawMessage(`{"version": 2}`)
	_, err = New(entries)
	assert.ErrorContains(t, err, "journal entry store: it has version 2")
}
