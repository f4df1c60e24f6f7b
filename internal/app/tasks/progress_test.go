package tasks

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/journal"
)

// drain runs every task of a queue, as one worker.
func drain(q *Queue, container string, exitOf func(task int) int) {
	w := testWorker{name: container}
	for task := w.next(q, 0); task != none; {
		for task = w.next(q, exitOf(task)); task == deferred; task = w.repeat(q) {
			w.elapsed += briefPause
		}
	}
}

func TestSummaryNamesTheFailedTasks(t *testing.T) {
	summary := func(failing func(task int) bool) string {
		s := newQueue(t, 1000, 0, nil)
		drain(s, "a", func(task int) int { return map[bool]int{true: 1}[failing(task)] })
		return s.Summary()
	}
	assert.Empty(t, summary(func(int) bool { return false }))
	assert.Equal(t, "4 of 1000 tasks failed: 7, 40-41, 999", summary(func(n int) bool { return n == 7 || n/2 == 20 || n == 999 }))
	assert.Equal(t, "1000 of 1000 tasks failed: 0-999", summary(func(int) bool { return true }))
	assert.Regexp(t, `^500 of 1000 tasks failed: 0, 2, .*, 98 and 450 more$`, summary(func(n int) bool { return n%2 == 0 }))
}

func TestProgressHasTheLowestTasksThatFailedInAnyOrder(t *testing.T) {
	tm := newTeam(t, spec.Tasks{Count: 100}, 2, func(_ *member, task int) (time.Duration, int) {
		if task == 1 {
			return time.Hour, 1
		}
		return time.Second, task % 2
	})
	tm.finish()
	var want []int
	for task := 1; len(want) < api.KeptFailures; task += 2 {
		want = append(want, task)
	}
	assert.Equal(t, want, tm.q.Progress().FirstFailed)
}

func storedVersion1(t *testing.T) journal.Entries {
	data, err := os.ReadFile("testdata/journal-v1.json")
	require.NoError(t, err)
	var saved journal.Entries
	require.NoError(t, json.Unmarshal(data, &saved))
	return saved
}

func TestStoredVersion1(t *testing.T) {
	s := newQueue(t, 6, 1, storedVersion1(t))
	started := time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	assert.Equal(t, api.TaskProgress{Total: 6, Waiting: 2, Running: 1, Succeeded: 2, Failed: 1, FirstFailed: []int{1}, Started: started}, s.Progress())
	assert.Equal(t, []string{"container_1_0001_01_000002"}, s.Workers())

	var ran []int
	drain(s, "new", func(task int) int { ran = append(ran, task); return 1 })
	assert.Equal(t, []int{3, 5, 5}, ran, "task 3 had used one try")
}

func TestDamagedOrNewerEntriesAreRefused(t *testing.T) {
	for key, test := range map[string]struct{ value, want string }{
		"header":   {`{"version":3}`, "it has version 3, and this bobbin reads up to 2"},
		"page/1":   {`"AAAA"`, "not a page of 6 tasks"},
		"page/0":   {`"AAAA"`, "not a page of 6 tasks"},
		"worker/x": {`{"task":6}`, "has no task 6"},
	} {
		saved := storedVersion1(t)
		saved["tasks/crunch/"+key] = json.RawMessage(test.value)
		_, err := NewQueue("crunch", spec.Tasks{Count: 6}, nil, saved)
		assert.ErrorContains(t, err, test.want)
	}
}
