//go:build yarn && linux

package bench

import (
	"crypto/rand"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// BenchmarkCollectOnHDFS runs 10,000 tasks that each write a small file, with and without collecting it.
// Results pass through HDFS on their way to a local folder, or stay there.
func BenchmarkCollectOnHDFS(b *testing.B) {
	const count, mostTimes = 10_000, 2.0
	c := onYARN(b)
	run := func(flags ...string) float64 {
		args := slices.Concat([]string{"run", "--tasks", "-", "-n", "2"}, flags, []string{"--", "sh", "-c", "echo $BOBBIN_TASK >part.txt"})
		return timed(b, c.command(args...), numberLines(count)).Seconds()
	}
	without := run()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(without, "s-without")
	for _, place := range [][2]string{{"local", filepath.Join(c.home, "out")}, {"hdfs", "hdfs:///tmp/results-" + rand.Text()}} {
		with := run("--collect", "part.txt", "--results", place[1])
		require.Equal(b, count, strings.Count(c.run("results", place[1]), "succeeded"))
		b.ReportMetric(with, "s-"+place[0])
		b.Logf("%s: %.1f s against %.1f s", place[0], with, without) // A miss hides the metrics.
		assert.LessOrEqual(b, with/without, mostTimes, place[0])
	}
}
