package bench

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/proctree"
)

// lookInterval is the pause between two looks at a process from outside.
const lookInterval = 20 * time.Millisecond

// peakMemory is the most that a process has had resident, or 0 if it has ended.
func peakMemory(pid int) uint64 {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	status, _ := process.NewStatus()
	return status.VmHWM
}

// mastersBelow finds the masters among the processes of the cluster that runs in a process.
func mastersBelow(cluster int) (pids []int) {
	below, _ := proctree.Descendants(cluster) // A cluster that has ended has no masters.
	for _, process := range below {
		if found, err := procfs.NewProc(process.PID); err == nil {
			if args, _ := found.CmdLine(); len(args) == 2 && args[1] == "master" {
				pids = append(pids, process.PID)
			}
		}
	}
	return pids
}

// A servedCluster is a running `bobbin cluster`, with room for all that the benchmarks ask of it at once.
type servedCluster struct {
	b   *testing.B
	pid int
	// stop waits for its end, and may be called again.
	stop func()
}

func (c *commandLine) serveCluster() servedCluster {
	cmd := c.command("cluster", "--json", "--listen", "127.0.0.1:0", "--node-memory", "1024GiB", "--node-vcores", "4096")
	output, err := cmd.StdoutPipe()
	require.NoError(c.b, err)
	require.NoError(c.b, cmd.Start())
	stop := sync.OnceFunc(func() { _, _ = cmd.Process.Signal(syscall.SIGTERM), cmd.Wait() }) // It may have ended already.
	c.b.Cleanup(stop)
	var served struct{ URL string }
	require.NoError(c.b, json.NewDecoder(output).Decode(&served))
	return servedCluster{b: c.b, pid: cmd.Process.Pid, stop: stop}
}

// finish stops the cluster, and returns a measurement with the cluster's memory added.
func (s servedCluster) finish(m measurement) measurement {
	m.cluster = peakMemory(s.pid)
	require.NotZero(s.b, m.cluster, "the cluster has ended")
	s.stop()
	return m
}

// A watchedRun is a `bobbin run` whose memory, and whose master's, is being sampled. The kernel keeps each
// peak itself, so only a rise in a process's last lookInterval is missed.
type watchedRun struct {
	b      *testing.B
	cmd    *exec.Cmd
	stdout *bufio.Scanner
	stderr strings.Builder
	began  time.Time

	stopSampling func()
	peaks        measurement
}

// privateCluster, in place of a cluster's process id, means that `bobbin run` starts its own.
const privateCluster = 0

func (c *commandLine) startRun(cluster int, args ...string) *watchedRun {
	r := &watchedRun{b: c.b, cmd: c.command(append([]string{"run"}, args...)...), began: time.Now()}
	r.cmd.Stderr = &r.stderr
	stdout, err := r.cmd.StdoutPipe()
	require.NoError(c.b, err)
	r.stdout = bufio.NewScanner(stdout)
	r.stdout.Buffer(make([]byte, 64<<10), 64<<10)
	require.NoError(c.b, r.cmd.Start())
	c.b.Cleanup(func() { _, _ = r.cmd.Process.Kill(), r.cmd.Wait() }) // It has ended, unless the benchmark failed.
	if cluster == privateCluster {
		cluster = r.cmd.Process.Pid
	}
	ctx, cancel := context.WithCancel(c.b.Context())
	var sampler sync.WaitGroup
	sampler.Go(func() { r.sample(ctx, cluster) })
	r.stopSampling = func() { cancel(); sampler.Wait() }
	return r
}

func (r *watchedRun) sample(ctx context.Context, cluster int) {
	var masters []int
	var masterEnded bool
	for clock.Sleep(ctx, lookInterval) == nil {
		r.peaks.run = max(r.peaks.run, peakMemory(r.cmd.Process.Pid))
		if len(masters) == 0 {
			masters = mastersBelow(cluster)
		} else if !masterEnded { // After its end, its id may become another process's.
			peak := peakMemory(masters[0])
			r.peaks.masters, masterEnded = max(r.peaks.masters, peak), peak == 0
		}
	}
}

// wait returns once the run has exited with the given code. It fails if there is output that has not been read.
func (r *watchedRun) wait(exitCode int) measurement {
	require.False(r.b, r.stdout.Scan(), "more output than expected: %s", r.stdout.Text())
	require.NoError(r.b, r.stdout.Err())
	err := r.cmd.Wait()
	elapsed := time.Since(r.began)
	r.stopSampling()
	require.Equal(r.b, exitCode, r.cmd.ProcessState.ExitCode(), "%v: %s", err, &r.stderr)
	require.NotZero(r.b, r.peaks.masters, "the master was never seen")
	r.peaks.elapsed = elapsed
	return r.peaks
}

// application returns the id that a run which has ended has printed.
func (r *watchedRun) application() string {
	words := strings.Fields(r.stderr.String())
	return words[slices.Index(words, "Submitted")+1]
}

// eachListed visits the elements of the JSON array that a command prints, which may be too long to hold.
func eachListed[Element any](c *commandLine, visit func(Element), args ...string) {
	cmd := c.command(append(args, "--json")...)
	cmd.Stderr = os.Stderr
	output, err := cmd.StdoutPipe()
	require.NoError(c.b, err)
	require.NoError(c.b, cmd.Start())
	defer output.Close()
	elements := json.NewDecoder(output)
	_, err = elements.Token()
	require.NoError(c.b, err)
	for elements.More() {
		var element Element
		require.NoError(c.b, elements.Decode(&element))
		visit(element)
	}
	_, err = io.Copy(io.Discard, output)
	require.NoError(c.b, err)
	require.NoError(c.b, cmd.Wait())
}
