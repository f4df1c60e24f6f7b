package reconcile

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

func TestCleanExitsEndTheApplicationAndAreNotRestarted(t *testing.T) {
	w := newWorld(t, "job: instances: 2, max_restarts: -1")
	w.grant("a", "b")
	w.expect("request 2 job", "launch job_0 on a", "launch job_1 on b")
	w.exit("job_0", 0)
	w.wait(time.Hour)
	assert.Nil(t, w.Outcome())
	assert.InDelta(t, 0.5, w.Progress(), 0)
	w.exit("job_1", 0)
	w.expect()
	assert.Equal(t, &api.Outcome{Status: api.Succeeded}, w.Outcome())
}

func TestFatalFailureCancelsTheRestAndStartsNothing(t *testing.T) {
	w := newWorld(t, "job: instances: 4")
	w.grant("a")
	unlaunched, _ := w.allocate("b")
	w.Granted(unlaunched, w.now)
	inFlight, _ := w.allocate("c")
	w.forgetLog()
	w.exit("job_0", 3)
	w.Granted(inFlight, w.now)
	w.settle()
	w.expect("cancel 1 job", "release unused on c")
	assert.Equal(t, &api.Outcome{
		Status: api.Failed, Diagnostics: "Service job failed: job_0 (container_1_0001_01_000002 on a:1) ended with exit 3",
		Cause: api.CauseCommand, ExitStatus: new(3),
	}, w.Outcome())
	assert.ErrorIs(t, w.scaleTo("job", 9), records.ErrEnding)
}

func TestDiagnosticsKeepOnlyTheClustersFirstLine(t *testing.T) {
	w := newWorld(t, "job: instances: 1")
	w.grant("a")
	w.exit("job_0", records.ExitPhysicalMemory)
	assert.Contains(t, w.Outcome().Diagnostics, "exit -104 (over the memory limit): first line")
	assert.NotContains(t, w.Outcome().Diagnostics, "secret")
}

func TestAllowedFailuresLetTheApplicationSucceed(t *testing.T) {
	w := newWorld(t, "job: instances: 2, allow_failures: true")
	w.grant("a", "b")
	w.exit("job_0", 1)
	w.exit("job_1", 0)
	assert.Equal(t, &api.Outcome{
		Status: api.Succeeded, Diagnostics: "Service job: 1 of 2 instances failed, which allow_failures permits",
	}, w.Outcome())
	assert.Len(t, w.Status().Failures, 1)
}

func TestScaleDownCancelsFirstThenReleasesNewest(t *testing.T) {
	w := newWorld(t, "web: instances: 5")
	w.grant("a", "b", "c")
	w.forgetLog()
	w.do(w.scaleTo("web", 4))
	w.expect("cancel 1 web")
	w.do(w.scaleTo("web", 1))
	w.expect("cancel 1 web", "release web_2", "release web_1")
	w.do(w.scaleTo("web", 2))
	w.grant("d")
	w.expect("request 1 web", "launch web_1 on d")
}

func TestScaledToZeroStaysAlive(t *testing.T) {
	w := newWorld(t, "setup: instances: 1", "web: instances: 1")
	w.grant("a", "a")
	w.exit("setup_0", 0)
	w.do(w.scaleTo("web", 0))
	assert.Nil(t, w.Outcome())
	assert.Equal(t, api.ServiceIdle, w.service("web").State)
	w.do(w.scaleTo("web", 1))
	w.grant("a")
	w.exit("web_0", 0)
	assert.Equal(t, api.Succeeded, w.Outcome().Status)
}

func TestScaleRefusals(t *testing.T) {
	w := newWorld(t, "web: instances: 1")
	assert.EqualError(t, w.scaleTo("wbe", 1), `no service "wbe": the application has web`)
	assert.ErrorIs(t, w.scaleTo("web", -1), records.ErrInvalid)
	assert.ErrorIs(t, w.scaleTo("web", api.MaxContainers+1), records.ErrTooLarge)
	assert.Equal(t, 1, w.service("web").Instances)
}

func TestGrantThatCrossesACancelLeavesNothingAsked(t *testing.T) {
	w := newWorld(t, "web: instances: 1")
	inFlight, _ := w.allocate("a")
	w.do(w.scaleTo("web", 0))
	w.do(w.scaleTo("web", 1))
	w.Granted(inFlight, w.now)
	w.settle()
	assert.Empty(t, w.asked)
	assert.Equal(t, 1, w.service("web").Running)
}

func TestRestartsBackOffAndRunOut(t *testing.T) {
	w := newWorld(t, "web: max_restarts: 3, restart_delay: 500ms")
	w.grant("a")
	for i, pause := range []time.Duration{500 * time.Millisecond, time.Second, 2 * time.Second} {
		w.exit("web_0", 1)
		w.wait(pause - 1)
		require.Empty(t, w.asked)
		assert.Contains(t, w.why()[0], "Backing off")
		w.wait(1)
		require.Len(t, w.asked, 1)
		w.wait(localityWait)
		w.grant(w.hosts[i+1])
	}
	w.exit("web_0", 1)
	assert.Contains(t, w.Outcome().Diagnostics, "max_restarts (3) is used up")
}

func TestBackoffIsCappedAndStartsOverAfterAStableRun(t *testing.T) {
	w := newWorld(t, "web: max_restarts: -1, nodes: [a]")
	for range 80 {
		w.grant("a")
		w.exit("web_0", 1)
		w.wait(longestBackoff)
	}
	w.grant("a")
	w.wait(stableAfter)
	w.exit("web_0", 1)
	w.wait(firstBackoff)
	assert.Len(t, w.asked, 1)
}

func TestFailureWindowSlides(t *testing.T) {
	w := newWorld(t, "web: max_restarts: 2, failure_window: 10m, nodes: [a]")
	for range 5 {
		w.grant("a")
		w.exit("web_0", 1)
		w.wait(6 * time.Minute)
	}
	w.grant("a")
	w.exit("web_0", 1)
	require.Nil(t, w.Outcome())
	w.wait(time.Minute)
	w.grant("a")
	w.exit("web_0", 1)
	assert.Contains(t, w.Outcome().Diagnostics, "max_restarts (2 within 10m0s) is used up")
}

func TestTheClustersFaultsAreFree(t *testing.T) {
	w := newWorld(t, "web: max_restarts: 0")
	for _, status := range []records.ExitStatus{records.ExitPreempted, records.ExitAborted, records.ExitPreempted, records.ExitPreempted} {
		w.grant("a")
		w.exit("web_0", status)
	}
	assert.Nil(t, w.Outcome())
	assert.Zero(t, w.service("web").Restarts)
	assert.Empty(t, w.blacklist)
}

func TestNodeThatRefusesLaunchesIsAvoidedAtNoCharge(t *testing.T) {
	w := newWorld(t, "web: max_restarts: 0")
	w.slowNodes = true
	for range maxHostFailures {
		w.grant("a")
		w.exit("web_0", records.ExitAborted)
		require.Empty(t, w.asked)
		w.wait(longestBackoff)
	}
	assert.Nil(t, w.Outcome())
	assert.Equal(t, map[string]bool{"a": true}, w.blacklist)
}

func TestSlowNodeHoldsUpOnlyItsOwnLaunches(t *testing.T) {
	w := newWorld(t, "web: instances: 41")
	w.slowNodes = true
	w.grant(slices.Repeat([]string{"a"}, 40)...)
	require.Len(t, w.log, 1+launchesPerNode)
	w.forgetLog()
	w.grant("b")
	w.Started(w.id("web_0"), w.now)
	w.exit("web_1", 0)
	w.expect("launch web_40 on b", "launch web_32 on a", "launch web_33 on a")
	w.exit("web_2", 1)
	w.expect()
}

func TestDependsWaitsForReady(t *testing.T) {
	w := newWorld(t, "db: instances: 2, ready: {port: 80}", "none: instances: 0, depends: [db]", "app: depends: [none]")
	w.grant("a", "b")
	w.do(w.Ready(w.id("db_0"), w.now))
	w.expect("request 2 db", "launch db_0 on a", "launch db_1 on b")
	assert.Equal(t, []string{
		"1 app: Depends on none, which must be ready first.", "1 db: Running, but the ready check has not passed.",
	}, w.why())
	w.do(w.Ready(w.id("db_1"), w.now))
	w.expect("request 1 app")
}

func TestDependsWithoutACheckWaitsForTheStart(t *testing.T) {
	w := newWorld(t, "db: instances: 1", "app: depends: [db]")
	w.slowNodes = true
	w.grant("a")
	assert.Empty(t, w.asked)
	w.Started(w.id("db_0"), w.now)
	w.settle()
	assert.Len(t, w.asked, 1)
}

func TestReadyMayOvertakeTheNodesReply(t *testing.T) {
	w := newWorld(t, "db: ready: {port: 80, timeout: 1s}")
	w.slowNodes = true
	w.grant("a")
	w.do(w.Ready(w.id("db_0"), w.now))
	w.Started(w.id("db_0"), w.now)
	w.wait(time.Minute)
	assert.Equal(t, 1, w.service("db").Ready)
}

func TestReadyTimeoutIsAFailure(t *testing.T) {
	w := newWorld(t, "db: ready: {port: 80, timeout: 1m}")
	w.grant("a")
	w.forgetLog()
	w.wait(time.Hour)
	w.expect() // The node is still fetching files.
	w.Running(w.id("db_0"), w.now)
	w.wait(time.Minute)
	w.expect("stop db_0")
	assert.Contains(t, w.Outcome().Diagnostics, "was not ready within 1m0s")
}

func TestStopLowersTheCountUnlessReplaced(t *testing.T) {
	w := newWorld(t, "web: instances: 2")
	w.grant("a", "b")
	w.forgetLog()
	gone := w.id("web_1").String()
	w.do(w.Stop(named(gone, gone)))
	w.do(w.Stop(named(gone, "web_1")))
	w.expect("stop web_1")
	assert.Equal(t, 1, w.service("web").Instances)

	w.slowNodes = true
	w.do(w.Stop(api.Removal{Containers: []string{"web_0"}, Replace: true}))
	w.expect("stop web_0")
	w.exit("web_0", records.ExitStopped)
	w.expect("request 1 web on a")
	assert.Zero(t, w.service("web").Restarts)
}

func TestUnknownContainerRefusesTheWholeCall(t *testing.T) {
	w := newWorld(t, "web: instances: 2")
	w.grant("a")
	w.forgetLog()
	for _, name := range []string{"web_1", "web_2", "web_-1", "db_0", "", "container_1_0001_01_000099", "container_0_0007_01_000002"} {
		assert.ErrorIs(t, w.Release(named("web_0", name)), records.ErrNotFound, name)
	}
	w.settle()
	w.expect()
}
