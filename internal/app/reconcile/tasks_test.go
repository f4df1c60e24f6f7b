package reconcile

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// turn takes a worker's turn in the service crunch, and returns its next task.
func (w *world) turn(id records.ContainerID, number int, finished *api.Result) *int {
	answer, err := w.TakeTurn("crunch", id, api.Turn{Number: number, Finished: finished}, w.now)
	w.do(err)
	return answer.Task
}

// taskCounts returns how many tasks are waiting, running, succeeded and failed.
func (w *world) taskCounts() [4]int {
	tasks := w.service("crunch").Tasks
	return [4]int{tasks.Waiting, tasks.Running, tasks.Succeeded, tasks.Failed}
}

func TestWorkersFollowTheirTasks(t *testing.T) {
	w := newWorld(t, "crunch: instances: 4, tasks: {count: 2, retries: 0}")
	w.expect("request 2 crunch")
	w.grant("a")
	w.forgetLog()
	first := w.id("crunch_0")
	assert.Equal(t, new(0), w.turn(first, 1, nil))
	assert.Equal(t, new(1), w.turn(first, 2, &api.Result{Task: 0}))
	w.expect("cancel 1 crunch")

	w.exit("crunch_0", records.ExitPreempted)
	w.expect("request 1 crunch")
	w.grant("b")
	assert.Equal(t, new(1), w.turn(w.id("crunch_0"), 1, nil))
	w.exit("crunch_0", records.ExitPhysicalMemory)
	assert.Equal(t, "Service crunch failed: 1 of 2 tasks failed: 1", w.Outcome().Diagnostics)
}

func TestATaskThatTakesItsWorkerDownUsesNoRestart(t *testing.T) {
	w := newWorld(t, "crunch: tasks: {count: 1, retries: 1}")
	w.grant("a")
	w.forgetLog()
	w.turn(w.id("crunch_0"), 1, nil)
	w.exit("crunch_0", records.ExitPhysicalMemory)
	w.expect("request 1 crunch")
	assert.Zero(t, w.service("crunch").Restarts)
}

// In each case a task catches the TERM that stops its container, and its exit code reaches the master.
func TestAResultThatFollowsAStopIsNotCounted(t *testing.T) {
	stops := map[string]func(*world){
		"stopped":     func(w *world) { w.do(w.Stop(api.Removal{Containers: []string{"crunch_0"}, Replace: true})) },
		"released":    func(w *world) { w.do(w.Release(named("crunch_0"))) },
		"scaled away": func(w *world) { w.do(w.scaleTo("crunch", 0)) },
		"preempted":   func(w *world) { w.exit("crunch_0", records.ExitPreempted) },
	}
	for name, stop := range stops {
		for _, exit := range []int{0, 1} {
			for _, masterDies := range []bool{false, true} {
				t.Run(fmt.Sprint(name, exit, masterDies), func(t *testing.T) {
					w := newWorld(t, "crunch: tasks: {count: 1, retries: 0}")
					w.grant("a")
					worker := w.id("crunch_0")
					w.turn(worker, 1, nil)
					w.slowNodes = true
					if stop(w); masterDies {
						w.restart()
					}
					assert.Nil(t, w.turn(worker, 2, &api.Result{Task: 0, Exit: exit}))
					w.complete(worker, records.ExitSuccess)
					w.settle()
					assert.Equal(t, [4]int{1, 0, 0, 0}, w.taskCounts())
					assert.Nil(t, w.Outcome())
				})
			}
		}
	}
}

func TestAResultThatPrecedesAStopStands(t *testing.T) {
	w := newWorld(t, "crunch: tasks: {count: 2, retries: 0}")
	w.grant("a")
	w.turn(w.id("crunch_0"), 1, nil)
	w.turn(w.id("crunch_0"), 2, &api.Result{Task: 0})
	w.exit("crunch_0", records.ExitPreempted)
	assert.Equal(t, [4]int{1, 0, 1, 0}, w.taskCounts())
}

func TestATurnNeedsAServiceWithTasksAndOneOfItsTasks(t *testing.T) {
	w := newWorld(t, "crunch: tasks: 1", "web: instances: 0")
	w.grant("a")
	for _, service := range []string{"web", "absent"} {
		_, err := w.TakeTurn(service, w.id("crunch_0"), api.Turn{Number: 1}, w.now)
		require.ErrorIs(t, err, records.ErrNotFound)
	}
	for _, task := range []int{-1, 1} {
		_, err := w.TakeTurn("crunch", w.id("crunch_0"), api.Turn{Number: 2, Finished: &api.Result{Task: task}}, w.now)
		require.EqualError(t, err, fmt.Sprint("service crunch has no task ", task))
	}
}
