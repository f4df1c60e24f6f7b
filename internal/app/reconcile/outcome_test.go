package reconcile

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/records"
)

func TestAJobThatLostAnUnfinishedInstanceIsNoSuccess(t *testing.T) {
	const note = "Service job: stopped before finishing: job_1"
	for name, c := range map[string]struct {
		keys string
		then func(*world)
		want api.Outcome
	}{
		"stopped":         {"", func(*world) {}, api.Outcome{Status: api.Killed, Cause: api.CauseKilled, Diagnostics: note}},
		"the master died": {"", func(w *world) { w.restart() }, api.Outcome{Status: api.Killed, Cause: api.CauseKilled, Diagnostics: note}},
		"allowed":         {", allow_failures: true", func(*world) {}, api.Outcome{Status: api.Succeeded, Diagnostics: note}},
		"run again": {"", func(w *world) {
			w.do(w.scaleTo("job", 2))
			w.grant("b")
			w.exit("job_1", 0)
		}, api.Outcome{Status: api.Succeeded}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "job: instances: 2"+c.keys)
			w.grant("a", "b")
			w.do(w.Stop(named("job_1")))
			c.then(w)
			w.exit("job_0", 0)
			assert.Equal(t, &c.want, w.Outcome())
		})
	}
}

func TestAStoppedWorkersTasksAreLeftToTheOthers(t *testing.T) {
	w := newWorld(t, "crunch: instances: 2, tasks: 2")
	w.grant("a", "b")
	w.do(w.Stop(named("crunch_1")))
	worker := w.id("crunch_0")
	w.turn(worker, 1, nil)
	w.turn(worker, 2, &api.Result{Task: 0})
	w.turn(worker, 3, &api.Result{Task: 1})
	w.exit("crunch_0", 0)
	assert.Equal(t, &api.Outcome{Status: api.Succeeded}, w.Outcome())
}

func TestAFinishedInstanceCannotBeReplaced(t *testing.T) {
	w := newWorld(t, "job: instances: 2")
	w.grant("a", "b")
	finished, replaced := w.id("job_0").String(), w.id("job_1").String()
	w.exit("job_0", 0)
	for _, name := range []string{"job_0", finished} {
		assert.ErrorContains(t, w.Stop(api.Removal{Containers: []string{name}, Replace: true}), name+" has ended for good")
	}
	for range 2 {
		w.do(w.Stop(api.Removal{Containers: []string{replaced}, Replace: true}))
	}
}

func TestABegunScriptRunsAgainOnlyIfTheSpecAllowsAttempts(t *testing.T) {
	for attempts, again := range map[int]bool{1: false, 2: true} {
		w := newWorld(t)
		w.spec.Master.Script, w.spec.MaxAttempts = "drive", attempts
		w.restart() // The first master died before it began the script.
		require.True(t, w.BeginScript())
		w.settle()
		w.restart()
		assert.Equal(t, again, w.BeginScript())
		assert.Equal(t, again, w.Outcome() == nil)
	}
}

func TestAnInstanceIsNotReadyWhileItsFilesAreFetched(t *testing.T) {
	w := newWorld(t, "db: instances: 1", "web: depends: [db]")
	w.spec.Services["db"].Files = map[string]spec.File{"data": {}}
	w.grant("a")
	w.forgetLog()
	w.wait(time.Hour)
	assert.Equal(t, api.Counts{Starting: 1}, w.service("db").Counts)
	assert.Equal(t, "Its node is fetching its files.", w.Why(records.Explanation{}, w.now)[0].Reason)
	require.Equal(t, []records.ContainerID{w.id("db_0")}, w.probes)
	w.Running(w.id("db_0"), w.now)
	w.settle()
	w.expect("request 1 web")
}

func TestAContainerMayRunUntilItsNodeHasEndedIt(t *testing.T) {
	w := newWorld(t, "job: instances: 3")
	w.grant("a", "b", "c")
	ids := w.liveIDs()
	mayRun := func() (running []bool) {
		for _, id := range ids {
			may, _ := w.MayRun(id, w.now)
			running = append(running, may)
		}
		return running
	}
	w.exit("job_0", 0)
	w.do(w.Release(named("job_1")))
	assert.Equal(t, []bool{false, true, true}, mayRun())
	w.wait(2 * nodeDelay)
	assert.Equal(t, []bool{false, false, true}, mayRun())
}
