//go:build linux

package agent

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/results"
)

func (c *container) fifo(t *testing.T, name string) string {
	path := filepath.Join(c.folder, name)
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	return path
}

// afterEachTurn has look called with each turn, once the queue has taken it.
func (c *container) afterEachTurn(look func(api.Turn, *api.Assignment)) {
	call := c.turns.call
	c.turns.call = func(ctx context.Context, turn api.Turn) (api.Assignment, error) {
		answer, err := call(ctx, turn)
		look(turn, &answer)
		return answer, err
	}
}

func TestARunThatIsCutLosesItsWholeTreeAndIsNoSuccess(t *testing.T) {
	c := newContainer(t, 1, "sh", "-c", `trap 'exit 0' TERM; setsid sh -c 'echo $$ >$DIR/daemon; exec sleep 600' & wait`)
	orders, daemon := make(chan api.Orders, 1), c.fifo(t, "daemon")
	c.orders = orders
	pids := make(chan int, 1)
	go func() {
		text, _ := os.ReadFile(daemon)
		pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
		orders <- api.Orders{Order: api.OrderAbandon, Task: new(7)} // This is about another task.
		orders <- api.Orders{Order: api.OrderAbandon, Task: new(0)}
		pids <- pid
	}()
	c.afterEachTurn(func(turn api.Turn, answer *api.Assignment) {
		if assert.Nil(t, turn.Finished, "a superseded run has no result"); turn.Call > 1 {
			answer.Task = nil
		}
	})
	require.NoError(t, c.run(t.Context()))
	assert.ErrorIs(t, syscall.Kill(<-pids, 0), syscall.ESRCH)
	assert.True(t, c.runs(t)[0].Superseded)
	assert.False(t, c.runs(t)[0].Succeeded())
}

func TestATimeoutFailsTheRunAndSaysSo(t *testing.T) {
	c := newContainer(t, 1, "sleep", "600")
	c.rules.Timeout.Duration = time.Millisecond
	require.NoError(t, c.run(t.Context()))
	assert.True(t, c.runs(t)[0].TimedOut)
	assert.Equal(t, 124, c.queue.FailedExit)
	assert.Equal(t, "bobbin: task 0 was stopped at its timeout of 1ms\n", c.log(t, "stderr"))
}

func TestASlowTaskGivesBackTheRestOfItsBatch(t *testing.T) {
	c := newContainer(t, 20, "sh", "-c", `[ $BOBBIN_TASK != 0 ] || read go <$DIR/go`)
	gate, call := c.fifo(t, "go"), c.turns.call
	c.turns.call = func(ctx context.Context, turn api.Turn) (api.Assignment, error) {
		turn.More = 5
		return call(ctx, turn)
	}
	c.afterEachTurn(func(turn api.Turn, _ *api.Assignment) {
		if turn.Running != nil && *turn.Running == 0 {
			assert.Equal(t, 19, c.queue.Unassigned())
			assert.NoError(t, os.WriteFile(gate, []byte("\n"), 0))
		}
	})
	require.NoError(t, c.run(t.Context()))
	assert.Len(t, c.runs(t), 20)
	assert.Equal(t, 20, c.queue.Progress().Succeeded)
}

func TestATaskCountsOnlyOnceItIsSaved(t *testing.T) {
	c := newContainer(t, 3, "sh", "-c", `echo said $BOBBIN_TASK; touch own.$BOBBIN_TASK.txt`)
	c.collect = []string{"*.txt"}
	allRan, said := make(chan struct{}), ""
	c.save = func(_ context.Context, runs []results.Run) error {
		<-allRan
		for _, run := range runs {
			text, _ := io.ReadAll(run.Stdout)
			said += string(text)
			assert.Equal(t, 1, run.Files.Len(), "it has no file of an earlier task")
		}
		return nil
	}
	c.afterEachTurn(func(turn api.Turn, _ *api.Assignment) {
		if len(turn.Saving) == 3 && turn.Running == nil {
			assert.Zero(t, c.queue.Progress().Succeeded)
			close(allRan)
		}
	})
	require.NoError(t, c.run(t.Context()))
	assert.Equal(t, "said 0\nsaid 1\nsaid 2\n", said)
	assert.Equal(t, 3, c.queue.Progress().Succeeded)
}

func TestAFolderThatTakesNoResultsIsNoTasksFault(t *testing.T) {
	c := newContainer(t, 2, "sh", "-c", `[ $BOBBIN_TASK = 0 ] || exec sleep 600`)
	overQuota := errors.New("over quota")
	c.save = func(context.Context, []results.Run) error { return overQuota }
	require.ErrorIs(t, c.run(t.Context()), overQuota)
	assert.False(t, c.queue.ContainerEnded("a", 1, time.Now()))
	assert.Equal(t, 2, c.queue.Unassigned())
}

func TestAFileThatCannotBeCollectedFailsItsRun(t *testing.T) {
	c := newContainer(t, 1, "ln", "-s", "/etc/hostname", "out")
	c.collect = []string{"out"}
	require.NoError(t, c.run(t.Context()))
	assert.Equal(t, 74, c.queue.FailedExit)
	assert.Contains(t, c.log(t, "stderr"), "cannot collect")
}
