package agent

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/proctree"
)

const restartsTogether = "\ngang: {restart: all}\nports: [peer]"

func (i *instance) prepare(generation int) api.AgentReport {
	i.t.Helper()
	i.order(api.Orders{Order: api.OrderPrepare, Generation: generation})
	return i.awaitReport(func(report api.AgentReport) bool { return report.Generation == generation })
}

func (i *instance) run(generation int) {
	i.order(api.Orders{Order: api.OrderRun, Generation: generation, WorldSize: 2, Peers: []string{"[::1]:1", "b:2"}})
}

func hasExit(report api.AgentReport) bool { return report.Exit != nil }

func TestEachGenerationStartsAfreshAndKnowsItsPeers(t *testing.T) {
	i := startInstance(t, `env: {GIVEN: $BOBBIN_GENERATION $BOBBIN_PORT_PEER $BOBBIN_LEADER_HOST, HERE: $PWD}
		script: echo $GIVEN $BOBBIN_LEADER_PORT $BOBBIN_WORLD_SIZE $BOBBIN_PEERS $(ls $HERE) $(<shipped); touch made; echo changed >shipped; `+idle+`
		ready: {command: [test, -e, made]}`+restartsTogether)
	want, lastPort := "", 0
	for _, generation := range []int{0, 2} {
		report := i.prepare(generation)
		require.Len(t, report.Ports, 1)
		assert.Equal(t, api.AgentReport{Generation: generation, Ports: report.Ports}, report)
		assert.NotEqual(t, lastPort, report.Ports[0])
		assert.Equal(t, want, i.log("stdout"))
		i.run(generation)
		i.awaitReport(isReady)
		i.run(generation)
		lastPort = report.Ports[0]
		want += fmt.Sprintf("%d %d ::1 1 2 [::1]:1,b:2 shipped as shipped\nup\n", generation, lastPort)
		i.awaitLog("stdout", want)
	}
	assert.Equal(t, ExitStopped, i.stopOnceUp().Code)
	assert.Equal(t, want, i.log("stdout"))
	assert.Equal(t, "bobbin: generation 2 starts\n", i.log("stderr"))
}

func TestAMembersOwnExitIsReportedAndOutlived(t *testing.T) {
	for _, code := range []int{0, 3} {
		t.Run(strconv.Itoa(code), func(t *testing.T) {
			i := startInstance(t, `script: (trap '' TERM; setsid sleep 1000 & echo $! >$DIR/pids); yes >/dev/null & echo $! >>$DIR/pids; exit `+strconv.Itoa(code)+restartsTogether)
			began := time.Now()
			i.prepare(0)
			i.run(0)
			exit := i.awaitReport(hasExit).Exit
			assert.Equal(t, api.CommandExit{Code: code, Time: exit.Time}, *exit)
			assert.WithinRange(t, exit.Time, began, time.Now())
			next := i.prepare(1)
			assert.Empty(t, i.living(2))
			assert.Equal(t, api.AgentReport{Generation: 1, Ports: next.Ports, Exit: exit}, next)
			i.order(api.Orders{Order: api.OrderExit})
			assert.Equal(t, proctree.Exit{Code: code}, i.exit())
		})
	}
}

func TestAnExitIsReportedBeforeItsFiltersHaveFinished(t *testing.T) {
	i := startInstance(t, `script: echo traceback > >(until [ -e $DIR/go ]; do sleep 0.02; done; cat); exit 1`+restartsTogether)
	i.prepare(0)
	i.run(0)
	i.awaitReport(hasExit)
	i.write("go", "")
	i.prepare(1)
	assert.Equal(t, "traceback\n", i.log("stdout"))
}

// The agent is paused while the command dies and the order is given, so that it finds both at once.
func TestAnExitJustBeforeAnOrderIsStillTheCommandsOwn(t *testing.T) {
	for _, order := range []api.Order{api.OrderPrepare, api.OrderExit} {
		t.Run(string(order), func(t *testing.T) {
			i := startInstance(t, "script: echo $$; echo up; exec sleep 1000"+restartsTogether)
			i.prepare(0)
			i.run(0)
			i.awaitLog("stdout", "up\n")
			pid, err := strconv.Atoi(strings.Fields(i.log("stdout"))[0])
			require.NoError(t, err)
			require.NoError(t, i.agent.Process.Signal(syscall.SIGSTOP))
			require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
			i.await(func() bool {
				tree, _ := proctree.Read()
				return len(tree.Select(func(process proctree.Process) bool { return process.PID == pid && !process.Zombie })) == 0
			})
			i.order(api.Orders{Order: order, Generation: 1})
			require.NoError(t, i.agent.Process.Signal(syscall.SIGCONT))
			assert.Equal(t, 137, i.awaitReport(hasExit).Exit.Code)
		})
	}
}

func TestAMemberThatItsNodeStopsReportsNoExit(t *testing.T) {
	i := startInstance(t, "script: trap 'exit 0' TERM; "+idle+restartsTogether)
	i.prepare(0)
	i.run(0)
	i.awaitLog("stdout", "up\n")
	i.signalGroup(syscall.SIGTERM)
	assert.Equal(t, ExitStopped, i.exit().Code)
	i.with(func() { assert.Nil(t, i.reports[len(i.reports)-1].Exit) })
}

func TestAMemberThatNeverRanEndsAsStopped(t *testing.T) {
	for name, stop := range map[string]func(*instance){
		"by the master": func(i *instance) { i.order(api.Orders{Order: api.OrderExit}) },
		"by the node":   func(i *instance) { i.signalGroup(syscall.SIGTERM) },
	} {
		t.Run(name, func(t *testing.T) {
			i := startInstance(t, "script: echo ran"+restartsTogether)
			i.prepare(0)
			stop(i)
			assert.Equal(t, ExitStopped, i.exit().Code)
			assert.Empty(t, i.log("stdout"))
		})
	}
}

func TestAGangThatOnlyStartsTogetherEndsWithItsCommand(t *testing.T) {
	i := startInstance(t, "script: echo $BOBBIN_PEERS $PWD; exit 4\ngang: true\nports: [peer]")
	i.prepare(0)
	i.run(0)
	assert.Equal(t, 4, i.exit().Code)
	assert.Equal(t, "[::1]:1,b:2 "+i.path("work")+"\n", i.log("stdout"))
}
