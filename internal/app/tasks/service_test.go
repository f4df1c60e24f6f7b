package tasks

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/journal"
	"github.com/bobbin/bobbin/internal/web"
)

func newService(t testing.TB, options Options) *Service {
	options.Name = "crunch"
	s, err := NewService(options)
	require.NoError(t, err)
	return s
}

// drain runs every task of a service, as one worker.
func drain(t testing.TB, s *Service, container string, exitOf func(task int) int) {
	for turn := (Turn{Number: 1}); ; turn.Number++ {
		assignment, err := s.TakeTurn(container, turn)
		if err != nil {
			t.Error(err)
		}
		if assignment.Task == nil {
			return
		}
		turn.Finished = &Result{Task: *assignment.Task, Exit: exitOf(*assignment.Task)}
	}
}

func TestAResultCountsOnlyOnceItIsDurable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, written, stopped := newService(t, Options{Count: 3}), make(chan error), make(chan error)
		drain(t, s, "a", func(task int) int { return task % 2 })
		changes := 0
		go func() {
			stopped <- s.Record(t.Context(), func(context.Context, []journal.Change) error { return <-written }, func() { changes++ })
		}()
		synctest.Wait()
		assert.Equal(t, api.TaskProgress{Total: 3, Running: 3, Started: time.Now()}, s.Progress())

		written <- nil
		synctest.Wait()
		assert.Equal(t, api.TaskProgress{Total: 3, Succeeded: 2, Failed: 1, Started: time.Now()}, s.Progress())
		assert.Equal(t, 1, changes)

		s.ContainerEnded("a", false)
		written <- errors.New("disk full")
		assert.EqualError(t, <-stopped, "disk full")
	})
}

func TestSummaryNamesTheFailedTasks(t *testing.T) {
	summary := func(failing func(task int) bool) string {
		s := newService(t, Options{Count: 1000})
		drain(t, s, "a", func(task int) int { return map[bool]int{true: 1}[failing(task)] })
		return s.Summary()
	}
	assert.Empty(t, summary(func(int) bool { return false }))
	assert.Equal(t, "4 of 1000 tasks failed: 7, 40-41, 999", summary(func(n int) bool { return n == 7 || n/2 == 20 || n == 999 }))
	assert.Equal(t, "1000 of 1000 tasks failed: 0-999", summary(func(int) bool { return true }))
	assert.Regexp(t, `^500 of 1000 tasks failed: 0, 2, .*, 98 and 450 more$`, summary(func(n int) bool { return n%2 == 0 }))
}

func storedVersion1(t *testing.T) journal.Entries {
	data, err := os.ReadFile("testdata/journal-v1.json")
	require.NoError(t, err)
	var saved journal.Entries
	require.NoError(t, json.Unmarshal(data, &saved))
	return saved
}

func TestStoredVersion1(t *testing.T) {
	s := newService(t, Options{Count: 6, Retries: 1, Saved: storedVersion1(t)})
	started := time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	assert.Equal(t, api.TaskProgress{Total: 6, Waiting: 2, Running: 1, Succeeded: 2, Failed: 1, Started: started}, s.Progress())
	assert.Equal(t, []string{"container_1_0001_01_000002"}, s.Workers())

	var ran []int
	drain(t, s, "new", func(task int) int { ran = append(ran, task); return 1 })
	assert.Equal(t, []int{3, 5, 5}, ran, "task 3 had used one try")
}

func TestDamagedOrNewerEntriesAreRefused(t *testing.T) {
	for key, test := range map[string]struct{ value, want string }{
		"header":   {`{"version":2}`, "it has version 2, and this bobbin reads up to 1"},
		"page/1":   {`"AAAA"`, "not a page of 6 tasks"},
		"page/0":   {`"AAAA"`, "not a page of 6 tasks"},
		"worker/x": {`{"task":6}`, "there is no task 6"},
	} {
		saved := storedVersion1(t)
		saved["tasks/crunch/"+key] = json.RawMessage(test.value)
		_, err := NewService(Options{Name: "crunch", Count: 6, Saved: saved})
		assert.ErrorContains(t, err, test.want)
	}
}

func TestHandler(t *testing.T) {
	router := web.NewRouter()
	router.Handle(Route, Handler(map[string]*Service{"crunch": newService(t, Options{Count: 1})}))
	const worker = "/services/crunch/workers/container_1_0001_01_000002"
	for _, call := range []struct {
		path, body string
		status     int
		reply      string
	}{
		{worker, `{"number":1}`, http.StatusOK, `{"task":0}`},
		{worker, `{"number":2,"finished":{"task":1,"exit":0}}`, http.StatusBadRequest, "has no task 1"},
		{worker, `{"number":2,"finished":{"task":-1,"exit":0}}`, http.StatusBadRequest, "has no task -1"},
		{worker, `{"numbre":2}`, http.StatusBadRequest, "numbre"},
		{"/services/crunch/workers/me", `{}`, http.StatusBadRequest, "me"},
		{strings.Replace(worker, "crunch", "web", 1), `{}`, http.StatusNotFound, "has tasks"},
		{worker, `{"number":2,"finished":{"task":0,"exit":0}}`, http.StatusOK, `{}`},
	} {
		reply := httptest.NewRecorder()
		router.ServeHTTP(reply, httptest.NewRequest(http.MethodPut, call.path, strings.NewReader(call.body)))
		assert.Equal(t, call.status, reply.Code, call.body)
		assert.Contains(t, reply.Body.String(), call.reply)
	}
}
