//go:build linux

package tasks_test

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/master"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
	"github.com/bobbin/bobbin/internal/app/tasks/listing"
	"github.com/bobbin/bobbin/internal/embedded/cluster"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/nmclient"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

const workers = 8

// A testbed is an embedded cluster on which the built program is master and worker.
type testbed struct {
	*testing.B
	rm      *rmclient.Client
	program string
}

func newTestbed(b *testing.B) testbed {
	r := testbed{B: b, program: filepath.Join(b.TempDir(), "bobbin")}
	out, err := exec.CommandContext(b.Context(), "go", "build", "-buildvcs=false", "-o", r.program, "../../../cmd/bobbin").CombinedOutput()
	require.NoError(b, err, string(out))
	running, err := cluster.Start(cluster.Options{Dir: b.TempDir(), Nodes: cluster.Uniform(1, records.Resource{MemoryMiB: 8 << 10, VCores: 16})})
	require.NoError(b, err)
	b.Cleanup(func() { assert.NoError(b, running.Close()) })
	r.rm, err = rmclient.New(rmclient.Options{Cluster: running.URL, Secret: running.Secret})
	require.NoError(b, err)
	b.Cleanup(func() { assert.NoError(b, r.rm.Close()) })
	return r
}

func (r testbed) submit(text string) records.ApplicationID {
	parsed, _, err := specfile.Parse(strings.NewReader(text), specfile.Options{})
	require.NoError(r, err)
	app, err := master.Application(parsed)
	require.NoError(r, err)
	app.Program = r.program
	id, err := am.Submit(r.Context(), r.rm, app)
	require.NoError(r, err)
	return id
}

// span waits for an application, and returns the time from its first task's start
// to its last one's end.
func (r testbed) span(id records.ApplicationID, count int) time.Duration {
	report, err := r.rm.Application(r.Context(), id)
	for err == nil && !report.State.Ended() {
		report, err = r.rm.AwaitChange(r.Context(), report)
	}
	require.NoError(r, err)
	require.Equal(r, records.Succeeded, report.FinalStatus, report.Diagnostics)

	nm := nmclient.New(r.rm, nmclient.Options{})
	defer nm.Close()
	source := logs.Open(logs.Cluster{Site: site.Config(r.rm.Options()), RM: r.rm, NM: nm}, id)
	defer source.Close()
	collected, err := listing.Collect(r.Context(), source, listing.Selection{}, true)
	require.NoError(r, err)
	defer collected.Close()
	var list []*listing.Task
	require.NoError(r, collected.Each(func(t *listing.Task) error {
		list = append(list, t)
		return nil
	}))
	require.Len(r, list, count)
	first := slices.MinFunc(list, func(a, b *listing.Task) int { return a.Started.Compare(b.Started) })
	last := slices.MaxFunc(list, func(a, b *listing.Task) int { return a.Ended.Compare(b.Ended) })
	return last.Ended.Sub(first.Started)
}

func BenchmarkAgainstXargs(b *testing.B) {
	const count, mostOverhead = 1000, 5 // percent
	r := newTestbed(b)
	var ours, theirs time.Duration
	for b.Loop() {
		ours += r.span(r.submit(fmt.Sprintf(
			`services: {s: {tasks: %d, instances: %d, resources: {memory: 128}, command: [sleep, "0.1"]}}`, count, workers)), count)

		xargs := exec.CommandContext(b.Context(), "xargs", "-n", "1", "-P", strconv.Itoa(workers), "sleep")
		xargs.Stdin = strings.NewReader(strings.Repeat("0.1\n", count))
		start := time.Now()
		require.NoError(b, xargs.Run())
		theirs += time.Since(start)
	}
	overhead := 100 * (ours.Seconds()/theirs.Seconds() - 1)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours.Seconds()/float64(b.N), "s-bobbin")
	b.ReportMetric(theirs.Seconds()/float64(b.N), "s-xargs")
	b.ReportMetric(overhead, "%slower")
	assert.LessOrEqual(b, overhead, float64(mostOverhead))
}

// BenchmarkMillionTasks has a real master hand out and record a million tasks.
// The benchmark takes the workers' turns itself, and starts no process for them.
func BenchmarkMillionTasks(b *testing.B) {
	const count, mostMiB = 1_000_000, 100
	r := newTestbed(b)
	area, err := staging.Open(b.Context(), site.Config(r.rm.Options()), r.rm)
	require.NoError(b, err)
	defer area.Close()
	peak := 0.0
	for b.Loop() {
		id := r.submit(fmt.Sprintf(`
master: {script: "bobbin kv put current pid $PPID; exec sleep 3600"}
services: {s: {tasks: %d, instances: 0, resources: {memory: 128}, command: ["true"]}}`, count))
		app := client.ForApplication(r.rm, area, id, client.Options{})
		pid, err := app.Await(b.Context(), "pid")
		require.NoError(b, err)

		team, ctx := errgroup.WithContext(b.Context())
		for i := range workers {
			container := records.NewContainerID(records.AttemptID{Application: id, Number: 1}, 0, int64(100+i))
			team.Go(func() error { return succeedAtAll(ctx, app, container.String()) })
		}
		require.NoError(b, team.Wait())
		status, err := app.Status(b.Context())
		for err == nil && status.Services[0].Tasks.Succeeded < count {
			status, err = app.NextStatus(b.Context(), status.Revision)
		}
		require.NoError(b, err)
		peak = max(peak, peakMiB(b, string(pid)))
		app.Close()
		require.NoError(b, r.rm.Kill(b.Context(), id, "measured"))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "tasks/s")
	b.ReportMetric(peak, "MiB-peak")
	assert.LessOrEqual(b, peak, float64(mostMiB))
}

func succeedAtAll(ctx context.Context, master *client.Client, container string) error {
	for turn := (api.Turn{Number: 1}); ; {
		assignment, err := master.TakeTurn(ctx, "s", container, turn)
		if err != nil || assignment.Task == nil {
			return err
		}
		turn = turn.With(assignment.Saved, api.Result{Task: *assignment.Task})
	}
}

func peakMiB(b *testing.B, pid string) float64 {
	number, err := strconv.Atoi(pid)
	require.NoError(b, err)
	process, err := procfs.NewProc(number)
	require.NoError(b, err)
	status, err := process.NewStatus()
	require.NoError(b, err)
	require.Equal(b, "bobbin", status.Name)
	return float64(status.VmHWM) / (1 << 20)
}
