package agent

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/proctree"
)

// idle is a script's way to wait with its traps at work.
const idle = `echo up; while :; do sleep 0.02; done 2>/dev/null`

// bothLogs runs a test with the container's own pipes, and with those of the agent.
func bothLogs(t *testing.T, test func(t *testing.T, logs string)) {
	t.Run("plain", func(t *testing.T) { test(t, "\n") })
	t.Run("rotated", func(t *testing.T) { test(t, "\nlogs: {keep: 100}\n") })
}

func TestTheAgentEndsAsItsCommandDid(t *testing.T) {
	for command, want := range map[string]struct {
		exit   proctree.Exit
		stderr string
	}{
		`script: cat; exit 0`:              {proctree.Exit{}, "^$"},
		`script: exit 3`:                   {proctree.Exit{Code: 3}, "^$"},
		`script: kill -KILL $$`:            {proctree.Exit{Code: 137, Signal: syscall.SIGKILL}, "^$"},
		`script: ulimit -c 0; kill -11 $$`: {proctree.Exit{Code: 139, Signal: syscall.SIGSEGV}, "^$"},
		`command: [no-such-program]`:       {proctree.Exit{Code: 127}, "no-such-program: not found"},
		`command: [/etc/passwd]`:           {proctree.Exit{Code: 126}, "Permission denied"},
		`command: [bash, ./dos]`:           {proctree.Exit{Code: 127}, "bobbin: ./dos has CRLF line ends"},
	} {
		t.Run(strings.ReplaceAll(command, ",", ""), func(t *testing.T) {
			bothLogs(t, func(t *testing.T, logs string) {
				i := newInstance(t, command+logs+"ready: {command: ['true']}")
				i.write("work/dos", "true\r\n")
				assert.Equal(t, want.exit, i.start().exit())
				assert.Regexp(t, want.stderr, i.log("stderr"))
			})
		})
	}
}

func TestASignalToTheGroupReachesTheCommandOnceAndSparesTheAgent(t *testing.T) {
	bothLogs(t, func(t *testing.T, logs string) {
		i := startInstance(t, `script: for s in HUP INT QUIT USR1 USR2 TERM; do trap "echo $s" $s; done; echo up; until [ -e $DIR/end ]; do sleep 0.02; done; exit 7`+
			logs+"stop: {signal: HUP}")
		want := "up\n"
		for _, name := range []string{"HUP", "QUIT", "USR1", "USR2", "TERM"} {
			i.awaitLog("stdout", want)
			i.signalGroup(signalNamed(name))
			want += name + "\n"
		}
		i.awaitLog("stdout", want)
		i.write("end", "")
		assert.Equal(t, 7, i.exit().Code)
		assert.Equal(t, want, i.log("stdout"))
	})
}

func TestTERMForTheAgentAloneIsPassedOn(t *testing.T) {
	i := startInstance(t, "script: trap 'exit 5' TERM; "+idle+"\nstop: {}")
	i.awaitLog("stdout", "up\n")
	require.NoError(t, i.agent.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, 5, i.exit().Code)
}

func TestRotatedOutputIsWholeWhenTheNodeStopsAServerBelowAScript(t *testing.T) {
	i := startInstance(t, `script: (trap 'seq 1000; exit' TERM; `+idle+"); exit\nlogs: {max_size: 1 KiB, keep: 100}")
	i.awaitLog("stdout", "up\n")
	i.signalGroup(syscall.SIGTERM)
	assert.Equal(t, ExitStopped, i.exit().Code)
	assert.Len(t, strings.Fields(i.log("stdout")), 1001)
}

func TestRotatedOutputThroughAFilterIsWhole(t *testing.T) {
	i := startInstance(t, "script: sleep 1000 & echo $! >$DIR/pids; seq 3 > >(sleep 0.5; cat)\nlogs: {}")
	assert.Zero(t, i.exit())
	assert.Equal(t, "1\n2\n3\n", i.log("stdout"))
	assert.Empty(t, i.living(1))
	own, err := os.ReadFile(i.path("logs/stdout"))
	require.NoError(t, err)
	assert.Empty(t, own)
}

func TestAnAgentThatTakesNoOrdersIsSilentBetweenChanges(t *testing.T) {
	i := startInstance(t, "script: sleep 1000\nready: {script: 'echo >>$DIR/tries; test ! -e $DIR/sick', interval: 5ms}")
	i.awaitReport(isReady)
	i.write("sick", "")
	i.awaitReport(func(report api.AgentReport) bool { return !*report.Ready })
	require.NoError(t, os.Remove(i.path("sick")))
	i.awaitReport(isReady)
	i.write("tries", "")
	i.await(func() bool { info, err := os.Stat(i.path("tries")); return err == nil && info.Size() > 5 })
	i.awaitMaster(func() bool { return i.connections == 0 })
	i.with(func() {
		assert.Len(t, i.reports, 3)
		assert.Zero(t, i.polls)
	})
	assert.Equal(t, "bobbin: no longer ready: bash: exit status 1\nbobbin: ready again\n", i.log("stderr"))
}

func TestWithoutACheckACommandIsReadyOnceStarted(t *testing.T) {
	i := startInstance(t, "script: sleep 1000\nlogs: {}")
	assert.Equal(t, api.AgentReport{Ready: new(true)}, i.awaitReport(isReady))
}

func TestACheckThatCannotStartSaysWhy(t *testing.T) {
	i := newInstance(t, "script: sleep 1000\nready: {command: [./check], interval: 5ms}")
	i.write("work/check", "#!/bin/sh\r\ntrue\r\n")
	i.start().awaitLog("stderr", "./check has CRLF line ends")
	assert.Contains(t, i.log("stderr"), "bobbin: not ready yet: ./check: ")
}

func TestTheCommandRunsWhileTheMasterIsAway(t *testing.T) {
	i := newInstance(t, "script: "+idle+"\nstop: {}")
	i.away = true
	i.start().awaitLog("stdout", "up\n")
	i.awaitMaster(func() bool { return i.refusals > 10 })
	i.with(func() { i.away = false })
	i.awaitReport(isReady)
	assert.Equal(t, ExitStopped, i.stopOnceUp().Code)
	assert.Equal(t, 1, strings.Count(i.log("stderr"), "keeps trying"))
}

func TestPortsReachTheCommandItsChecksAndItsStopScript(t *testing.T) {
	i := startInstance(t, `ports: [http, admin-ui]
		env: {URL: "http://$NM_HOST:$BOBBIN_PORT_HTTP"}
		script: echo $URL $BOBBIN_PORT_ADMIN_UI; `+idle+`
		ready: {script: 'test $URL = http://localhost:$BOBBIN_PORT_HTTP'}
		stop: {script: 'echo $URL'}`)
	ports := i.awaitReport(isReady).Ports
	require.Len(t, ports, 2)
	_, err := claimPort(ports[0])
	assert.ErrorIs(t, err, syscall.EADDRINUSE)
	i.stopOnceUp()
	assert.Equal(t, fmt.Sprintf("http://localhost:%d %d\nup\nhttp://localhost:%[1]d\n", ports[0], ports[1]), i.log("stdout"))
}

func TestALiveCheckReportsTheReplyOfANamedPort(t *testing.T) {
	i := startInstance(t, `ports: [a, b]
		script: sleep 1000
		ready: {script: test -e $DIR/listening}
		live: {port: b, http: /health, interval: 5ms, timeout: 1m}`)
	port := i.awaitReport(func(api.AgentReport) bool { return true }).Ports[1]
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	require.NoError(t, err)
	defer listener.Close()
	go func() { _ = http.Serve(listener, http.NotFoundHandler()) }()
	i.write("listening", "")
	assert.Equal(t, fmt.Sprintf(`the live check failed 3 times in a row: localhost:%d answered 404 Not Found: "404 page not found"`, port),
		i.awaitReport(func(report api.AgentReport) bool { return report.Failure != "" }).Failure)
}

func TestACheckThatHangsIsKilledWithAllItsProcesses(t *testing.T) {
	i := newInstance(t, `script: (sleep 1000 & echo $! >$DIR/daemon); sleep 1000
		live: {command: [bash, check], interval: 5ms, timeout: 3s, failures: 1}`)
	i.write("work/check", `(setsid sleep 1000 & echo $! >>$DIR/pids); env -i sleep 1000 & echo $! $$ >>$DIR/pids; echo out; echo err >&2; wait`)
	report := i.start().awaitReport(func(report api.AgentReport) bool { return report.Failure != "" })
	assert.Equal(t, "the live check failed: bash: one try took over 3s; its output: out err", report.Failure)
	i.await(func() bool { return len(i.living(3)) == 0 })
	require.NoError(t, os.Rename(i.path("daemon"), i.path("pids")))
	assert.Len(t, i.living(1), 1, "the command's own orphan was killed")
}
