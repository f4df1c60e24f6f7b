package reconcile

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

func TestAFailureOutlivesItsEventAndItsMaster(t *testing.T) {
	w := newWorld(t, "job: max_restarts: 1")
	w.grant("a")
	w.exit("job_0", 3)
	w.wait(firstBackoff)
	for range w.remembered() / 2 {
		w.grant("a")
		w.exit("job_0", records.ExitPreempted)
	}
	before := w.Status().Failures
	require.Len(t, before, 1)
	w.restart()
	assert.Equal(t, before, w.Status().Failures)
}

func TestAFailureWithNoContainerOutlivesItsMaster(t *testing.T) {
	w := newWorld(t, "job: allow_failures: true", "web: instances: 1")
	w.Refused(w.asked[0].Tag, "too large", w.now)
	w.settle()
	w.restart()
	require.Len(t, w.Status().Failures, 1)
	assert.Contains(t, w.Status().Failures[0].Diagnostics, "too large")
}

func TestTheStatusTellsWhyEachGenerationEnded(t *testing.T) {
	w := started(t, ring+", max_restarts: 1")
	w.commandExits("ring_0", 1, 2*time.Millisecond)
	w.commandExits("ring_1", 137, time.Millisecond)
	w.letAgentsAct()
	w.commandExits("ring_2", 5, 0)
	w.letAgentsAct()
	w.restart()
	status := w.Status()
	require.Len(t, status.EndedGenerations, 2)
	for number, member := range []string{"ring_1", "ring_2"} {
		ended, failure := status.EndedGenerations[number], status.Failures[number]
		assert.Equal(t, []any{number, member, api.ApplicationFault}, []any{ended.Number, ended.Member, ended.Fault})
		assert.Equal(t, []any{number, ended.Container}, []any{*failure.Generation, failure.ID})
	}
}

func TestWhatACheckPrintsIsInNoPublicText(t *testing.T) {
	w := started(t, "web: live: {script: check}, max_restarts: 1")
	hang := func(report *api.AgentReport) {
		report.Failure = api.LiveCheckFailed + ": exit 1" + api.BeforeCheckOutput + "hunter2"
	}
	w.tell("web_0", hang)
	w.letAgentsAct()
	require.Len(t, w.why(), 1)
	assert.Regexp(t, `the live check failed: exit 1\.$`, w.why()[0])
	w.wait(firstBackoff)
	w.grant("a")
	w.letAgentsAct()
	w.tell("web_0", hang)
	w.letAgentsAct()
	assert.Regexp(t, `the live check failed: exit 1; max_restarts \(1\) is used up$`, w.Outcome().Diagnostics)
	assert.Contains(t, w.Status().Failures[1].Diagnostics, "hunter2")
}
