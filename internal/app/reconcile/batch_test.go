package reconcile

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

func TestAStageStartsWhenTheOnesBeforeHaveFinished(t *testing.T) {
	w := newWorld(t, "crunch: tasks: 1", "fetch: instances: 2", "merge: after: [crunch, fetch]")
	w.grant("a", "b", "c")
	w.forgetLog()
	assert.Equal(t, []string{"1 merge: Comes after crunch and fetch, which must finish first."}, w.why())
	w.turn(w.id("crunch_0"), 1, nil)
	w.turn(w.id("crunch_0"), 2, &api.Result{Task: 0})
	w.exit("crunch_0", 0)
	w.exit("fetch_0", 0)
	w.restart()
	w.expect()
	w.exit("fetch_1", 0)
	w.expect("request 1 merge")
	w.grant("a")
	require.Nil(t, w.Outcome())
	w.exit("merge_0", 0)
	assert.Equal(t, &api.Outcome{Status: api.Succeeded}, w.Outcome())
}

func TestNoStageFollowsOneThatDidNotSucceed(t *testing.T) {
	for want, end := range map[api.Cause]func(*world){
		api.CauseCommand: func(w *world) { w.exit("map_1", 3) },
		api.CauseMemory:  func(w *world) { w.exit("map_1", records.ExitPhysicalMemory) },
		api.CauseCluster: func(w *world) { w.exit("map_1", records.ExitPreempted) },
		api.CauseKilled:  func(w *world) { w.do(w.Stop(named("map_1"))) },
	} {
		w := newWorld(t, "map: instances: 2, restart: never", "reduce: after: [map]")
		w.grant("a", "b")
		w.exit("map_0", 0)
		end(w)
		assert.Empty(t, w.asked, want)
		assert.Equal(t, want, w.Outcome().Cause)
	}
}

func TestAStageGoesOnAfterFailuresThatAreAllowed(t *testing.T) {
	w := newWorld(t, "map: allow_failures: true", "reduce: after: [map]")
	w.grant("a")
	w.forgetLog()
	w.exit("map_0", 1)
	w.expect("request 1 reduce")
}

func TestTheOutcomeHasTheFailingTasksExitCode(t *testing.T) {
	w := newWorld(t, "crunch: tasks: {count: 2, retries: 0}", "merge: after: [crunch]")
	w.grant("a")
	w.turn(w.id("crunch_0"), 1, nil)
	w.turn(w.id("crunch_0"), 2, &api.Result{Task: 0, Exit: 7})
	w.restart()
	w.turn(w.id("crunch_0"), 3, &api.Result{Task: 1})
	assert.Empty(t, w.asked)
	assert.Equal(t, &api.Outcome{
		Status: api.Failed, Cause: api.CauseCommand, ExitStatus: new(7), Diagnostics: "Service crunch failed: 1 of 2 tasks failed: 0",
	}, w.Outcome())
}

func TestAResultThatCannotBeSavedIsNotTheCommandsFault(t *testing.T) {
	for results, want := range map[*spec.ServiceResults]api.Cause{nil: api.CauseCommand, {}: api.CauseCluster} {
		w := newWorld(t, "job: instances: 1")
		w.spec.Services["job"].Results = results
		w.grant("a")
		w.exit("job_0", api.ExitUnsaved)
		assert.Equal(t, want, w.Outcome().Cause)
	}
}

func TestAServiceThatGetsNoContainerSaysSo(t *testing.T) {
	w := newWorld(t, "job: allocation_timeout: 1m")
	w.wait(time.Minute)
	assert.Equal(t, api.CauseNeverGranted, w.Outcome().Cause)
}

func TestAResumedApplicationRunsOnlyWhatIsLeft(t *testing.T) {
	w := newWorld(t, "crunch: tasks: 2", "fetch: instances: 3, after: [crunch]")
	w.spec.Services["crunch"].Results = &spec.ServiceResults{Succeeded: api.Ranges{{0, 1}}}
	w.spec.Services["fetch"].Results = &spec.ServiceResults{Succeeded: api.Ranges{{0, 0}, {2, 2}}}
	w.saved = journal.Entries{}
	w.forgetLog()
	w.restart()
	w.grant("a")
	w.restart()
	w.expect("request 1 fetch", "launch fetch_1 on a")
	w.exit("fetch_1", 0)
	assert.Equal(t, &api.Outcome{Status: api.Succeeded}, w.Outcome())
}

func TestAResumeWithNothingLeftStartsNoServer(t *testing.T) {
	w := newWorld(t, "db: restart: always", "crunch: tasks: 2, depends: [db]")
	w.spec.Services["crunch"].Results = &spec.ServiceResults{Succeeded: api.Ranges{{0, 1}}}
	w.saved = journal.Entries{}
	w.restart()
	assert.Empty(t, w.asked)
	assert.Equal(t, &api.Outcome{Status: api.Succeeded}, w.Outcome())
}

func (w *world) enqueue(count int, closing bool) {
	_, err := w.Enqueue("crunch", api.Enqueue{Inputs: make([]string, count), Close: closing}, records.ContainerID{})
	w.do(err)
	w.Committed()
}

func TestWorkersComeAndGoWithAnOpenQueue(t *testing.T) {
	w := newWorld(t, "crunch: instances: 3, tasks: {open: true, idle: 10s}")
	w.expect()
	w.enqueue(1, false)
	w.grant("a")
	worker := w.id("crunch_0")
	w.turn(worker, 1, nil)
	w.turn(worker, 2, &api.Result{Task: 0})
	w.enqueue(1, false)
	w.expect("request 1 crunch", "launch crunch_0 on a")
	assert.Equal(t, new(1), w.turn(worker, 2, &api.Result{Task: 0}), "the idle worker takes it")

	w.turn(worker, 3, &api.Result{Task: 1})
	w.live[worker].agent.asleep = true
	w.wait(10 * time.Second)
	assert.False(t, w.live[worker].agent.asleep, "it is woken to exit")
	w.exit("crunch_0", 0)
	w.restart()
	w.expect()
	assert.Equal(t, api.ServiceIdle, w.service("crunch").State)

	w.enqueue(9, false)
	w.expect("request 3 crunch")
	w.do(w.scaleTo("crunch", 1))
	w.enqueue(9, false)
	assert.Len(t, w.asked, 1)
	assert.Nil(t, w.Outcome())
}

func TestClosingAnEmptyQueueEndsItsStage(t *testing.T) {
	w := newWorld(t, "crunch: tasks: {open: true}", "merge: after: [crunch]")
	w.expect()
	w.enqueue(0, true)
	w.expect("request 1 merge")
}

func TestAnUnfitWorkerIsReplacedAtNoCost(t *testing.T) {
	w := newWorld(t, "crunch: instances: 2, tasks: 20")
	w.grant("a", "b")
	w.forgetLog()
	for _, name := range []string{"crunch_0", "crunch_1"} {
		task := w.turn(w.id(name), 1, nil)
		for number := 2; number <= 4; number++ {
			task = w.turn(w.id(name), number, &api.Result{Task: *task, Exit: map[string]int{"crunch_0": 1}[name]})
		}
	}
	w.expect("stop crunch_0", "request 1 crunch")
	assert.Empty(t, w.asked[0].Hosts, "it does not hold out for the same node")
	assert.Zero(t, w.service("crunch").Restarts)
	assert.Contains(t, w.Status().Failures[0].Diagnostics, "kept failing tasks")
}

func TestAWorkerThatIsKilledOutsideARunUsesNoRestart(t *testing.T) {
	for _, saving := range [][]int{nil, {0}} {
		for exit, fails := range map[records.ExitStatus]bool{137: false, records.ExitPhysicalMemory: false, 1: true} {
			w := newWorld(t, "crunch: tasks: {open: true}")
			w.enqueue(1, false)
			w.grant("a")
			w.turn(w.id("crunch_0"), 1, nil)
			turn := api.Turn{Number: 1, Call: 2, Saving: saving}
			if saving == nil {
				turn = turn.With(0, api.Result{Task: 0})
			}
			_, err := w.TakeTurn("crunch", w.id("crunch_0"), turn, w.now)
			w.do(err)
			w.exit("crunch_0", exit)
			assert.Equal(t, fails, w.Outcome() != nil, "exit %d while saving %v", exit, saving)
			if !fails {
				assert.Len(t, w.asked, len(saving), "a run that was not saved needs a worker")
			}
		}
	}
}

func TestAStuckWorkerWhoseRunWasSupersededDoesNotHoldUpTheEnd(t *testing.T) {
	w := newWorld(t, "crunch: instances: 2, tasks: {count: 2, speculate: true}")
	w.grant("a", "b")
	stuck, quick := w.id("crunch_0"), w.id("crunch_1")
	w.turn(stuck, 1, nil)
	w.turn(quick, 1, nil)
	w.turn(quick, 2, &api.Result{Task: 1, Milliseconds: 100})
	w.wait(time.Second)
	require.Equal(t, new(0), w.turn(quick, 2, &api.Result{Task: 1}))
	w.turn(quick, 3, &api.Result{Task: 0})
	orders, err := w.Orders(stuck)
	require.NoError(t, err)
	assert.Equal(t, api.Orders{Version: 2, Order: api.OrderAbandon, Task: new(0)}, orders)

	w.slowNodes = true
	w.exit("crunch_1", 0)
	w.wait(supersededWait)
	assert.Equal(t, &api.Outcome{Status: api.Succeeded}, w.Outcome())
}

func TestAnUpdateDoesNotWaitForAStageThatHasYetToStart(t *testing.T) {
	const first, later = "map: instances: 1", "reduce: after: [map]"
	w := started(t, first, later)
	w.update(first, later+changed)
	assert.Equal(t, api.RolledOut, w.Status().Rollout.State)
	w.wait(time.Hour)
	w.exit("map_0", 0)
	w.grant("a")
	assert.Equal(t, []int{2}, w.revisionsOf("reduce"))
}

func TestRemovingAWorkerOfAnOpenQueueLowersItsLimitByOne(t *testing.T) {
	w := newWorld(t, "crunch: instances: 3, tasks: {open: true}")
	w.enqueue(1, false)
	w.grant("a")
	w.do(w.Scale("crunch", api.Scale{Remove: []string{"crunch_0"}}))
	w.enqueue(9, false)
	assert.Equal(t, 2, w.service("crunch").Pending)
}

func TestWhyNamesTasksThatHaveNoWorker(t *testing.T) {
	for _, tasks := range []string{"1", "{open: true}"} {
		w := newWorld(t, "crunch: tasks: "+tasks)
		if tasks != "1" {
			assert.Empty(t, w.why())
			w.enqueue(1, false)
		}
		w.do(w.scaleTo("crunch", 0))
		assert.Equal(t, []string{"0 crunch: Tasks are left, but it has no worker; scale it up to run them."}, w.why())
	}
}

func TestTheOutcomeCountsTheTasksThatFailedWorkersLeft(t *testing.T) {
	w := newWorld(t, "crunch: tasks: 5, allow_failures: true")
	w.grant("a")
	w.exit("crunch_0", 1)
	assert.Contains(t, w.Outcome().Diagnostics, "Service crunch: 5 of 5 tasks did not finish")
}
