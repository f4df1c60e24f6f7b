package master

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/records"
)

// A crashScenario is an application, what its user does, and how it must end however the master dies.
type crashScenario struct {
	spec       string
	skeinRules bool
	// drive, if set, is the user. It runs beside the test, so it must not call require.
	drive func(*crashRun)

	status      records.FinalStatus
	diagnostics string
	// launches says how often some instances are launched, and taskRuns how often each task runs.
	launches map[string]int
	taskRuns []int
	// inputOf, if set, says what input each task must be given.
	inputOf func(task int) string
}

var crashScenarios = map[string]crashScenario{
	"jobs": {
		spec: `
services:
  first: {instances: 2, resources: {memory: 128}, script: succeed}
  then: {depends: [first], resources: {memory: 128}, script: succeed}
  flaky: {max_restarts: 1, allow_failures: true, resources: {memory: 128}, script: fail}
  deaf: {ready: {port: 1, timeout: 2500ms}, allow_failures: true, resources: {memory: 128}, script: serve}`,
		status: records.Succeeded,
		diagnostics: "Service deaf: 1 of 1 instances failed, which allow_failures permits\n" +
			"Service flaky: 1 of 1 instances failed, which allow_failures permits",
		launches: map[string]int{"first_0": 1, "first_1": 1, "then_0": 1, "flaky_0": 2, "deaf_0": 1},
	},
	"services": {
		spec:  `services: {web: {instances: 2, resources: {memory: 128}, script: serve}}`,
		drive: scaleAndReplace, status: records.Succeeded,
		launches: map[string]int{"web_0": 2, "web_1": 1, "web_2": 1},
	},
	"Skein's rules": {
		spec:       `services: {flaky: {max_restarts: 3, allow_failures: true, resources: {memory: 128}, script: fail}}`,
		skeinRules: true, status: records.Succeeded, diagnostics: "Service flaky: 1 of 1 instances failed, which allow_failures permits",
		launches: map[string]int{"flaky_0": 1, "flaky_1": 1, "flaky_2": 1, "flaky_3": 1, "flaky_4": 0},
	},
	"gangs": {
		spec:  `services: {ring: {instances: 0, gang: true, resources: {memory: 128}, script: serve}}`,
		drive: starveAGang, status: records.Succeeded,
		launches: map[string]int{"ring_0": 1, "ring_1": 2, "ring_2": 1},
	},
	"updates": {
		spec:  shop("steady", "1"),
		drive: updateAndFail, status: records.Succeeded,
	},
	"a gang that restarts together": {
		spec:  `services: {ring: {instances: 3, gang: {restart: all}, ports: [peer], max_restarts: 1, resources: {memory: 128}, script: train}}`,
		drive: watchAGangRestart, status: records.Succeeded,
	},
	"tasks": {
		spec:   `services: {crunch: {instances: 2, tasks: {count: 12, retries: 1}, resources: {memory: 128}, script: work}}`,
		status: records.Failed, diagnostics: "Service crunch failed: 1 of 12 tasks failed: 3",
		taskRuns: []int{1, 1, 1, 2, 1, 1, 1, 1, 1, 1, 1, 1},
	},
	"an open queue": {
		spec:  `services: {serve: {instances: 2, tasks: {open: true, retries: 0}, resources: {memory: 128}, script: work}}`,
		drive: feedAQueue, inputOf: queuedInput,
		status: records.Failed, diagnostics: "Service serve failed: 1 of 12 tasks failed: 3",
		taskRuns: []int{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1},
	},
	"requests and the store": {
		spec:  "",
		drive: requestAndStore, status: records.Killed, diagnostics: "enough",
		launches: map[string]int{"request_2.0": 0},
	},
	"a driver": {
		spec:  "",
		drive: launchAsADriver, status: records.Succeeded,
		launches: map[string]int{"succeed": 1, "fail": 1, "serve": 1},
	},
}

func scaleAndReplace(r *crashRun) {
	r.awaitCounts(api.Counts{Running: 2, Ready: 2})
	r.must(r.user.Stop(r.ctx, api.Removal{Containers: []string{"web_0"}, Replace: true}))
	r.awaitCounts(api.Counts{Running: 2, Ready: 2})
	r.scale("web", 3)
	r.awaitCounts(api.Counts{Running: 3, Ready: 3})
	r.scale("web", 2)
	r.must(r.user.Release(r.ctx, api.Removal{Containers: []string{"web_1"}}))
	r.awaitCounts(api.Counts{Running: 1, Ready: 1})
	r.shutDown(api.Outcome{}, "web_0")
}

func shop(webScript, version string) string {
	return fmt.Sprintf(`
services:
  db: {resources: {memory: 128}, script: steady, stop: {}}
  web: {instances: 2, depends: [db], ports: [http], resources: {memory: 128}, script: %s, env: {VERSION: %s}}`, webScript, version)
}

func updateAndFail(r *crashRun) {
	r.awaitStatus(func(s api.Status) bool { return s.Services[1].Ready == 2 })
	for i, step := range []struct {
		spec string
		ends api.RolloutState
	}{{shop("steady", "2"), api.RolledOut}, {shop("crashes", "3"), api.RolledBack}} {
		plan, err := r.user.Update(r.ctx, api.Update{Spec: asJSON(r.t, parseSpec(r.t, step.spec)), After: &i})
		if !assert.NoError(r.t, err) {
			return
		}
		r.awaitStatus(func(s api.Status) bool {
			assert.Positive(r.t, s.Services[1].Ready, "more than one instance is down")
			return s.Rollout.Number == plan.Rollout.Number && s.Rollout.State.Ended()
		})
		if s, err := r.user.Status(r.ctx); assert.NoError(r.t, err) {
			web := s.Services[1]
			assert.Equal(r.t, []any{i + 1, step.ends, 2, 0, 0}, []any{s.Rollout.Number, s.Rollout.State, web.SpecRevision, web.Outdated, web.Restarts})
		}
	}
	r.shutDown(api.Outcome{}, "db_0", "web_0", "web_1")
}

func watchAGangRestart(r *crashRun) {
	for event := range follow(r.ctx, r.user) {
		if event.Type == api.EventGangRestarted {
			assert.Equal(r.t, []any{api.ApplicationFault, "ring_1"}, []any{event.Fault, event.Container.Name})
			return
		}
	}
}

func starveAGang(r *crashRun) {
	r.cluster.Grant(2)
	r.scale("ring", 3)
	pause(r.ctx, 10*time.Second) // The gang gives back its two containers, and asks again.
	assert.Empty(r.t, r.cluster.Running())
	r.cluster.ResumeGrants()
	r.awaitCounts(api.Counts{Running: 3, Ready: 3})
	r.must(r.user.Stop(r.ctx, api.Removal{Containers: []string{"ring_1"}, Replace: true}))
	r.awaitCounts(api.Counts{Running: 3, Ready: 3})
	r.shutDown(api.Outcome{}, "ring_0", "ring_1", "ring_2")
}

func queuedInput(task int) string { return fmt.Sprint("input ", task) }

// feedAQueue makes enough calls for their inputs to move to files twice, and to leave some in the journal.
func feedAQueue(r *crashRun) {
	next := 0
	for _, count := range []int{1, 2, 1, 3, 1, 1, 2, 1} {
		var add api.Enqueue
		for task := next; task < next+count; task++ {
			add.Inputs = append(add.Inputs, queuedInput(task))
		}
		added, err := r.user.Enqueue(r.ctx, "serve", add, "")
		r.must(err)
		assert.Equal(r.t, api.Enqueued{First: next, Count: count}, added, "each call adds its tasks once")
		next += count
	}
	states, err := r.user.AwaitTasks(r.ctx, "serve", api.Enqueued{Count: next})
	r.must(err)
	assert.Equal(r.t, api.TaskStates{Succeeded: api.Ranges{{0, 2}, {4, 11}}, Failed: api.Ranges{{3, 3}}}, states)
	_, _ = r.user.Enqueue(r.ctx, "serve", api.Enqueue{Close: true}, "") // As in shutDown, there may be no answer.
}

func requestAndStore(r *crashRun) {
	size := records.Resource{MemoryMiB: 128}
	r.must(r.user.Put(r.ctx, "kept", []byte("1")))
	r.must(r.user.Put(r.ctx, "gone", []byte("2")))
	first, err := r.user.Request(r.ctx, api.Request{Resources: size, Count: new(2), Command: []string{"serve"}})
	r.must(err)
	var granted []string
	_, err = r.user.AwaitRequest(r.ctx, first.ID, func(id string) { granted = append(granted, id) })
	r.must(err)
	// A request's container is never replaced, so one that a crash kept from starting has failed.
	r.awaitStatus(func(s api.Status) bool { return s.Requests.Running+s.Requests.Failed == 2 })

	second, err := r.user.Request(r.ctx, api.Request{Resources: size, Count: new(5), Priority: new(5), Command: []string{"serve"}, Nodes: []string{"absent"}})
	r.must(err)
	assert.Equal(r.t, []int{1, 2, 2}, []int{first.ID, second.ID, len(granted)}, "each request is made once")
	r.must(r.user.Delete(r.ctx, "gone"))
	withdrawn, err := r.user.Cancel(r.ctx, api.Cancel{Priorities: []int{5}})
	r.must(err)
	assert.Equal(r.t, 5, withdrawn)
	r.must(r.user.Release(r.ctx, api.Removal{Containers: granted}))
	r.must(r.user.Put(r.ctx, "kept", []byte("3")))

	keys, err := r.user.Keys(r.ctx, "")
	r.must(err)
	value, err := r.user.Get(r.ctx, "kept")
	r.must(err)
	assert.Equal(r.t, []string{"kept", "3"}, append(keys, string(value)))
	r.shutDown(api.Outcome{Status: api.Killed, Diagnostics: "enough"})
}

// launchAsADriver goes by the events alone. It runs three commands in held containers, stops the one
// that would run for ever, and asks again for each container that a crash takes from it.
func launchAsADriver(r *crashRun) {
	ask := func(count int, nodes ...string) int {
		request, err := r.user.Request(r.ctx, api.Request{Resources: records.Resource{MemoryMiB: 128}, Count: &count, Nodes: nodes})
		r.must(err)
		return request.ID
	}
	withdrawn, err := r.user.CancelRequest(r.ctx, ask(2, "absent"), api.CancelRequest{})
	r.must(err)
	assert.Equal(r.t, 2, withdrawn)
	ask(3)
	waiting, running, ends := []string{"succeed", "fail", "serve"}, map[string]string{}, map[string]string{}
	for event := range follow(r.ctx, r.user) {
		switch c := event.Container; {
		case event.Type == api.EventGranted:
			running[c.ID], waiting = waiting[0], waiting[1:]
			if _, err := r.user.Launch(r.ctx, c.ID, api.Launch{Name: running[c.ID], Command: []string{running[c.ID]}}); err != nil {
				assert.ErrorIs(r.t, err, records.ErrInvalidContainer)
			}
		case event.Type == api.EventStarted && c.Name == "serve":
			pause(r.ctx, time.Millisecond) // As in awaitStatus.
			r.must(r.user.Stop(r.ctx, api.Removal{Containers: []string{"serve"}}))
		case event.Fault == api.ClusterFault:
			waiting = append(waiting, running[c.ID])
			ask(1)
		case event.Type == api.EventExited:
			ends[c.Name] = fmt.Sprint(c.State, ", ", event.Fault)
		}
		if len(ends) == 3 {
			break
		}
	}
	assert.Equal(r.t, map[string]string{"succeed": "succeeded, none", "fail": "failed, application", "serve": "stopped, none"}, ends)
	r.shutDown(api.Outcome{})
}

func (r *crashRun) must(err error) {
	r.t.Helper()
	assert.NoError(r.t, err)
}

func (r *crashRun) scale(service string, instances int) {
	_, err := r.user.Scale(r.ctx, service, instances)
	r.must(err)
}

func (r *crashRun) awaitStatus(done func(api.Status) bool) {
	status, err := r.user.Status(r.ctx)
	for err == nil && !done(status) {
		status, err = r.user.NextStatus(r.ctx, status.Revision)
	}
	r.must(err)
	// Virtual time passes only when all else is blocked, so after this every launched process has
	// begun. The mock cluster would not play one that was stopped in the instant of its launch.
	pause(r.ctx, time.Millisecond)
}

// awaitCounts waits until the first service has these counts.
func (r *crashRun) awaitCounts(want api.Counts) {
	r.awaitStatus(func(s api.Status) bool { return s.Services[0].Counts == want })
}

// shutDown checks that the cluster has come to run just the named instances, with nothing else held
// or asked for, and then ends the application.
func (r *crashRun) shutDown(outcome api.Outcome, running ...string) {
	pause(r.ctx, time.Minute)
	var names []string
	for _, container := range r.cluster.Running() {
		names = append(names, container.Launch.Name)
	}
	assert.ElementsMatch(r.t, running, names)
	assert.Zero(r.t, r.cluster.Pending())
	nodes, err := r.cluster.Client().Nodes(r.ctx)
	r.must(err)
	var used int64
	for _, node := range nodes {
		used += node.Used.MemoryMiB
	}
	assert.EqualValues(r.t, 128*len(running), used, "a container has leaked")
	r.assertEventsAccountFor(len(running))
	_ = r.user.Shutdown(r.ctx, outcome) // If the master dies with this recorded, the next ends without an answer.
}

// assertEventsAccountFor checks that the events tell of each container's grant and exit once, and so
// leave the given number of containers.
func (r *crashRun) assertEventsAccountFor(containers int) {
	list, err := r.user.Events(r.ctx, new(int64(0)), false)
	r.must(err)
	latest := map[string]api.EventType{}
	follows := map[api.EventType][]api.EventType{
		api.EventGranted: {""}, api.EventStarted: {api.EventGranted}, api.EventExited: {api.EventGranted, api.EventStarted},
	}
	for i, event := range list.Events {
		assert.EqualValues(r.t, i+1, event.Number)
		if c := event.Container; c != nil {
			assert.Contains(r.t, follows[event.Type], latest[c.ID], "%s is %s", c.Name, event.Type)
			latest[c.ID] = event.Type
		}
	}
	maps.DeleteFunc(latest, func(_ string, kind api.EventType) bool { return kind == api.EventExited })
	assert.Len(r.t, latest, containers)
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, duration time.Duration) bool {
	return clock.Sleep(ctx, duration) == nil
}
