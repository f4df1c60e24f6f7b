package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/records"
)

// timed runs a command with the given lines as its input, and returns the time from its start to its end.
func timed(b *testing.B, cmd *exec.Cmd, lines string) time.Duration {
	cmd.Stdin = strings.NewReader(lines)
	began := time.Now()
	output, err := cmd.CombinedOutput()
	require.NoError(b, err, "%s: %s", cmd, output)
	return time.Since(began)
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func numberLines(count int) string {
	var lines strings.Builder
	for i := range count {
		fmt.Fprintln(&lines, i)
	}
	return lines.String()
}

// BenchmarkShortTasks runs `true` for each of 10,000 lines, on as many workers as there are cores. It
// needs GNU parallel.
func BenchmarkShortTasks(b *testing.B) {
	const rounds, mostOfXargs, leastGain = 5, 1.3, 3.0
	c, lines, workers := build(b), numberLines(10_000), strconv.Itoa(runtime.NumCPU())
	peer := func(args ...string) time.Duration {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Env = c.env
		return timed(b, cmd, lines)
	}
	var ours, xargs, parallel []time.Duration
	for b.Loop() {
		parallel = append(parallel, peer("parallel", "-j", workers, "true"))
		for range rounds {
			ours = append(ours, timed(b, c.command("run", "--tasks", "-", "-n", workers, "--", "true"), lines))
			xargs = append(xargs, peer("xargs", "-n", "1", "-P", workers, "true"))
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ours).Seconds(), "s-bobbin")
	b.ReportMetric(median(xargs).Seconds(), "s-xargs")
	b.ReportMetric(median(parallel).Seconds(), "s-parallel")
	assert.LessOrEqual(b, median(ours).Seconds()/median(xargs).Seconds(), mostOfXargs, "%v against xargs's %v", ours, xargs)
	assert.GreaterOrEqual(b, median(parallel).Seconds()/median(ours).Seconds(), leastGain, "%v against parallel's %v", ours, parallel)
}

// BenchmarkSpeculation runs 1,000 tasks of 100 ms on 8 workers, of which one takes ten times as long. The
// ideal is that all eight work until the same moment, with no time for anything else.
func BenchmarkSpeculation(b *testing.B) {
	const tasks, tasksPerSecond, mostOver = 1000, 7*10 + 1, 10 // percent
	c := build(b)
	var times []time.Duration
	for b.Loop() {
		times = append(times, timed(b, c.command("run", "--tasks", strconv.Itoa(tasks), "-n", "8", "--speculate", "--",
			"sh", "-c", `if [ $BOBBIN_INDEX = 0 ]; then exec sleep 1; else exec sleep 0.1; fi`), ""))
	}
	over := 100 * (median(times).Seconds()/(float64(tasks)/tasksPerSecond) - 1)
	b.ReportMetric(over, "%over-ideal")
	assert.LessOrEqual(b, over, float64(mostOver))
}

// openQueue starts a cluster and an application, and returns a client of its master.
func (c *commandLine) openQueue(specText string) (app string, master *client.Client) {
	var cluster struct{ URL string }
	require.NoError(c.b, json.NewDecoder(c.start("cluster", "--json", "--listen", "127.0.0.1:0")).Decode(&cluster))
	app = c.submit(c.writeSpec(specText))
	return app, c.connect(app)
}

// connect returns a client that calls the present master's routes as any program would.
func (c *commandLine) connect(app string) *client.Client {
	var access struct{ Address, Certificate, Credential string }
	require.NoError(c.b, json.Unmarshal([]byte(c.run("access", app)), &access))
	master := client.NewClient(func(context.Context) (client.Endpoint, error) {
		return client.Endpoint{Address: access.Address, Secret: access.Credential, Certificate: []byte(access.Certificate)}, nil
	}, client.Options{})
	c.b.Cleanup(master.Close)
	return master
}

// BenchmarkEnqueueLatency adds a task every 13 ms to four warm workers. Each prints the time, so the
// figures run from before the call until after the task's program has been loaded.
func BenchmarkEnqueueLatency(b *testing.B) {
	const warmUp, count, pace = 200, 1000, 13 * time.Millisecond
	const mostMedian, most99 = 5 * time.Millisecond, 25 * time.Millisecond
	c := build(b)
	app, master := c.openQueue(`services: {s: {tasks: {open: true}, instances: 4, resources: {memory: 128}, command: [date, "+%s%N"]}}`)
	c.run(append([]string{"enqueue", app, "s", "--wait"}, strings.Fields(numberLines(warmUp))...)...)
	var called []time.Time
	for tick := time.Tick(pace); b.Loop(); {
		for range count {
			<-tick
			called = append(called, time.Now())
			_, err := master.Enqueue(b.Context(), "s", api.Enqueue{Inputs: []string{"x"}}, "")
			require.NoError(b, err)
		}
	}
	_, err := master.Enqueue(b.Context(), "s", api.Enqueue{Close: true}, "")
	require.NoError(b, err)
	c.run("wait", app)
	started := strings.Fields(c.run("tasks", app, "--output"))[warmUp:]
	require.Len(b, started, len(called))
	delays := make([]time.Duration, len(called))
	for i, text := range started {
		nanoseconds, err := strconv.ParseInt(text, 10, 64)
		require.NoError(b, err)
		delays[i] = time.Unix(0, nanoseconds).Sub(called[i])
	}
	slices.Sort(delays)
	p99 := delays[len(delays)*99/100]
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(delays).Seconds()*1000, "median-ms")
	b.ReportMetric(p99.Seconds()*1000, "p99-ms")
	assert.LessOrEqual(b, median(delays), mostMedian)
	assert.LessOrEqual(b, p99, most99)
}

// BenchmarkMillionEnqueued adds a million tasks with inputs of 100 bytes: some with a call each, and the
// rest through `bobbin enqueue`. Then it takes the workers' turns itself, and starts no process for them.
func BenchmarkMillionEnqueued(b *testing.B) {
	const count, singly, callers, mostMiB = 1_000_000, 24_000, 8, 64
	input := strings.Repeat("x", 100)
	c := build(b)
	app, master := c.openQueue(`
master: {script: "bobbin kv put current pid $PPID; exec sleep 3600"}
services: {s: {tasks: {open: true}, instances: 0, resources: {memory: 128}, command: ["true"]}}`)
	id, err := records.ParseApplicationID(app)
	require.NoError(b, err)
	together := func(each func(caller int) error) {
		var team errgroup.Group
		for caller := range callers {
			team.Go(func() error { return each(caller) })
		}
		require.NoError(b, team.Wait())
	}
	together(func(int) (err error) {
		for i := 0; i < singly/callers && err == nil; i++ {
			_, err = master.Enqueue(b.Context(), "s", api.Enqueue{Inputs: []string{input}}, "")
		}
		return err
	})
	enqueue := c.command("enqueue", app, "s", "--close")
	enqueue.Stdin, enqueue.Stdout, enqueue.Stderr = strings.NewReader(strings.Repeat(input+"\n", count-singly)), io.Discard, os.Stderr
	require.NoError(b, enqueue.Run())
	together(func(caller int) error {
		worker := records.NewContainerID(records.AttemptID{Application: id, Number: 1}, 0, int64(100+caller))
		return succeedAtAll(b.Context(), master, worker.String())
	})
	status, err := master.Status(b.Context())
	require.NoError(b, err)
	require.Equal(b, count, status.Services[0].Tasks.Succeeded)

	pid, err := strconv.Atoi(c.run("kv", "get", app, "pid", "--wait"))
	require.NoError(b, err)
	process, err := procfs.NewProc(pid)
	require.NoError(b, err)
	memory, err := process.NewStatus()
	require.NoError(b, err)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(memory.VmHWM)/(1<<20), "MiB-peak")
	assert.Less(b, memory.VmHWM, uint64(mostMiB<<20))
}

func succeedAtAll(ctx context.Context, master *client.Client, container string) error {
	for turn := (api.Turn{Number: 1}); ; {
		turn.More = api.MaxMoreTasks
		assignment, err := master.TakeTurn(ctx, "s", container, turn)
		if err != nil || assignment.Task == nil && !assignment.Wait {
			return err
		}
		var results []api.Result
		for _, task := range assignment.Tasks() {
			results = append(results, api.Result{Task: task.Task})
		}
		turn = turn.With(assignment.Saved, results...)
	}
}
