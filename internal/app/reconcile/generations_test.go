package reconcile

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

const ring = "ring: instances: 3, gang: {restart: all}, ports: [peer]"

// commandExits has a member's command end some time after the present, by its node's clock.
func (w *world) commandExits(name string, code int, after time.Duration) {
	w.live[w.id(name)].agent.runs = false
	w.tell(name, func(report *api.AgentReport) {
		report.Exit = &api.CommandExit{Generation: report.Generation, Code: code, Time: w.now.Add(after)}
	})
}

// requireRunning checks that every container runs its command, in the given generation.
func (w *world) requireRunning(generation, size int) {
	require.Len(w.t, w.live, size)
	for _, c := range w.live {
		require.Equal(w.t, []any{true, generation, size, size}, []any{c.agent.runs, c.agent.orders.Generation, c.agent.orders.WorldSize, len(c.agent.orders.Peers)}, c.name)
	}
}

func TestNoMemberRunsUntilAllKnowTheirPeers(t *testing.T) {
	for _, service := range []string{ring, "ring: instances: 3, gang: true, ports: [peer]"} {
		w := newWorld(t, service)
		w.grant("a", "b", "c")
		w.act(w.id("ring_0"))
		w.act(w.id("ring_2"))
		assert.False(t, w.act(w.id("ring_0")))
		w.restart()
		w.letAgentsAct()
		w.requireRunning(0, 3)
		assert.Equal(t, []string{"a:1", "b:3", "c:2"}, w.live[w.id("ring_1")].agent.orders.Peers)
	}
}

func TestTheEarliestFailureCountsOnceAndTheContainersAreReused(t *testing.T) {
	w := started(t, ring+", max_restarts: 1")
	w.commandExits("ring_0", 1, 2*time.Millisecond)
	w.restart()
	w.commandExits("ring_1", 137, time.Millisecond)
	w.act(w.id("ring_0"))
	w.act(w.id("ring_1"))
	assert.False(t, w.act(w.id("ring_0")), "ring_2 still runs")
	w.letAgentsAct()
	w.requireRunning(1, 3)
	w.expect()
	w.restart()
	status := w.Status()
	assert.Equal(t, 1, status.Services[0].Restarts)
	require.Len(t, status.Failures, 1)
	assert.Equal(t, []any{"ring_1", 137}, []any{status.Failures[0].Name, *status.Failures[0].ExitStatus})

	w.commandExits("ring_2", 5, 0)
	w.commandExits("ring_0", 1, time.Millisecond)
	w.letAgentsAct()
	assert.Regexp(t, `^Service ring failed: ring_2 .* exit 5; max_restarts \(1\) is used up$`, w.Outcome().Diagnostics)
	assert.True(t, w.Finished())
	assert.Equal(t, 1, w.service("ring").Failed)
	assert.Len(t, w.Status().Failures, 2)
}

func TestACloseCallGoesAgainstACrashOrTheOddOneOut(t *testing.T) {
	type exit struct{ code, milliseconds int }
	for blamed, cases := range map[string][][3]exit{
		"ring_0": {{{1, 0}, {1, 1}, {1, 2}}, {{7, 0}, {1, 1}, {1, 2}}, {{1, 0}, {1, 1}, {7, 500}}, {{1, 0}, {2, 1}, {2, 2}}, {{1, 0}, {2, 1}, {3, 2}}},
		"ring_2": {{{1, 0}, {134, 1}, {137, 500}}, {{1, 0}, {1, 1}, {7, 20}}},
	} {
		for _, exits := range cases {
			w := started(t, ring)
			for index, e := range exits {
				w.commandExits(fmt.Sprint("ring_", index), e.code, time.Duration(e.milliseconds)*time.Millisecond)
				w.restart()
			}
			w.letAgentsAct()
			assert.Equal(t, blamed, w.Status().Failures[0].Name, exits)
		}
	}
}

func TestAMemberWhoseContainerFailsIsBlamedBeforeThoseThatFollowedIt(t *testing.T) {
	w := started(t, ring+", max_restarts: 1")
	w.commandExits("ring_0", 1, 0)
	w.exit("ring_2", records.ExitStatus(-104))
	w.run(0)
	w.requireRunning(1, 3)
	w.expect("request 1 ring on c", "launch ring_2 on c")
	assert.Equal(t, "ring_2", w.Status().Failures[0].Name)
	assert.Equal(t, 1, w.service("ring").Restarts)
}

func TestTheClustersFaultCountsNothingEvenIfItIsHeardLast(t *testing.T) {
	for name, lose := range map[string]func(*world){
		"preempted": func(w *world) {
			id := w.id("ring_2")
			w.exit("ring_2", records.ExitPreempted)
			w.run(time.Minute)
			assert.False(t, w.live[w.id("ring_0")].agent.runs, "the lost member's processes may still run")
			require.True(t, w.Lingers(id))
			w.Gone(id)
		},
		"lost with its node": func(w *world) {
			w.UpdateNodes([]records.Node{node("c", records.NodeLost)})
			w.exit("ring_2", records.ExitAborted)
		},
		"given notice": func(w *world) { w.Preemption(w.id("ring_2"), w.now) },
		"silent": func(w *world) {
			w.act(w.id("ring_0"))
			w.act(w.id("ring_1"))
			w.wait(10*time.Second + nodeDelay)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := started(t, ring)
			w.commandExits("ring_0", 1, 0)
			w.commandExits("ring_1", 1, 0)
			lose(w)
			w.settle()
			w.run(0)
			w.requireRunning(1, 3)
			assert.Zero(t, w.service("ring").Restarts)
			assert.Empty(t, w.Status().Failures)
		})
	}
}

func TestOnlyTheHostOfTheMemberToBlameIsBlacklisted(t *testing.T) {
	w := started(t, ring+", max_restarts: -1")
	for range maxHostFailures {
		w.commandExits("ring_0", 1, time.Millisecond)
		w.commandExits("ring_1", 1, 0)
		w.run(10 * time.Second)
	}
	assert.Equal(t, []string{"b"}, w.Status().Blacklisted)
	w.expect("exit ring_1", "request 1 ring", "launch ring_1 on a")
	w.requireRunning(3, 3)
}

func TestAGangThatKeepsFailingBacksOff(t *testing.T) {
	w := started(t, ring+", max_restarts: -1")
	w.commandExits("ring_0", 1, 0)
	w.run(0)
	w.commandExits("ring_1", 1, 0)
	w.run(900 * time.Millisecond)
	assert.Contains(t, w.why()[0], "The gang is backing off for 100ms more: ring_1")
	w.run(100 * time.Millisecond)
	w.requireRunning(2, 3)
}

func TestAGangSucceedsOnlyWhenEveryMemberHasInOneGeneration(t *testing.T) {
	w := started(t, ring+", max_restarts: 1")
	w.commandExits("ring_0", 0, 0)
	w.commandExits("ring_1", 1, 0)
	w.run(0)
	w.requireRunning(1, 3)
	for _, name := range []string{"ring_0", "ring_1", "ring_2"} {
		require.Nil(t, w.Outcome())
		w.commandExits(name, 0, 0)
		w.restart()
	}
	w.letAgentsAct()
	assert.Equal(t, &api.Outcome{Status: api.Succeeded}, w.Outcome())
	assert.True(t, w.Finished())
	ended, _ := w.Containers("ring", true)
	assert.Equal(t, api.ContainerSucceeded, ended[2].State)
}

func TestScalingOrReplacingRestartsAGangAtNoCost(t *testing.T) {
	w := started(t, ring)
	assert.ErrorContains(t, w.Stop(named("ring_1")), "numbered with no gaps")
	assert.ErrorContains(t, w.Scale("ring", api.Scale{Remove: []string{"ring_1"}}), "numbered with no gaps")
	w.do(w.Stop(api.Removal{Containers: []string{"ring_0"}, Replace: true}))
	w.commandExits("ring_1", 1, 0)
	w.run(0)
	w.requireRunning(1, 3)
	w.forgetLog()
	w.do(w.scaleTo("ring", 2))
	w.run(0)
	w.expect("exit ring_2")
	w.requireRunning(2, 2)
	w.do(w.scaleTo("ring", 4))
	w.run(0)
	w.requireRunning(3, 4)
	assert.Zero(t, w.service("ring").Restarts)
}

func TestAGangGivesBackIdleMembersIfItCannotBeCompleted(t *testing.T) {
	w := started(t, ring+", max_restarts: 1")
	w.exit("ring_2", 1)
	w.letAgentsAct()
	w.wait(idleMemberTime)
	w.letAgentsAct()
	assert.Empty(t, w.live)
	w.run(time.Second)
	w.requireRunning(1, 3)
}
