package agent

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/proctree"
)

func TestAStopRunsTheScriptSignalsAllAndWaitsForTheLast(t *testing.T) {
	bothLogs(t, func(t *testing.T, logs string) {
		i := startInstance(t, `script: (trap 'sleep 0.3; echo drained; exit' USR1; `+idle+`); exit`+logs+
			`stop: {script: 'cat shipped; exit 4', signal: USR1, grace: 1h}`)
		assert.Equal(t, proctree.Exit{Code: 138, Signal: syscall.SIGUSR1}, i.stopOnceUp())
		assert.Equal(t, "up\nas shipped\ndrained\n", i.log("stdout"))
		assert.Equal(t, "bobbin: the stop script failed: exit status 4\n", i.log("stderr"))
	})
}

func TestAStopReachesEveryKindOfProcess(t *testing.T) {
	for name, script := range map[string]string{
		"a daemon":                   `(setsid sleep 1000 & echo $! >$DIR/pids); ` + idle,
		"a stopped process":          `sleep 1000 & echo $! >$DIR/pids; kill -STOP $!; ` + idle,
		"a server fed a password":    `echo secret | { cat; echo $BASHPID >$DIR/pids; ` + idle + `; }`,
		"one forked at that instant": `echo $$ >$DIR/pids; echo up; for n in {1..300}; do sleep 1000 & done; wait`,
	} {
		t.Run(name, func(t *testing.T) {
			i := startInstance(t, "script: "+script+"\nstop: {grace: 1h}")
			assert.Equal(t, ExitStopped, i.stopOnceUp().Code)
			assert.Empty(t, i.living(1))
		})
	}
}

func TestAStopLetsFiltersPassOnTheLastWords(t *testing.T) {
	server := `trap 'echo bye; exit' TERM; echo $BASHPID >$DIR/pids; ` + idle
	slow := `{ read -r line; echo $line; read -r line; sleep 0.3; echo $line; }`
	for name, keys := range map[string]string{
		"a pipeline":        `script: (` + server + `) | ` + slow + "\nstop: {grace: 1h}",
		"a substitution":    `script: exec > >(` + slow + `); ` + server + "\nstop: {grace: 1h}",
		"the script's exit": `script: exec > >(` + slow + `); ` + server + "\nstop: {grace: 1h, script: 'p=$(<$DIR/pids); kill $p; while [ -e /proc/$p ]; do :; done'}",
	} {
		t.Run(name, func(t *testing.T) {
			i := startInstance(t, keys)
			i.stopOnceUp()
			assert.Equal(t, "up\nbye\n", i.log("stdout"))
		})
	}
}

func TestAServerThatLooksLikeAFilterIsStillSignalled(t *testing.T) {
	i := startInstance(t, `script: sleep 1000 | (trap 'echo bye; exit' TERM; `+idle+")\nstop: {grace: 4s}")
	i.stopOnceUp()
	assert.Equal(t, "up\nbye\n", i.log("stdout"))
}

func TestWhatOutlastsTheGraceIsKilled(t *testing.T) {
	i := startInstance(t, "script: trap '' TERM; echo $$ >$DIR/pids; echo up; exec sleep 1000\nstop: {grace: 200ms, script: sleep 1000}")
	assert.Equal(t, 137, i.stopOnceUp().Code)
	assert.Empty(t, i.living(1))
	assert.Equal(t, "bobbin: the stop script failed: it took over 200ms\nbobbin: killed what was still running 200ms after TERM: sleep\n", i.log("stderr"))
}

func TestOnlyAGangHeedsOrdersToPrepare(t *testing.T) {
	i := startInstance(t, "script: trap 'echo bye; exit 6' TERM; "+idle+"\nstop: {}")
	i.awaitLog("stdout", "up\n")
	i.order(api.Orders{Order: api.OrderPrepare, Generation: 1})
	i.awaitMaster(func() bool { return i.polls >= 2 })
	assert.Equal(t, 6, i.stopOnceUp().Code)
	assert.Equal(t, "up\nbye\n", i.log("stdout"))
	assert.Zero(t, i.awaitReport(isReady).Generation)
}
