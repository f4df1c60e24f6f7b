//go:build linux

package tasks_test

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// BenchmarkClientMemory reports the peak memory of the commands that pass tasks' inputs and results on.
func BenchmarkClientMemory(b *testing.B) {
	const mostMiB = 100
	r := newTestbed(b)
	b.Setenv("XDG_CONFIG_HOME", b.TempDir())
	_, withdraw, err := site.Announce(strings.TrimPrefix(r.rm.Options().Cluster, "http://"), r.rm.Options().Secret)
	require.NoError(b, err)
	defer withdraw()
	measure := func(name string, leastOutput int64, stdin []byte, args ...string) {
		b.Run(name, func(b *testing.B) {
			peak := 0.0
			for b.Loop() {
				used, printed := r.command(b, stdin, args...)
				require.GreaterOrEqual(b, printed, leastOutput)
				peak = max(peak, used)
			}
			b.ReportMetric(peak, "MiB-peak")
			assert.LessOrEqual(b, peak, float64(mostMiB))
		})
	}
	inputs := bytes.Repeat([]byte(strings.Repeat("x", 249)+"\n"), 1_000_000)
	measure("Submit250MBOfInputs", 1, inputs, "submit", "--tasks", "/dev/stdin", "-n", "0", "--", "true")

	for _, count := range []int{1, 1000} {
		id := r.submit(fmt.Sprintf(`services: {s: {tasks: %d, resources: {memory: 128}, script: "yes | head -c %d"}}`, count, 50_000_000/count))
		r.span(id, count)
		measure(fmt.Sprintf("JSONOf50MBFrom%dTasks", count), 50_000_000, nil, "tasks", id.String(), "--output", "--json")
	}

	// Running a million tasks would take too long, so the first one replaces its worker's index with theirs.
	id := r.submit(`
services:
  s:
    tasks: 1000000
    control: true
    resources: {memory: 128}
    script: |
      cd "$LOG_DIRS"
      echo '{"version":1,"service":"s"}' >index
      seq 0 999999 | sed 's/.*/{"task":&,"started":"2026-01-31T12:00:00Z"}\n{"task":&,"ended":"2026-01-31T12:00:01Z","exit":0}/' >>index
      mv index tasks.jsonl
      bobbin shutdown current
      exec sleep 600`)
	report, err := r.rm.Wait(b.Context(), id)
	require.NoError(b, err)
	require.Equal(b, records.Succeeded, report.FinalStatus, report.Diagnostics)
	measure("ListAMillionTasks", 70_000_000, nil, "tasks", id.String())
}

// command runs the program, and returns its peak memory and the size of its output. The system's own
// figure at its exit would include the memory of this process, from which it was forked.
func (r testbed) command(b *testing.B, stdin []byte, args ...string) (peakMiB float64, printed int64) {
	cmd := exec.CommandContext(b.Context(), r.program, append([]string{"--cluster", r.rm.Options().Cluster}, args...)...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), b.Output()
	stdout, err := cmd.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, cmd.Start())
	process, err := procfs.NewProc(cmd.Process.Pid)
	require.NoError(b, err)
	drained := make(chan int64)
	go func() {
		n, _ := io.Copy(io.Discard, stdout) // The caller checks the size.
		drained <- n
	}()
	for {
		if status, err := process.NewStatus(); err == nil {
			peakMiB = max(peakMiB, float64(status.VmHWM)/(1<<20))
		}
		select {
		case printed = <-drained:
			require.NoError(b, cmd.Wait())
			return peakMiB, printed
		case <-time.After(2 * time.Millisecond):
		}
	}
}
