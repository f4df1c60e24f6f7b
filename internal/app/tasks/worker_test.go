//go:build unix

package tasks

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type container struct {
	Worker
	service *Service
	index   bytes.Buffer
	folder  string
}

func newContainer(t testing.TB, options Options, command ...string) *container {
	c := &container{service: newService(t, options), folder: t.TempDir()}
	create := func(name string) *os.File {
		file, err := os.Create(filepath.Join(c.folder, name))
		require.NoError(t, err)
		t.Cleanup(func() { file.Close() })
		return file
	}
	c.Worker = Worker{
		Service: "crunch", Command: command, Env: []string{"PATH=" + os.Getenv("PATH"), "DIR=" + c.folder},
		TakeTurn: func(_ context.Context, turn Turn) (Assignment, error) { return c.service.TakeTurn("a", turn) },
		Stdout:   create("stdout"), Stderr: create("stderr"), Index: &c.index,
	}
	return c
}

func (c *container) log(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join(c.folder, name))
	require.NoError(t, err)
	return string(data)
}

func (s Span) in(log string) string { return log[s.Offset : s.Offset+s.Length] }

func TestEachTasksOutputIsIndexedAndOnItsOwnLines(t *testing.T) {
	c := newContainer(t, Options{Count: 3}, "sh", "-c", `printf "out $BOBBIN_TASK"; echo "err $BOBBIN_TASK" >/dev/stderr; exit $BOBBIN_TASK`)
	_, err := c.Stderr.WriteString("from the launcher\n")
	require.NoError(t, err)
	require.NoError(t, c.Run(t.Context()))

	assert.Equal(t, "out 0\nout 1\nout 2\n", c.log(t, "stdout"))
	runs := runsIn(t, c.index.String())
	require.Len(t, runs, 3)
	assert.Equal(t, 2, *runs[2].Exit)
	assert.Equal(t, "out 2", runs[2].Stdout.in(c.log(t, "stdout")))
	assert.Equal(t, "err 0\n", runs[0].Stderr.in(c.log(t, "stderr")))
	assert.Equal(t, "2 of 3 tasks failed: 1-2", c.service.Summary())
}

func TestInputsAndArgumentsArriveUnchanged(t *testing.T) {
	const line = "$(echo no) `no` 'a' \"b\" }} caf\xe9"
	c := newContainer(t, Options{Inputs: inputsOf(t, line)}, "sh", "-c", `printf '%s\n' "$BOBBIN_TASK_INPUT" "$1"; cat`, "sh", "$BOBBIN_TASK {}")
	require.NoError(t, c.Run(t.Context()))
	assert.Equal(t, line+"\n$BOBBIN_TASK {}\n"+line+"\n", c.log(t, "stdout"))
}

func TestATaskEndedByASignalGetsAShellsExitCode(t *testing.T) {
	c := newContainer(t, Options{Count: 1}, "sh", "-c", "kill -KILL $$")
	require.NoError(t, c.Run(t.Context()))
	assert.Equal(t, 137, *runsIn(t, c.index.String())[0].Exit)
}

func TestAMissingProgramFailsBeforeAnyTask(t *testing.T) {
	c := newContainer(t, Options{Count: 1}, "no-such-program")
	require.ErrorContains(t, c.Run(t.Context()), "no-such-program")
	assert.Equal(t, 1, c.service.Progress().Waiting)
}

func TestAProgramThatCannotRunFailsItsTask(t *testing.T) {
	program := filepath.Join(t.TempDir(), "program")
	require.NoError(t, os.WriteFile(program, []byte{0}, 0o700))
	c := newContainer(t, Options{Count: 1}, program)
	require.NoError(t, c.Run(t.Context()))
	run := runsIn(t, c.index.String())[0]
	assert.Equal(t, exitCannotRun, *run.Exit)
	assert.Contains(t, run.Stderr.in(c.log(t, "stderr")), program)
}

func TestAStrayProcessCannotWriteIntoTheNextTask(t *testing.T) {
	c := newContainer(t, Options{Count: 2}, "sh", "-c", `
		if [ $BOBBIN_TASK = 0 ]; then
			mkfifo "$DIR/go" "$DIR/done"
			(trap '' PIPE; read _ <"$DIR/go"; echo stray; echo >"$DIR/done") &
		else
			echo >"$DIR/go"; read _ <"$DIR/done"
		fi
		echo task $BOBBIN_TASK`)
	require.NoError(t, c.Run(t.Context()))
	assert.Equal(t, "task 0\ntask 1\n", c.log(t, "stdout"))
	assert.Contains(t, c.log(t, "stderr"), "left a process running")
	assert.Empty(t, c.service.Summary())
}

func TestAStoppedWorkerReportsNothingOfItsTask(t *testing.T) {
	// The task exits with 0 when told to stop, though it has not done its work.
	c := newContainer(t, Options{Count: 1}, "sh", "-c", `trap 'exit 0' TERM; echo >"$DIR/started"; while :; do sleep 0.05; done`)
	started := filepath.Join(c.folder, "started")
	require.NoError(t, syscall.Mkfifo(started, 0o600))
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer stop()
		_, err := os.ReadFile(started)
		assert.NoError(t, err)
	}()
	require.ErrorIs(t, c.Run(ctx), context.Canceled)
	assert.Nil(t, runsIn(t, c.index.String())[0].Exit)
	c.service.ContainerEnded("a", false)
	assert.Equal(t, 1, c.service.Progress().Waiting)
}
