package master_test

import (
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/ending"
	"github.com/bobbin/bobbin/internal/proctree"
	"github.com/bobbin/bobbin/records"
)

// signalAllBut sends TERM to every process below the one whose id is in the store, but not to that
// one. This is a container's stop at its most misleading: the children have answered the signal, and
// their parent has yet to notice it. The parent is paused meanwhile, so that they get it as one.
func (a *app) signalAllBut(key string) {
	parent, err := strconv.Atoi(a.value(key))
	require.NoError(a.t, err)
	tree, err := proctree.Read()
	require.NoError(a.t, err)
	require.NoError(a.t, syscall.Kill(parent, syscall.SIGSTOP))
	for _, process := range tree.Descendants(parent) {
		_ = syscall.Kill(process.PID, syscall.SIGTERM) // The command that stored the key may have ended.
	}
	require.NoError(a.t, syscall.Kill(parent, syscall.SIGCONT))
}

// stoppable is a script that waits to be stopped, and answers TERM as its trap says. When it is run
// again it ends the application in a way that the first run could not.
func stoppable(trap string) string {
	return strconv.Quote(`
if bobbin kv get current parent; then exec bobbin shutdown current --status killed --diagnostics "ran again"; fi
trap ` + trap + ` TERM
sleep 600 &
bobbin kv put current parent $PPID
wait`)
}

func TestAProcessThatAnswersAStopHasNeitherSucceededNorFailed(t *testing.T) {
	cluster := amtest.Start(t, amtest.Options{Processes: true, AllowLeaks: true})
	for name, text := range map[string]string{
		"a master.script exits 0":      "max_attempts: 2\nmaster: {script: " + stoppable("'exit 0'") + "}",
		"a master.script exits 1":      "max_attempts: 2\nmaster: {script: " + stoppable("'exit 1'") + "}",
		"a master.script dies of TERM": "max_attempts: 2\nmaster: {script: " + stoppable("-") + "}",
		"a task exits 0":               "services: {s: {SIZE, control: true, tasks: 1, script: " + stoppable("'exit 0'") + "}}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := submit(t, cluster.Client(), text)
			a.signalAllBut("parent")
			report := a.result()
			assert.Equal(t, records.Killed, report.FinalStatus)
			assert.Equal(t, "ran again", ending.Explain(report).Diagnostics)
		})
	}
}
