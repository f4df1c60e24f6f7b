//go:build unix

package agent

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/tasks"
	"github.com/bobbin/bobbin/internal/app/tasks/index"
)

// container is a worker, and the queue that stands in for its master.
type container struct {
	worker
	queue *tasks.Queue
	// input is the line of every task, if it is set.
	input   []byte
	written bytes.Buffer // This is the index.
	folder  string
}

func newContainer(t testing.TB, count int, command ...string) *container {
	queue, err := tasks.NewQueue("crunch", spec.Tasks{Count: count}, nil, nil)
	require.NoError(t, err)
	c := &container{queue: queue, folder: t.TempDir()}
	t.Chdir(t.TempDir())
	create := func(name string) *os.File {
		file, err := os.Create(filepath.Join(c.folder, name))
		require.NoError(t, err)
		t.Cleanup(func() { file.Close() })
		return file
	}
	c.worker = worker{
		service: "crunch", command: command, env: []string{"PATH=" + os.Getenv("PATH"), "DIR=" + c.folder},
		turns: newTurns(func(_ context.Context, turn api.Turn) (api.Assignment, error) {
			answer, err := queue.TakeTurn("a", turn, time.Now())
			answer.Input = c.input
			for i := range answer.More {
				answer.More[i].Input = c.input
			}
			return answer.Assignment, err
		}),
		stdout: create("stdout"), stderr: create("stderr"), indexFile: &c.written,
	}
	return c
}

func (c *container) runs(t *testing.T) (runs []index.Run) {
	require.NoError(t, index.Read(bytes.NewReader(c.written.Bytes()), func(service string, run index.Run) {
		assert.Equal(t, "crunch", service)
		runs = append(runs, run)
	}))
	return runs
}

func (c *container) log(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join(c.folder, name))
	require.NoError(t, err)
	return string(data)
}

func within(s index.Span, log string) string { return log[s.Offset : s.Offset+s.Length] }

func TestEachTasksOutputIsIndexedAndOnItsOwnLines(t *testing.T) {
	c := newContainer(t, 3, "sh", "-c", `printf "out $BOBBIN_TASK"; echo "err $BOBBIN_TASK" >/dev/stderr; exit $BOBBIN_TASK`)
	_, err := c.stderr.WriteString("from the launcher\n")
	require.NoError(t, err)
	require.NoError(t, c.run(t.Context()))

	assert.Equal(t, "out 0\nout 1\nout 2\n", c.log(t, "stdout"))
	runs := c.runs(t)
	require.Len(t, runs, 3)
	assert.Equal(t, 2, *runs[2].Exit)
	assert.Equal(t, "out 2", within(runs[2].Stdout, c.log(t, "stdout")))
	assert.Equal(t, "err 0\n", within(runs[0].Stderr, c.log(t, "stderr")))
	assert.Equal(t, "2 of 3 tasks failed: 1-2", c.queue.Summary())
}

func TestInputsAndArgumentsArriveUnchanged(t *testing.T) {
	const line = "$(echo no) `no` 'a' \"b\" }} caf\xe9"
	c := newContainer(t, 1, "sh", "-c", `printf '%s\n' "$BOBBIN_TASK_INPUT" "$1"; cat`, "sh", "$BOBBIN_TASK {}")
	c.input = []byte(line)
	require.NoError(t, c.run(t.Context()))
	assert.Equal(t, line+"\n$BOBBIN_TASK {}\n"+line+"\n", c.log(t, "stdout"))
}

func TestATaskEndedByASignalGetsAShellsExitCode(t *testing.T) {
	c := newContainer(t, 1, "sh", "-c", "kill -KILL $$")
	require.NoError(t, c.run(t.Context()))
	assert.Equal(t, 137, *c.runs(t)[0].Exit)
}

func TestAMissingProgramFailsBeforeAnyTask(t *testing.T) {
	c := newContainer(t, 1, "no-such-program")
	require.ErrorContains(t, c.run(t.Context()), "no-such-program")
	assert.Equal(t, 1, c.queue.Progress().Waiting)
}

func TestAProgramThatCannotRunFailsItsTask(t *testing.T) {
	program := filepath.Join(t.TempDir(), "program")
	require.NoError(t, os.WriteFile(program, []byte{0}, 0o700))
	c := newContainer(t, 1, program)
	require.NoError(t, c.run(t.Context()))
	run := c.runs(t)[0]
	assert.Equal(t, exitCannotRun, *run.Exit)
	assert.Contains(t, within(run.Stderr, c.log(t, "stderr")), program)
}

func TestAStoppedWorkerReportsNothingOfItsTask(t *testing.T) {
	// The task exits with 0 when told to stop, though it has not done its work.
	c := newContainer(t, 1, "sh", "-c", `trap 'exit 0' TERM; echo >"$DIR/started"; while :; do sleep 0.05; done`)
	started := filepath.Join(c.folder, "started")
	require.NoError(t, syscall.Mkfifo(started, 0o600))
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer stop()
		_, err := os.ReadFile(started)
		assert.NoError(t, err)
	}()
	require.ErrorIs(t, c.run(ctx), context.Canceled)
	assert.Nil(t, c.runs(t)[0].Exit)
	c.queue.ContainerEnded("a", 0, time.Now())
	assert.Equal(t, 1, c.queue.Progress().Waiting)
}

// A node's TERM reaches the task and the worker together, but the worker may notice it last. Here it
// never does: only the other members of its process group are signalled.
func TestATaskThatAnswersTERMBeforeItsWorkerIsNotReported(t *testing.T) {
	for _, answer := range []string{"'exit 0'", "'exit 1'", "-"} {
		c := newContainer(t, 1, "sh", "-c", `trap `+answer+` TERM; read detector; kill -TERM $detector $$; exit 9`)
		takeTurn := c.turns.call
		c.turns.call = func(ctx context.Context, turn api.Turn) (api.Assignment, error) {
			c.input = strconv.AppendInt(nil, int64(c.detector.shell.Process.Pid), 10)
			return takeTurn(ctx, turn)
		}
		require.ErrorIs(t, c.run(t.Context()), ErrStopped, answer)
		assert.Nil(t, c.runs(t)[0].Exit, answer)
		assert.Equal(t, 1, c.queue.Progress().Running, answer)
	}
}

func TestATaskThatOnlyItselfGotTERMHasFailed(t *testing.T) {
	c := newContainer(t, 1, "sh", "-c", "kill -TERM $$")
	require.NoError(t, c.run(t.Context()))
	assert.Equal(t, ExitStopped, *c.runs(t)[0].Exit)
	assert.Equal(t, 1, c.queue.Progress().Failed)
}
