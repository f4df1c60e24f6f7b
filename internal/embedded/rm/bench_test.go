package rm

import (
	"testing"

	"github.com/bobbin/bobbin/records"
)

// BenchmarkGrantAndRelease is the core's share of the REST benchmark: batches of 1,000.
func BenchmarkGrantAndRelease(b *testing.B) {
	const batch, batches = 1000, 200
	w := newTestCluster(b, Config{}, 0)
	for range 10 {
		w.addNode(NodeSpec{Capacity: size(1<<20, 1000)})
	}
	m := w.unmanaged()
	request := records.AllocateRequest{Asks: []records.Ask{anywhere(1, batch, size(128, 1))}}
	for b.Loop() {
		for range batches {
			response, err := w.Allocate(m.attempt, request)
			if err != nil || len(response.Granted) != batch {
				b.Fatal(len(response.Granted), err)
			}
			w.Flush()
			request.ResponseID, request.Release = response.ResponseID, ids(response.Granted)
		}
	}
	b.ReportMetric(float64(b.N*batches*batch)/b.Elapsed().Seconds(), "containers/s")
}
