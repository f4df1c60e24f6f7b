package bench

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/internal/embedded/cluster"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

const (
	batchSize = 1000
	nodeCount = 10
)

var request = records.Request{Resource: records.Resource{MemoryMiB: 128, VCores: 1}}

// startMaster runs a master and a cluster, joined by TCP on loopback. They share this process, and
// so its cores. The cluster keeps its store on disk, as `bobbin cluster` does.
//
// For a benchmark that launches its containers, the nodes only pretend to start processes.
// Otherwise the figure would be the speed at which the machine forks.
func startMaster(b *testing.B, launch bool) *am.Master {
	c, err := cluster.Start(cluster.Options{
		Served: true, Dir: b.TempDir(), NoProcesses: launch,
		Nodes: cluster.Uniform(nodeCount, request.Resource.Times(2*batchSize/nodeCount)),
	})
	require.NoError(b, err)
	b.Cleanup(func() { c.Close() })
	client, err := rmclient.New(rmclient.Options{Cluster: c.URL, Secret: c.Secret})
	require.NoError(b, err)
	b.Cleanup(func() { client.Close() })
	master, err := am.Unmanaged(b.Context(), client, am.Application{Name: "bench"}, am.Options{})
	require.NoError(b, err)
	b.Cleanup(func() { master.Close() })
	return master
}

// wait does not use testify, whose cost would show in the figures.
func wait[T any](b *testing.B, future *am.Future[T]) T {
	value, err := future.Wait(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	return value
}

// cycle requests a batch of containers, and returns once they have all been granted and
// released.
func cycle(b *testing.B, master *am.Master, launch bool) {
	pending := make([]*am.Pending, batchSize)
	for i := range pending {
		pending[i] = master.Request(request)
	}
	containers := make([]*am.Container, batchSize)
	for i := range pending {
		containers[i] = wait(b, &pending[i].Future)
	}
	if launch {
		launches := make([]*am.Future[struct{}], batchSize)
		for i, container := range containers {
			launches[i] = container.Launch(records.Launch{Command: []string{"true"}})
		}
		for _, launched := range launches {
			wait(b, launched)
		}
	}
	exits := make([]*am.Future[callbacks.Exit], batchSize)
	for i, container := range containers {
		exits[i] = container.Release()
	}
	for _, exit := range exits {
		wait(b, exit)
	}
}

func throughput(b *testing.B, launch bool) (perSecond float64) {
	const batches = 200
	master := startMaster(b, launch)
	cycle(b, master, launch) // Opens the connections.
	for b.Loop() {
		for range batches {
			cycle(b, master, launch)
		}
	}
	perSecond = float64(b.N*batches*batchSize) / b.Elapsed().Seconds()
	b.ReportMetric(perSecond, "containers/s")
	return perSecond
}

func BenchmarkGrantAndRelease(b *testing.B) {
	const target = 40_000
	if rate := throughput(b, false); rate < target {
		b.Errorf("%.0f containers a second is under the target of %d", rate, target)
	}
}

// BenchmarkGrantLaunchAndRelease has no target; it shows what launching adds.
func BenchmarkGrantLaunchAndRelease(b *testing.B) { throughput(b, true) }

func BenchmarkLoneRequest(b *testing.B) {
	const samples, target = 2000, 2 * time.Millisecond
	master := startMaster(b, false)
	var times []time.Duration
	for b.Loop() {
		for range samples {
			began := time.Now()
			container := wait(b, &master.Request(request).Future)
			times = append(times, time.Since(began))
			wait(b, container.Release())
		}
	}
	reportTimes(b, times, target)
}

// reportTimes reports the median and the 95th percentile, and fails if the median misses
// target.
func reportTimes(b *testing.B, times []time.Duration, target time.Duration) {
	slices.Sort(times)
	median := times[len(times)/2]
	b.ReportMetric(median.Seconds()*1000, "median-ms")
	b.ReportMetric(times[len(times)*95/100].Seconds()*1000, "p95-ms")
	if median >= target {
		b.Errorf("the median of %s misses the target of %s", median, target)
	}
}
