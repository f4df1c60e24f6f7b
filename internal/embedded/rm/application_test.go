package rm

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/records"
)

func TestAManagedApplicationFromSubmitToExit(t *testing.T) {
	w := newTestCluster(t, Config{User: "ann", Address: "127.0.0.1:9"}, 1)
	id := w.submit(records.Submission{Name: "job", Tags: []string{"B", "a", "b"}})
	require.NoError(t, w.Submit(records.Submission{ID: id}, ""), "a repeat")
	w.flush()
	require.Len(t, w.launches, 1)
	launch := w.launches[0]
	assert.Equal(t, "container_1893456000000_0001_01_000001", launch.Container.ID.String())
	assert.Equal(t, "127.0.0.1:9/nodes/node1", launch.Container.NodeAddress)
	assert.Equal(t, "ann", launch.User)
	assert.Equal(t, []string{"a", "b"}, w.report(id).Tags)
	assert.Equal(t, "Waiting for the master to register.", w.report(id).Diagnostics)
	_, _, err := w.MasterToken(id)
	assert.ErrorIs(t, err, records.ErrInvalid)

	m := w.launched()
	held := m.obtain(2, 1)
	result := records.FinishRequest{Status: records.Failed, Diagnostics: "no luck"}
	require.NoError(t, w.Finish(m.attempt, result))
	require.NoError(t, w.Finish(m.attempt, result), "a repeat")
	assert.Empty(t, w.flush().CleanUp, "the master still needs its files")
	report := w.report(id)
	assert.Equal(t, []any{records.ApplicationFinished, records.Failed, "no luck", 1}, []any{report.State, report.FinalStatus, report.Diagnostics, report.Containers})
	require.Len(t, w.stops, 1)
	assert.Equal(t, completion(held[0].ID, records.ExitApplicationFinished, "Container of a completed application"), w.stops[0].Status)

	w.ContainerExited(completion(m.own, 1, ""))
	assert.Equal(t, []records.ApplicationID{id}, w.flush().CleanUp)
	assert.Len(t, w.launches, 1, "a result is final")
	assert.Zero(t, w.NextWake(), "an idle cluster has no timer")
}

func TestAMasterThatLingersAfterFinishingIsKilled(t *testing.T) {
	w := newTestCluster(t, Config{}, 1)
	w.submit(records.Submission{})
	m := w.launched()
	require.NoError(t, w.Finish(m.attempt, records.FinishRequest{Status: records.Succeeded}))
	w.pass(DefaultExpiry)
	require.Len(t, w.stops, 1)
	assert.Equal(t, m.own, w.stops[0].Status.ID)
	assert.Equal(t, records.Succeeded, w.report(m.app).FinalStatus)
}

func TestBadSubmissionsAreRefused(t *testing.T) {
	for text, spoil := range map[string]func(*records.Submission){
		"did not issue":     func(s *records.Submission) { s.ID.Sequence++ },
		"maximum allowed":   func(s *records.Submission) { s.Resource.MemoryMiB = 1 << 20 },
		"command is empty":  func(s *records.Submission) { s.Launch.Command = nil },
		"nowhere":           func(s *records.Submission) { s.Queue = "nowhere" },
		`label "ssd"`:       func(s *records.Submission) { s.Label = "ssd" },
		"10 tags":           func(s *records.Submission) { s.Tags = strings.Split("abcdefghijk", "") },
		"an attempt window": func(s *records.Submission) { s.AttemptWindowMillis = -1 },
		"a lifetime":        func(s *records.Submission) { s.LifetimeSeconds = 1 << 40 },
		"printable ASCII":   func(s *records.Submission) { s.Tags = []string{"a\tb"} },
		"100 characters":    func(s *records.Submission) { s.Tags = []string{strings.Repeat("x", 101)} },
		"Hadoop token file": func(s *records.Submission) { s.Launch.Credentials = []byte("junk") },
	} {
		w := newTestCluster(t, Config{Policy: scheduler.Config{Pools: map[string]scheduler.PoolConfig{"batch": {}}}}, 1)
		submission := records.Submission{Resource: size(512, 1), Launch: records.Launch{Command: []string{"x"}}}
		submission.ID, _ = w.NewApplication()
		spoil(&submission)
		assert.ErrorContains(t, w.Submit(submission, ""), text)
		assert.Empty(t, w.Applications(records.ApplicationFilter{}))
	}
}

func TestOnlyTheMastersOwnFailuresUseAttempts(t *testing.T) {
	w := newTestCluster(t, Config{}, 1)
	id := w.submit(records.Submission{MaxAttempts: 2})
	for _, exit := range []records.ExitStatus{records.ExitPreempted, 0, records.ExitAborted, records.ExitDisksFailed} {
		m := w.launched()
		w.exit(m.own, exit)
		assert.Equal(t, records.ApplicationAccepted, w.report(id).State)
		assert.Empty(t, w.report(id).Host)
		_, err := m.try(records.AllocateRequest{})
		assert.ErrorIs(t, err, records.ErrAttemptEnded)
	}
	w.exit(w.launched().own, records.ExitPhysicalMemory)
	report := w.report(id)
	assert.Equal(t, records.ApplicationFailed, report.State)
	assert.Contains(t, report.Diagnostics, "attempt 2 of 2 failed")
	assert.Contains(t, report.Diagnostics, "over the memory limit")
	attempts, err := w.Attempts(id)
	require.NoError(t, err)
	assert.Len(t, attempts, 5)
}

func TestFailuresCountOnlyWithinTheAttemptWindow(t *testing.T) {
	w := newTestCluster(t, Config{}, 1)
	id := w.submit(records.Submission{MaxAttempts: 2, AttemptWindowMillis: 1000})
	failAfter := func(d time.Duration) {
		m := w.launched()
		w.pass(d)
		w.exit(m.own, 1)
	}
	for range keptAttempts + 20 {
		failAfter(time.Second + time.Millisecond)
	}
	assert.EqualValues(t, keptAttempts+21, w.report(id).Attempt.Number)
	attempts, err := w.Attempts(id)
	require.NoError(t, err)
	require.Len(t, attempts, keptAttempts+1)
	assert.EqualValues(t, 21, attempts[0].ID.Number)

	failAfter(time.Second)
	assert.Equal(t, records.ApplicationFailed, w.report(id).State)
	assert.Contains(t, w.report(id).Diagnostics, "attempt 2 of 2 within 1s failed")
}

func TestTheNextAttemptInheritsOnlyWithKeepContainers(t *testing.T) {
	for _, keep := range []bool{true, false} {
		w := newTestCluster(t, Config{}, 1)
		w.submit(records.Submission{KeepContainers: keep})
		first := w.launched()
		held := first.obtain(4, 3)
		first.ask(anywhere(2, 1, size(8192, 1)))
		w.exit(held[0].ID, 7)
		w.exit(first.own, 137)
		w.exit(held[1].ID, 0)

		second := w.launched()
		assert.Empty(t, w.Holdings(second.app).Asks)
		completed := exits(second.beat().Completed)
		if !keep {
			assert.Empty(t, second.registration.Previous)
			assert.Empty(t, completed)
			assert.Equal(t, 1, w.report(second.app).Containers)
			continue
		}
		assert.Equal(t, ids(held[2:3]), ids(second.registration.Previous))
		assert.Len(t, second.registration.NodeTokens, 1)
		assert.Equal(t, map[records.ContainerID]records.ExitStatus{held[0].ID: 7, held[1].ID: 0, held[3].ID: records.ExitAborted}, completed)
		assert.Len(t, second.send(records.AllocateRequest{Release: ids(held[2:3])}).Completed, 1)
	}
}

func TestASilentMasterExpires(t *testing.T) {
	w := newTestCluster(t, Config{}, 1)
	w.submit(records.Submission{})
	managed, unmanaged := w.launched(), w.unmanaged()
	w.pass(DefaultExpiry - 1)
	unmanaged.beat()
	w.pass(1)
	assert.Equal(t, records.ExitKilledByRM, w.stops[0].Status.ExitStatus)
	assert.Equal(t, int32(2), w.report(managed.app).Attempt.Number)
	assert.Equal(t, records.ApplicationRunning, w.report(unmanaged.app).State)

	w.pass(DefaultExpiry)
	for _, app := range []records.ApplicationID{managed.app, unmanaged.app} {
		assert.Equal(t, records.ApplicationFailed, w.report(app).State)
		assert.Contains(t, w.report(app).Diagnostics, "silent for 10m0s")
	}
}

func TestKillFreesEverythingForThoseWhoWait(t *testing.T) {
	w := newTestCluster(t, Config{}, 1)
	w.submit(records.Submission{})
	m := w.launched()
	m.obtain(7, 7)
	waiting := w.submit(records.Submission{})
	assert.Contains(t, w.report(waiting).Diagnostics, "The master is waiting for a container of 512 MiB")
	w.pass(DefaultExpiry - time.Second)
	assert.Equal(t, records.ApplicationAccepted, w.report(waiting).State)

	require.NoError(t, w.Kill(m.app, "enough"))
	require.NoError(t, w.Kill(m.app, "a repeat"))
	w.flush()
	assert.Len(t, w.stops, 8)
	assert.Equal(t, "enough", w.report(m.app).Diagnostics)
	assert.Equal(t, waiting, w.launched().app)
	assert.ErrorIs(t, w.Finish(m.attempt, records.FinishRequest{Status: records.Succeeded}), records.ErrAttemptEnded)
	assert.ErrorIs(t, w.Kill(records.ApplicationID{Sequence: 9}, ""), records.ErrNotFound)
}

func TestApplicationsAreFiltered(t *testing.T) {
	w := newTestCluster(t, Config{User: "ann"}, 1)
	first := w.submit(records.Submission{Type: "Bobbin", Tags: []string{"Night"}})
	second := w.submit(records.Submission{Queue: "web"})
	require.NoError(t, w.Kill(first, ""))
	list := func(filter records.ApplicationFilter) (found []records.ApplicationID) {
		for _, report := range w.Applications(filter) {
			found = append(found, report.ID)
		}
		return found
	}
	type apps = []records.ApplicationID
	assert.Equal(t, apps{first, second}, list(records.ApplicationFilter{User: "ann"}))
	assert.Equal(t, apps{first}, list(records.ApplicationFilter{States: []records.ApplicationState{records.ApplicationKilled}}))
	assert.Equal(t, apps{first}, list(records.ApplicationFilter{Types: []string{"bobbin"}, Tags: []string{"day", "NIGHT"}}))
	assert.Equal(t, apps{second}, list(records.ApplicationFilter{Queue: "web"}))
	assert.Equal(t, apps{second}, list(records.ApplicationFilter{Limit: 1}))
	assert.Empty(t, list(records.ApplicationFilter{User: "bob"}))
}

func TestRetentionForgetsTheOldestEnded(t *testing.T) {
	w := newTestCluster(t, Config{Retain: 1}, 1)
	running, first, second := w.unmanaged().app, w.unmanaged().app, w.unmanaged().app
	require.NoError(t, w.Kill(first, ""))
	assert.Empty(t, w.flush().Forget)
	require.NoError(t, w.Kill(second, ""))
	assert.Equal(t, []records.ApplicationID{first}, w.flush().Forget)
	_, err := w.Application(first)
	assert.ErrorIs(t, err, records.ErrNotFound)
	assert.Equal(t, records.ApplicationRunning, w.report(running).State)
}

func TestRecoveryFailsWhatWasRunning(t *testing.T) {
	before := newTestCluster(t, Config{Address: "127.0.0.1:1"}, 1)
	killed, running := before.submit(records.Submission{}), before.submit(records.Submission{})
	require.NoError(t, before.Kill(killed, "enough"))
	before.save(before.apps[running])
	stored := before.flush().Save

	after := newTestCluster(t, Config{Address: "127.0.0.1:2", Recovered: stored}, 1)
	assert.Len(t, after.flush().Save, 1)
	assert.Equal(t, before.report(killed), after.report(killed))
	assert.Equal(t, records.ApplicationFailed, after.report(running).State)
	assert.Equal(t, interrupted, after.report(running).Diagnostics)
	attempts, err := after.Attempts(running)
	require.NoError(t, err)
	assert.Equal(t, "127.0.0.1:2/nodes/node1", attempts[0].Master.NodeAddress)
	fresh, _ := after.NewApplication()
	assert.Positive(t, fresh.Compare(running), "ids stay new though the clock has not moved")
}
