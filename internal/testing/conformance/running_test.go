package conformance

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/records"
)

var runningContainerScenarios = []scenario{
	{"signals", signals},
	{"a stop with grace", stopWithGrace},
	{"a grace for a container that is fetching", graceWhileFetching},
	{"restart", restart},
	{"restart of an opportunistic container", restartOpportunistic},
	{"upgrade and rollback", upgradeAndRollback},
	{"an upgrade that fails", upgradeThatFails},
	{"retry", retryOnTheNode},
}

// serve runs until the scenario's folder goes, and notes each start in the file named after its
// container. Its sleep ignores the signals that the preamble may trap, and so says nothing of them.
func (s *testEnv) serve(preamble string) records.Launch {
	launch := s.shell(preamble + `
		echo started >>"$OUT/$CONTAINER_ID"
		while [ -d "$OUT" ]; do (trap '' TERM QUIT; sleep 0.05); done 2>/dev/null`)
	launch.Command[0] = "bash"
	return launch
}

func (s *testEnv) started(m *am.Master, launch records.Launch) *am.Container {
	s.Helper()
	container := s.grant(m, small)
	container.Launch(launch)
	s.awaitStarts(container, 1)
	return container
}

func (s *testEnv) awaitStarts(container *am.Container, count int) {
	s.Helper()
	s.awaitLines(container, container.ID.String(), count)
}

// awaitLines fails at once if the container ends without having written them.
func (s *testEnv) awaitLines(container *am.Container, name string, count int) {
	s.Helper()
	for ended := false; ; {
		content, _ := os.ReadFile(filepath.Join(s.dir, name)) // It may not exist yet.
		if lines := bytes.Count(content, []byte("\n")); lines >= count {
			require.Equal(s, count, lines, "lines in %s", name)
			return
		} else if ended {
			require.FailNow(s, "the container has ended", "after %d lines in %s: %+v", lines, name, await(s, container.Exit()))
		}
		select {
		case <-container.Exit().Done():
			ended = true
		case <-s.ctx.Done():
			ended = true
		case <-time.After(poll):
		}
	}
}

func failureOf(s *testEnv, future *am.Future[struct{}]) error {
	_, err := future.Wait(s.ctx)
	return err
}

func signals(s *testEnv) {
	m := s.master()
	handler := s.started(m, s.serve(`trap 'echo quit; echo >>"$OUT/heard"' QUIT
		trap '[ -e "$OUT/gate" ] && echo bye && exit 7; echo term; echo >>"$OUT/heard"' TERM`))
	for i, signal := range []records.Signal{records.SignalQuit, records.SignalTerm, records.SignalQuit} {
		await(s, handler.Signal(signal))
		s.awaitLines(handler, "heard", i+1)
	}
	s.openGate()
	await(s, handler.Signal(records.SignalTerm))
	exit := await(s, handler.Exit())
	assert.Equal(s, records.ExitStatus(7), exit.Status)
	assert.Equal(s, callbacks.ApplicationFault, exit.Fault)
	assert.Equal(s, "quit\nterm\nquit\nbye\n", s.log(exit.Container, "stdout"))
	assert.ErrorIs(s, failureOf(s, handler.Signal(records.SignalTerm)), am.ErrEnded)

	plain := s.started(m, s.serve(""))
	await(s, plain.Signal(records.SignalTerm))
	assert.Equal(s, records.ExitStatus(143), await(s, plain.Exit()).Status)

	// This signal is asked for before the command has started, and must wait for that.
	early := s.grant(m, small)
	early.Launch(records.Launch{Command: []string{"sleep", "600"}})
	await(s, early.Signal(records.SignalKill))
	assert.Equal(s, records.ExitStatus(137), await(s, early.Exit()).Status)
}

func stopWithGrace(s *testEnv) {
	m := s.master()
	draining := s.started(m, s.serve(`trap 'sleep 2; echo drained; exit 3' TERM`))
	// This one exits only at the TERM of the stop, and that is still what it is reported to have ended of.
	deaf := s.started(m, s.serve(`trap '[ -e "$OUT/heard" ] && exit 0; echo >>"$OUT/heard"' TERM`))
	retrying := s.serve(`trap 'exit 3' TERM`)
	retrying.Retry.Max = records.RetryForever
	retried := s.started(m, retrying)
	for _, container := range []*am.Container{draining, deaf, retried} {
		container.StopWithin(time.Hour)
	}
	s.awaitLines(deaf, "heard", 1)
	deaf.StopWithin(100 * time.Millisecond)
	for container, want := range map[*am.Container]records.ExitStatus{draining: 3, deaf: records.ExitStopped, retried: 143} {
		exit := await(s, container.Exit())
		assert.Equal(s, want, exit.Status)
		assert.NoError(s, exit.Err())
		s.awaitStarts(container, 1)
	}
	assert.Equal(s, "drained\n", s.log(draining.Container, "stdout"))
}

func graceWhileFetching(s *testEnv) {
	send := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-send }))
	defer server.Close()
	defer close(send)
	container := s.grant(s.master(), small)
	container.Launch(records.Launch{Command: []string{"true"}, Files: []records.LaunchFile{{Name: "slow", URL: server.URL + "/slow"}}})
	container.StopWithin(time.Hour)
	assert.Equal(s, records.ExitStopped, await(s, container.Exit()).Status)
}

// leaveTraces is a preamble that reports what the last run has left, and then leaves the same.
const leaveTraces = `
	[ -e left ] && echo "the working folder is not fresh"
	mkdir left && touch left/file && chmod 500 left
	[ -s "$OUT/daemon" ] && [ -e "/proc/$(cat "$OUT/daemon")/exe" ] && echo "the last run is not over"
	[ "$LINUX" ] && (trap '' TERM; setsid sleep 1000 &>/dev/null & echo $! >"$OUT/daemon")
`

func withTraces(launch records.Launch) records.Launch {
	launch.Command[2] = leaveTraces + launch.Command[2]
	if runtime.GOOS == "linux" { // Elsewhere a daemon is out of a node's reach.
		launch.Env["LINUX"] = "yes"
	}
	return launch
}

func restart(s *testEnv) {
	// YARN by itself would end a container whose command exits like this.
	container := s.started(s.master(), withTraces(s.serve(`trap 'exit 0' TERM; echo out; echo error >&2`)))
	for starts := 2; starts <= 3; starts++ {
		await(s, container.Restart())
		s.awaitStarts(container, starts)
	}
	container.StopWithin(time.Hour)
	assert.Equal(s, records.ExitSuccess, await(s, container.Exit()).Status, "the TERM of a stop is not taken for a restart")
	assert.Equal(s, strings.Repeat("out\n", 3), s.log(container.Container, "stdout"))
	assert.Equal(s, strings.Repeat("error\n", 3), s.log(container.Container, "stderr"))
}

func restartOpportunistic(s *testEnv) {
	container, err := s.master().Request(records.Request{Resource: small.Resource, Opportunistic: true}).Wait(s.ctx)
	if errors.Is(err, errors.ErrUnsupported) {
		return // This site has none, which another scenario checks.
	}
	require.NoError(s, err)
	container.Launch(s.serve(""))
	s.awaitStarts(container, 1)
	assert.ErrorIs(s, failureOf(s, container.Restart()), errors.ErrUnsupported)
	await(s, container.Promote())
	await(s, container.Restart())
	s.awaitStarts(container, 2)
}

// versions returns a master that has shipped the files of three versions of a service, and their launches.
func (s *testEnv) versions(callbacks am.Callbacks) (*am.Master, []records.Launch) {
	var files []am.File
	for i := range 3 {
		var zipped bytes.Buffer
		archive := zip.NewWriter(&zipped)
		require.NoError(s, archive.AddFS(fstest.MapFS{fmt.Sprint("member", i): {}}))
		require.NoError(s, archive.Close())
		files = append(files, am.File{Name: fmt.Sprint(i, ".zip"), Content: zipped.Bytes(), Archive: true})
	}
	m := s.masterOf(am.Application{Files: files}, callbacks)
	var launches []records.Launch
	for i, file := range files {
		launch := s.serve(fmt.Sprintf(`trap 'exit 0' TERM; echo command%d $VARIABLE $(ls lib) $(cat "$BOBBIN_SECRETS"/*)`, i))
		launch.Env["VARIABLE"] = fmt.Sprint("value", i)
		launch.Secrets = map[string][]byte{fmt.Sprint("key", i): fmt.Append(nil, "hush", i)}
		launch.Files = []records.LaunchFile{must(m.File(file.Name))(s)}
		launch.Files[0].Name = "lib"
		launches = append(launches, launch)
	}
	return m, launches
}

func outputOf(versions ...int) (output string) {
	for _, i := range versions {
		output += fmt.Sprintf("command%[1]d value%[1]d member%[1]d hush%[1]d\n", i)
	}
	return output
}

func upgradeAndRollback(s *testEnv) {
	m, launches := s.versions(am.Callbacks{})
	container := s.started(m, launches[0])
	await(s, container.Upgrade(launches[1]))
	s.awaitStarts(container, 2)
	await(s, container.Commit())
	await(s, container.Upgrade(launches[2]))
	s.awaitStarts(container, 3)
	assert.Equal(s, outputOf(0, 1, 2), s.awaitLog(container, 3))

	err := failureOf(s, container.Rollback())
	if errors.Is(err, errors.ErrUnsupported) {
		assert.ErrorContains(s, err, "needs Hadoop 3.3")
		return
	}
	require.NoError(s, err)
	s.awaitStarts(container, 4)
	assert.ErrorIs(s, failureOf(s, container.Commit()), records.ErrNotUpgraded)
	await(s, container.Rollback())
	await(s, container.Upgrade(launches[0]))
	s.awaitStarts(container, 5)
	await(s, container.Commit())
	assert.ErrorIs(s, failureOf(s, container.Rollback()), records.ErrInvalid)
	container.StopWithin(time.Hour)
	assert.Equal(s, records.ExitSuccess, await(s, container.Exit()).Status)
	assert.Equal(s, outputOf(0, 1, 2, 1, 0), s.log(container.Container, "stdout"))
	assert.Empty(s, s.log(container.Container, "stderr"))
}

// awaitLog returns a running container's stdout once it has that many lines.
func (s *testEnv) awaitLog(container *am.Container, lines int) (output string) {
	s.Helper()
	s.eventually(func(t *assert.CollectT) {
		output = s.log(container.Container, "stdout")
		assert.GreaterOrEqual(t, strings.Count(output, "\n"), lines)
	})
	return output
}

func upgradeThatFails(s *testEnv) {
	failures := make(chan error, 10)
	m, launches := s.versions(am.Callbacks{Changed: func(_ *am.Container, change am.Change, err error) {
		if change == am.ChangeUpgrade && err != nil {
			failures <- err
		}
	}})
	container := s.started(m, launches[0])
	broken := s.shell("echo broken; exit 3")
	broken.Retry.Max = 1
	await(s, container.Upgrade(broken))
	s.awaitStarts(container, 2)
	select {
	case err := <-failures:
		assert.ErrorIs(s, err, records.ErrNotUpgraded)
		assert.ErrorContains(s, err, "exit 3")
	case <-s.ctx.Done():
		s.Fatal("the rollback was not reported")
	}
	assert.ErrorIs(s, failureOf(s, container.Commit()), records.ErrNotUpgraded)

	launches[1].Files[0].URL += ".absent.zip"
	err := failureOf(s, container.Upgrade(launches[1]))
	assert.ErrorIs(s, err, records.ErrNotUpgraded)
	assert.ErrorContains(s, err, ".absent.zip")
	assert.ErrorIs(s, failureOf(s, container.Commit()), records.ErrNotUpgraded)
	assert.Equal(s, outputOf(0)+"broken\nbroken\n"+outputOf(0), s.awaitLog(container, 4))
	await(s, container.Signal(records.SignalKill))
	assert.Equal(s, records.ExitStatus(137), await(s, container.Exit()).Status, "the old command must have run on")
}

func retryOnTheNode(s *testEnv) {
	m := s.master()
	// Each run exits with the next of the arguments.
	const script = `echo >>"$OUT/$CONTAINER_ID"; runs=$(wc -l <"$OUT/$CONTAINER_ID"); echo run $runs; exit ${@:runs:1}`
	tests := []struct {
		retry records.Retry
		exits string
		runs  int
		want  records.ExitStatus
	}{
		{records.Retry{Max: records.RetryForever}, "1 2 0", 3, 0},
		{records.Retry{Max: 1}, "1 2 0", 2, 2},
		{records.Retry{Max: 5, ExitCodes: []records.ExitStatus{1}}, "1 2 0", 2, 2},
		{records.Retry{Max: 5}, "143 0", 1, 143},
		{records.Retry{Max: 1, DelaySeconds: 2, WindowSeconds: 1}, "1 2 0", 3, 0},
	}
	var containers []*am.Container
	for i, test := range tests {
		launch := s.shell(script, strings.Fields(test.exits)...)
		launch.Command[0], launch.Retry = "bash", test.retry
		if i == 0 {
			launch = withTraces(launch)
		}
		containers = append(containers, s.grant(m, small))
		containers[i].Launch(launch)
	}
	for i, test := range tests {
		exit := await(s, containers[i].Exit())
		if test.retry.WindowSeconds > 0 && exit.Status == records.ExitUnknown {
			assert.Contains(s, exit.Diagnostics, "needs Hadoop 3, and this is 2.")
			continue
		}
		assert.Equal(s, test.want, exit.Status, test)
		assert.Equal(s, "run 1\nrun 2\nrun 3\n"[:test.runs*len("run 1\n")], s.log(exit.Container, "stdout"), test)
	}
}
