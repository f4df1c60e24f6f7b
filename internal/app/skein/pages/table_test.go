package pages

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

const anyTarget = "http://worker:8787"

func restore(t *testing.T, saved journal.Entries) *Table {
	table, err := New(saved)
	require.NoError(t, err)
	return table
}

func save(table *Table, saved journal.Entries) {
	for _, change := range table.TakeChanges() {
		saved.Apply(journal.Entries{change.Key: change.Value})
	}
}

func TestARefusedPageChangesNothing(t *testing.T) {
	table, first := restore(t, nil), Page{"first", anyTarget, "First"}
	require.NoError(t, table.Add(first))
	table.TakeChanges()
	long := strings.Repeat("x", maxNameBytes+1)
	for page, want := range map[Page]error{
		{"first", anyTarget, ""}:       ErrTaken,
		{"second", anyTarget, "First"}: ErrTaken,
		{"", anyTarget, ""}:            records.ErrInvalid,
		{"..", anyTarget, ""}:          records.ErrInvalid,
		{"a/b", anyTarget, ""}:         records.ErrInvalid,
		{"a\n", anyTarget, ""}:         records.ErrInvalid,
		{"a", "worker:8787", ""}:       records.ErrInvalid,
		{"a", "http://:8787", ""}:      records.ErrInvalid,
		{"a", "file:///etc", ""}:       records.ErrInvalid,
		{"a", "http://me:pw@host", ""}: records.ErrInvalid,
		{long, anyTarget, ""}:          records.ErrTooLarge,
		{"a", anyTarget, long}:         records.ErrTooLarge,

		{"a", anyTarget + "/" + strings.Repeat("x", maxTargetBytes), ""}: records.ErrTooLarge,
	} {
		assert.ErrorIs(t, table.Add(page), want, "%.80v", page)
	}
	assert.ErrorIs(t, table.Remove("second"), ErrMissing)
	assert.Equal(t, []Page{first}, table.All())
	assert.Empty(t, table.TakeChanges())
}

func TestTheTableIsBounded(t *testing.T) {
	table := restore(t, nil)
	for i := range maxPages {
		require.NoError(t, table.Add(Page{Route: strconv.Itoa(i), Target: anyTarget}))
	}
	extra := Page{Route: "extra", Target: anyTarget}
	assert.ErrorIs(t, table.Add(extra), ErrFull)
	require.NoError(t, table.Remove("7"))
	assert.NoError(t, table.Add(extra))
}

func TestTheNextAttemptHasThePagesAndMayAddThemAgain(t *testing.T) {
	saved := journal.Entries{"page/a": json.RawMessage(`{"target":"http://worker:8787","linkName":"A"}`)}
	table := restore(t, saved)
	require.NoError(t, table.Add(Page{"b", anyTarget, "B"}))
	require.NoError(t, table.Add(Page{"gone", anyTarget, ""}))
	save(table, saved)
	require.NoError(t, table.Remove("gone"))
	save(table, saved)

	table = restore(t, saved)
	assert.Equal(t, []Page{{"a", anyTarget, "A"}, {"b", anyTarget, "B"}}, table.All())
	again, renamed := Page{"a", "http://other:1", "A"}, Page{"c", anyTarget, "B"}
	require.NoError(t, table.Add(again))
	require.NoError(t, table.Add(renamed))
	assert.ErrorIs(t, table.Add(again), ErrTaken)
	save(table, saved)
	assert.Equal(t, []Page{again, {"b", anyTarget, ""}, renamed}, restore(t, saved).All())
}
