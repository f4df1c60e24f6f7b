package reconcile

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/records"
)

const (
	database = "db: ready: {port: 1}"
	web      = "web: instances: 3, depends: [db], ports: [http], ready: {port: http}"
	changed  = ", env: {MODE: new}"
)

func (w *world) update(services ...string) api.Plan {
	plan, err := w.Update(specOf(w.t, services...), api.Update{}, unlimited, w.now)
	w.do(err)
	return plan
}

// revisionsOf lists the revision of each of a service's containers, by index.
func (w *world) revisionsOf(service string) (revisions []int) {
	containers, err := w.Containers(service, false)
	require.NoError(w.t, err)
	slices.SortFunc(containers, func(a, b api.Container) int { return a.Index - b.Index })
	for _, c := range containers {
		revisions = append(revisions, c.SpecRevision)
	}
	return revisions
}

// expectStops is expect for the log's stops alone.
func (w *world) expectStops(want ...string) {
	w.log = slices.DeleteFunc(w.log, func(line string) bool { return strings.Contains(line, "request") || strings.Contains(line, "launch") })
	w.expect(want...)
}

func TestAnUpdateReplacesInDependencyOrderAndLeavesTheRestAlone(t *testing.T) {
	w := started(t, database, web, "other: instances: 1")
	plan := w.update(database+changed, web+changed, "other: max_restarts: 4")
	assert.Equal(t, []api.ServiceChange{
		{Service: "db", Action: api.ActionReplace, Restarts: 1, Differences: []api.Difference{{Key: "env.MODE", To: []byte(`"new"`), Restarts: true}}},
		{Service: "other", Action: api.ActionAdjust, Differences: []api.Difference{{Key: "max_restarts", From: []byte("0"), To: []byte("4")}}},
		{Service: "web", Action: api.ActionReplace, Restarts: 3, Differences: []api.Difference{{Key: "env.MODE", To: []byte(`"new"`), Restarts: true}}},
	}, plan.Changes)
	for !w.latestRollout().State.Ended() {
		w.run(100 * time.Millisecond)
		require.GreaterOrEqual(t, len(strings.Fields(w.listed())), 2)
	}
	w.expectStops("stop db_0", "exit web_0", "exit web_1", "exit web_2")
	assert.Equal(t, api.RolledOut, w.Status().Rollout.State)
	assert.Equal(t, [][]int{{2}, {1}, {2, 2, 2}}, [][]int{w.revisionsOf("db"), w.revisionsOf("other"), w.revisionsOf("web")})
	w.exit("other_0", 1)
	assert.Nil(t, w.Outcome(), "it has the new max_restarts")
}

func TestMaxUnavailableBoundsWhatIsDown(t *testing.T) {
	const service = "web: instances: 5, ports: [http], update: {max_unavailable: 2}"
	w := started(t, service)
	w.update(service + changed)
	assert.Equal(t, "web_2 web_3 web_4", w.listed())
	w.run(2900 * time.Millisecond)
	w.expectStops("exit web_0", "exit web_1")
	assert.Equal(t, "web_0 web_1 web_2 web_3 web_4", w.listed(), "with no ready check, a new instance must last for min_ready")
	w.run(100 * time.Millisecond)
	assert.Equal(t, "web_0 web_1 web_4", w.listed())
}

func TestADryRunChangesNothing(t *testing.T) {
	w := started(t, database, web)
	plan, err := w.Update(specOf(t, database, "cache: instances: 2"), api.Update{DryRun: true}, unlimited, w.now)
	w.do(err)
	assert.Equal(t, api.Plan{Changes: []api.ServiceChange{
		{Service: "cache", Action: api.ActionAdd, Differences: []api.Difference{}}, {Service: "web", Action: api.ActionRemove, Differences: []api.Difference{}},
	}}, plan)
	assert.Equal(t, api.Plan{Changes: []api.ServiceChange{}}, w.update(database, web))
	w.expect()
	assert.Equal(t, 1, w.Status().SpecRevision)
}

func TestAnUpdateIsRefusedByName(t *testing.T) {
	w := started(t, database, "crunch: tasks: 5")
	refusal := func(wanted *spec.Spec, update api.Update) string {
		_, err := w.Update(wanted, update, records.Resource{MemoryMiB: 2048, VCores: 1}, w.now)
		require.ErrorIs(t, err, records.ErrInvalid)
		return err.Error()
	}
	wanted := specOf(t, database+", gang: true", "crunch: tasks: 6")
	wanted.Queue, wanted.Master.Resources.Memory = "other", 1
	assert.Contains(t, refusal(wanted, api.Update{}), "master.resources.memory, queue, services.crunch.tasks, services.db.gang cannot change")
	wanted = specOf(t, database, "crunch: tasks: 5")
	wanted.Services["db"].Resources.Memory = 4096
	assert.Contains(t, refusal(wanted, api.Update{}), "services.db.resources: cannot ask for")
	w.update(database+changed, "crunch: tasks: 5")
	assert.Contains(t, refusal(w.spec, api.Update{}), "rollout 1 (update) is under way")
	assert.Contains(t, refusal(w.spec, api.Update{After: new(0)}), "rollout 1 has begun since")
}

func TestAnUpdateRollsBackAndItsFailuresCountForNothing(t *testing.T) {
	const patient = web + ", update: {timeout: 20s}"
	for reason, c := range map[string]struct {
		web  string
		fail func(*world)
	}{
		`^web_0 .* ended with exit 3$`:                            {patient + changed, func(w *world) { w.exit("web_0", 3) }},
		`^web_0 .* ended with exit 0`:                             {patient + ", restart: always" + changed, func(w *world) { w.exit("web_0", 0) }},
		`^web_0 was not ready within the update's timeout of 20s`: {patient + ", script: broken", func(*world) {}},
		`^it was told to roll back$`: {patient + changed, func(w *world) {
			_, err := w.Rollback(w.now)
			w.do(err)
		}},
	} {
		t.Run(reason, func(t *testing.T) {
			w := started(t, database, patient, "old: instances: 1")
			w.update(database+changed, strings.Replace(c.web, "instances: 3", "instances: 4, max_restarts: 0", 1), "new: instances: 1")
			w.run(1500 * time.Millisecond)
			if !strings.Contains(c.web, "broken") {
				assert.Equal(t, 2, w.revisionsOf("web")[0])
			}
			w.restart()
			c.fail(w)
			w.run(time.Minute)
			status := w.Status()
			assert.Equal(t, api.RolledBack, status.Rollout.State)
			assert.Regexp(t, strings.Replace(reason, "web_0 was", "web_3 was", 1), status.Rollout.Reason)
			assert.Equal(t, [][]int{{1}, {1, 1, 1}, {1}}, [][]int{w.revisionsOf("db"), w.revisionsOf("web"), w.revisionsOf("old")})
			assert.Equal(t, "web_0 web_1 web_2", w.listed())
			assert.Len(t, status.Services, 3)
			assert.Zero(t, w.service("web").Restarts)
			assert.Same(t, w.spec, w.Spec())
			assert.NotContains(t, w.saved, revisionPrefix+"2")
			assert.Less(t, slices.Index(w.log, "exit web_3"), len(w.log)-1-slices.Index(reversed(w.log), "stop db_0"), "the clients go back first")
		})
	}
}

func reversed(lines []string) []string {
	lines = slices.Clone(lines)
	slices.Reverse(lines)
	return lines
}

func TestARefusedRequestRollsBack(t *testing.T) {
	w := started(t, database)
	w.update(database + ", node_label: absent")
	w.Refused(w.asked[0].Tag, "no such label", w.now)
	w.settle()
	w.run(0)
	assert.Equal(t, api.RolledBack, w.Status().Rollout.State)
	assert.Equal(t, "service db: the cluster refused the request: no such label", w.Status().Rollout.Reason)
}

func TestARollbackThatFailsHaltsAndTheNextUpdateMendsIt(t *testing.T) {
	const service = "web: instances: 3, ready: {port: 1}, update: {timeout: 10s}"
	w := started(t, service)
	w.update(service + changed)
	w.grant("a")
	w.letAgentsAct()
	w.wait(time.Minute) // The cluster grants nothing more.
	assert.Equal(t, api.RolloutHalted, w.Status().Rollout.State)
	assert.Contains(t, w.Status().Rollout.Reason, "it could not roll back either: web_1 was not ready")
	w.restart()
	w.run(time.Minute)
	assert.Equal(t, []int{2, 1, 1}, w.revisionsOf("web"))
	w.forgetLog()
	assert.Equal(t, 1, w.update(service).Changes[0].Restarts)
	w.run(0)
	w.expectStops("stop web_0")
	assert.Equal(t, api.RolledOut, w.Status().Rollout.State)
}

func TestServicesAreAddedFirstAndRemovedLast(t *testing.T) {
	w := started(t, database, web)
	w.update("cache: ready: {port: 1}")
	w.run(time.Minute)
	assert.Equal(t, []string{"request 1 cache", "launch cache_0 on a", "exit web_0", "exit web_1", "exit web_2", "stop db_0"}, w.log)
	w.restart()
	assert.Len(t, w.Status().Services, 1)
	assert.NotContains(t, w.saved, groupPrefix+"web")

	_, err := w.Rollback(w.now)
	w.do(err)
	w.run(time.Minute)
	assert.Equal(t, "web_0 web_1 web_2", w.listed())
	assert.Equal(t, 1, w.Status().SpecRevision)
}

func TestAnUpdateKeepsAScaleThatItDoesNotChange(t *testing.T) {
	w := started(t, "web: instances: 2")
	w.do(w.scaleTo("web", 4))
	w.update("web: instances: 2" + changed)
	w.run(time.Minute)
	assert.Equal(t, []int{2, 2, 2, 2}, w.revisionsOf("web"))
	w.forgetLog()
	w.update("web: instances: 3" + changed)
	w.run(time.Minute)
	w.expect("release web_3")
}

func TestAGrantOfTheOldSizeIsNotUsedAfterAnUpdate(t *testing.T) {
	w := newWorld(t, "web: instances: 1")
	late, _ := w.allocate("a")
	w.update("web: resources: {memory: 2048}")
	w.Granted(late, w.now)
	w.settle()
	w.run(0)
	assert.EqualValues(t, 2048, w.live[w.id("web_0")].Resource.MemoryMiB)
}

func TestRestartRollsTheSameSpecAndLeavesThePreviousOneForRollback(t *testing.T) {
	w := started(t, database, web)
	_, err := w.Rollback(w.now)
	assert.ErrorContains(t, err, "no earlier spec")
	w.update(database+changed, web)
	w.run(time.Minute)
	_, err = w.Restart("web", w.now)
	w.do(err)
	w.run(time.Minute)
	w.expectStops("stop db_0", "exit web_0", "exit web_1", "exit web_2")
	assert.Equal(t, []int{3, 3, 3}, w.revisionsOf("web"))
	_, err = w.Rollback(w.now)
	w.do(err)
	w.run(time.Minute)
	w.expectStops("stop db_0")
	assert.Empty(t, w.Spec().Services["db"].Env)
}

func TestAGangIsUpdatedWholeAndRollsBackWhole(t *testing.T) {
	w := started(t, ring)
	w.update(ring + changed)
	w.run(time.Second)
	w.requireRunning(1, 3)
	w.commandExits("ring_1", 1, 0)
	w.run(time.Minute)
	w.requireRunning(2, 3)
	assert.Equal(t, []int{1, 1, 1}, w.revisionsOf("ring"))
	assert.Equal(t, api.RolledBack, w.Status().Rollout.State)
}

func TestANewGangsFailureUsesNoRestartIfTheUserRollsBackFirst(t *testing.T) {
	w := started(t, ring)
	w.update(ring + changed)
	w.run(time.Second)
	w.commandExits("ring_1", 1, 0)
	_, err := w.Rollback(w.now)
	w.do(err)
	w.run(time.Minute)
	require.Nil(t, w.Outcome())
	w.requireRunning(2, 3)
}

func TestOnlyTheFilesOfThePresentAndPreviousRevisionsAreNeeded(t *testing.T) {
	w := started(t, database)
	for _, url := range []string{"second", "third", "fourth"} {
		wanted := specOf(t, database)
		wanted.Services["db"].Files = map[string]spec.File{"f": {Staged: &spec.Staged{File: records.LaunchFile{URL: url}, Digest: url}}}
		_, err := w.Update(wanted, api.Update{}, unlimited, w.now)
		w.do(err)
		w.run(time.Minute)
	}
	want := &NeededFiles{URLs: map[string]bool{"third": true, "fourth": true}, LatestRollout: 3}
	assert.Equal(t, want, w.needed)
	w.needed = nil
	w.restart()
	assert.Equal(t, want, w.needed, "the next attempt removes what the last may have left")
}
