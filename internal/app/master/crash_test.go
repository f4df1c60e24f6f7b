package master

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/agent"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/records"
)

// All times in this test are virtual.
const (
	// stuckFor is how long a fatal write hangs before the master dies.
	stuckFor = 3 * time.Second
	// recoveryTime outlasts a new attempt's wait for containers that the cluster does not mention.
	recoveryTime = 20 * time.Second
	// hangTime is how long a scenario may take before it counts as hanging for ever.
	hangTime = 30 * time.Minute
)

// TestTheMasterCanCrashAtAnyWrite runs each scenario again and again, and kills the master in its
// first journal write, then in its second, and so on until the scenario ends before that write. The
// write is either whole on the disk, with none of its effects sent, or cut off part-way.
func TestTheMasterCanCrashAtAnyWrite(t *testing.T) {
	for name, scenario := range crashScenarios {
		for _, partWay := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/partWay=%t", name, partWay), func(t *testing.T) {
				t.Parallel()
				write := 1
				for crashed := true; crashed && !t.Failed(); write++ {
					t.Run(fmt.Sprint("write ", write), func(t *testing.T) {
						synctest.Test(t, func(t *testing.T) { crashed = runWithCrash(t, scenario, write, partWay) })
					})
				}
				if !t.Failed() {
					assert.Greater(t, write, 8, "the scenario should take many writes")
				}
			})
		}
	}
}

// crashRun is one run of a scenario. It plays the containers' processes, and records what they did.
type crashRun struct {
	*harness
	scenario crashScenario
	began    time.Time
	// ctx ends with the run.
	ctx context.Context
	// user is the scenario's client. It is cut off while userWaits is set.
	user      *client.Client
	userWaits atomic.Bool

	recorded sync.Mutex
	launches map[string]int // by instance name
	// stopped holds the containers that were ended from outside, and did not exit by themselves.
	stopped  map[string]bool
	taskRuns []int // by task
}

// runWithCrash reports whether the scenario got as far as the fatal write.
func runWithCrash(t *testing.T, scenario crashScenario, fatalWrite int, partWay bool) (crashed bool) {
	ctx, cancel := context.WithTimeout(t.Context(), hangTime)
	defer cancel()
	r := &crashRun{
		scenario: scenario, began: time.Now(), ctx: ctx,
		launches: map[string]int{}, stopped: map[string]bool{}, taskRuns: make([]int, len(scenario.taskRuns)),
	}
	r.harness = newHarness(t, scenario.spec, amtest.Options{Run: r.play})
	r.user = r.newClient(client.Options{Dial: r.dialAsUser})
	keepContainers(r.harness)
	r.config.Spec.SkeinRules = scenario.skeinRules
	disk := &crashingFolder{Folder: r.config.Folder, fatalWrite: fatalWrite, partWay: partWay, stuck: make(chan struct{})}
	r.config.JournalFolder, r.config.MaxJournalledBatches = disk, 3
	r.startAttempt()

	var user sync.WaitGroup
	defer user.Wait()
	defer cancel()
	if scenario.drive != nil {
		user.Go(func() { scenario.drive(r) })
	}
	if crashed = r.awaitEnd(disk.stuck); crashed {
		r.crashAndRecover(partWay)
		r.awaitEnd(nil)
	}

	report := r.result()
	assert.Equal(t, scenario.status, report.FinalStatus)
	assert.Equal(t, scenario.diagnostics, report.Diagnostics)
	r.recorded.Lock()
	defer r.recorded.Unlock()
	for name, want := range scenario.launches {
		assert.Equal(t, want, r.launches[name], "launches of %s", name)
	}
	for task, want := range scenario.taskRuns {
		assert.Equal(t, want, r.taskRuns[task], "runs of task %d", task)
	}
	return crashed
}

// awaitEnd waits until the attempt has finished the application, or is stuck.
func (r *crashRun) awaitEnd(stuck <-chan struct{}) (isStuck bool) {
	select {
	case <-stuck:
		return true
	case err := <-r.ended:
		require.NoError(r.t, err)
	case <-r.ctx.Done():
		require.FailNow(r.t, "the application hangs")
	}
	return false
}

func (r *crashRun) dialAsUser(ctx context.Context, network, address string) (net.Conn, error) {
	if r.userWaits.Load() {
		return nil, errCrashed
	}
	return r.dial(ctx, network, address)
}

// view is what an onlooker is told. A part is nil if the master did not answer in time.
type view struct {
	status *api.Status
	keys   []string
	events []api.Event
}

func (r *crashRun) look() (seen view) {
	onlooker := r.newClient(client.Options{Dial: r.dial})
	ctx, cancel := context.WithTimeout(r.ctx, stuckFor/6)
	defer cancel()
	var asking sync.WaitGroup
	asking.Go(func() { seen.keys, _ = onlooker.Keys(ctx, "") })
	asking.Go(func() {
		list, _ := onlooker.Events(ctx, nil, false)
		seen.events = list.Events
	})
	if status, err := onlooker.Status(ctx); err == nil {
		seen.status = &status
	}
	asking.Wait()
	return seen
}

// crashAndRecover kills the stuck master and starts the next. It keeps the user from repeating a
// command until it has checked the new attempt, since the repeat would hide what the crash undid.
func (r *crashRun) crashAndRecover(partWay bool) {
	time.Sleep(stuckFor / 2) // Whatever does not wait for the write happens now.
	before := r.look()
	r.userWaits.Store(true)
	r.stop()
	require.Error(r.t, <-r.ended)

	r.config.JournalFolder = r.config.Folder
	r.startAttempt()
	assertNothingUndone(r.t, before, r.look(), partWay)
	time.Sleep(recoveryTime)
	r.assertNothingStoppedUnrecorded()
	r.userWaits.Store(false)
}

// assertNothingUndone compares what was shown before a crash with what is shown after it. If the
// last write was cut off, no command has taken effect in between.
func assertNothingUndone(t *testing.T, before, after view, partWay bool) {
	if partWay && before.keys != nil && after.keys != nil {
		assert.Equal(t, before.keys, after.keys, "the crash undid a change to the keys that had been shown")
	}
	if len(before.events) > 0 && after.events != nil {
		require.GreaterOrEqual(t, len(after.events), len(before.events), "the crash undid an event that had been shown")
		assert.Equal(t, before.events, after.events[:len(before.events)])
	}
	if before.status == nil || after.status == nil {
		return
	}
	if before.status.Outcome != nil {
		assert.Equal(t, before.status.Outcome, after.status.Outcome, "the outcome was shown before it was durable")
	}
	for i, was := range before.status.Services {
		is := after.status.Services[i]
		assert.GreaterOrEqual(t, is.Succeeded, was.Succeeded, "succeeded instances of %s", is.Name)
		assert.GreaterOrEqual(t, is.Failed, was.Failed, "failed instances of %s", is.Name)
		assert.GreaterOrEqual(t, is.Restarts, was.Restarts, "restarts of %s", is.Name)
		if was.Tasks != nil {
			assert.GreaterOrEqual(t, is.Tasks.Succeeded, was.Tasks.Succeeded, "succeeded tasks")
			assert.GreaterOrEqual(t, is.Tasks.Failed, was.Tasks.Failed, "failed tasks")
		} else if partWay {
			assert.Equal(t, was.Instances, is.Instances, "the scale of %s", is.Name)
		}
	}
}

// assertNothingStoppedUnrecorded finds the containers that the dead master ended without first
// recording why. Its successor takes them for lost by the cluster.
func (r *crashRun) assertNothingStoppedUnrecorded() {
	ctx, cancel := context.WithTimeout(r.ctx, time.Second)
	defer cancel()
	containers, _ := r.client.Containers(ctx, "", true) // There are none if the application has ended.
	r.recorded.Lock()
	defer r.recorded.Unlock()
	for _, c := range containers {
		assert.False(r.t, c.State == api.ContainerLost && r.stopped[c.ID], "%s was stopped before the journal knew why", c.Name)
	}
}

// play is a container's process. Its script says what it does.
func (r *crashRun) play(ctx context.Context, c amtest.Container) (exit records.ExitStatus) {
	r.recorded.Lock()
	r.launches[c.Launch.Name]++
	r.recorded.Unlock()
	index, _ := strconv.Atoi(c.Launch.Env["BOBBIN_INDEX"])
	switch script := cmp.Or(string(c.Launch.Secrets[agent.ScriptFile]), c.Launch.Command[0]); script {
	case "work":
		r.work(ctx, c)
	case "steady", "crashes", "train":
		exit = playAgent(r.ctx, ctx, r.client, c, func(generation int) (time.Duration, int) { return r.commandOf(script, index, generation) })
	case "serve":
		<-ctx.Done() // It then exits with 0, as a process that catches TERM may.
	case "succeed":
		pause(ctx, time.Duration(index+1)*time.Second)
	case "fail":
		pause(ctx, 1500*time.Millisecond)
		exit = 3
	default:
		r.t.Errorf("no process is called %q", script)
	}
	r.recorded.Lock()
	defer r.recorded.Unlock()
	r.stopped[c.ID.String()] = ctx.Err() != nil
	return exit
}

// commandOf says how long a command below an agent runs, and with what code it then exits. In a gang's
// first generation, member 1 crashes and the others follow it, however far apart a crash has made them start.
func (r *crashRun) commandOf(script string, index, generation int) (lasts time.Duration, code int) {
	switch {
	case script == "steady":
		return forEver, 0
	case script == "crashes":
		return 100 * time.Millisecond, 3
	case generation > 0:
		return time.Duration(index+1) * time.Second, 0
	case index == 1:
		return time.Until(r.began.Add(time.Minute)), 137
	}
	return time.Until(r.began.Add(time.Minute + 500*time.Millisecond)), 1
}

// failingTask fails every time it runs.
const failingTask = 3

// work is a worker. Tasks differ in length, so that some results share a write and some do not.
func (r *crashRun) work(ctx context.Context, c amtest.Container) {
	for turn := (api.Turn{Number: 1}); ; {
		assignment, err := r.client.TakeTurn(ctx, c.Launch.Env["BOBBIN_SERVICE"], c.ID.String(), turn)
		if assignment.Wait {
			turn = turn.With(assignment.Saved)
			continue
		} else if err != nil || assignment.Task == nil {
			return
		}
		task, exit := *assignment.Task, 0
		if r.scenario.inputOf != nil {
			assert.Equal(r.t, r.scenario.inputOf(task), string(assignment.Input))
		}
		r.recorded.Lock()
		r.taskRuns[task]++
		r.recorded.Unlock()
		if task == failingTask {
			exit = 1
		}
		if !pause(ctx, time.Duration(10+task%3*70)*time.Millisecond) {
			return
		}
		turn = turn.With(assignment.Saved, api.Result{Task: *assignment.Task, Exit: exit})
	}
}
