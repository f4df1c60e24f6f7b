package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/proctree"
)

func TestEachRunHasAFreshFolder(t *testing.T) {
	c := newContainer(t, 2, "./script")
	require.NoError(t, os.MkdirAll("data", 0o700))
	require.NoError(t, os.WriteFile("data/input", []byte("old\n"), 0o600))
	// The script has no #! line.
	require.NoError(t, os.WriteFile("script", []byte(`set -e; ls -A . data; cat data/input
		grep -z ^PWD= /proc/$$/environ | cut -c5- >>"$BOBBIN_WORKER_DIR/folders"
		echo new >>data/input; touch result data/extra; rm script; chmod 0 data .`), 0o700))
	require.NoError(t, c.run(t.Context()))
	assert.Equal(t, strings.Repeat(".:\ndata\nscript\n\ndata:\ninput\nold\n", 2), c.log(t, "stdout"))
	assert.Empty(t, c.log(t, "stderr"))
	listed, err := os.ReadFile("folders")
	require.NoError(t, err)
	folders := strings.Fields(strings.ReplaceAll(string(listed), "\x00", ""))
	require.Len(t, folders, 2)
	assert.NotEqual(t, folders[0], folders[1])
	for _, folder := range folders {
		assert.True(t, filepath.IsAbs(folder), folder)
		assert.NoDirExists(t, folder)
	}
}

func TestWhatATaskLeavesRunningEndsBeforeTheNext(t *testing.T) {
	c := newContainer(t, 2, "bash", "-c", `
		if [ $BOBBIN_TASK = 0 ]; then
			(setsid sleep 1000 &>/dev/null & echo $! >>"$DIR/pids")
			sleep 1000 <&0 & echo $! >>"$DIR/pids"
			sleep 1000 | tee log & echo $! >>"$DIR/pids"
		else
			for pid in $(<"$DIR/pids"); do kill -0 $pid 2>/dev/null && echo $pid lives; done
		fi
		echo task $BOBBIN_TASK`)
	c.input = []byte("The task's own input does not make a filter of its reader.")
	require.NoError(t, c.run(t.Context()))
	assert.Equal(t, "task 0\ntask 1\n", c.log(t, "stdout"))
	assert.Equal(t, "bobbin: stopped what the task left running: sleep\n", c.log(t, "stderr"))
	assert.Empty(t, c.queue.Summary())
}

func TestATaskSeesItsDaemonEnd(t *testing.T) {
	c := newContainer(t, 1, "bash", "-c", `pid=$(sleep 1000 >/dev/null & echo $!); kill $pid
		while kill -0 $pid 2>/dev/null; do ((SECONDS < 60)) || exit 1; sleep 0.05; done`)
	require.NoError(t, c.run(t.Context()))
	assert.Empty(t, c.queue.Summary())
}

func TestOutputThroughASlowFilterIsWhole(t *testing.T) {
	c := newContainer(t, 1, "bash", "-c", `seq 3 > >(sleep 3; cat)`)
	require.NoError(t, c.run(t.Context()))
	assert.Equal(t, "1\n2\n3\n", within(c.runs(t)[0].Stdout, c.log(t, "stdout")))
	assert.Empty(t, c.log(t, "stderr"))
}

func TestAFilterThatNeverEndsFailsItsTask(t *testing.T) {
	defer func(limit time.Duration) { filterLimit = limit }(filterLimit)
	filterLimit = time.Millisecond
	c := newContainer(t, 1, "bash", "-c", `seq 3 > >(sleep 1000; cat)`)
	require.NoError(t, c.run(t.Context()))
	assert.Equal(t, proctree.ExitIncomplete, *c.runs(t)[0].Exit)
	assert.Contains(t, c.log(t, "stderr"), "the output is incomplete")
}

// BenchmarkTask is what a worker spends on one task that runs true.
func BenchmarkTask(b *testing.B) {
	require.NoError(b, newContainer(b, b.N, "true").run(b.Context()))
}
