//go:build unix

package bench

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkHello times `bobbin run examples/hello.yaml` from exec to exit, private cluster included.
func BenchmarkHello(b *testing.B) {
	const runs, target = 21, 300 * time.Millisecond
	c := build(b)
	var times []time.Duration
	for b.Loop() {
		for range runs {
			var stdout, stderr bytes.Buffer
			run := c.command("run", "../../../examples/hello.yaml")
			run.Stdout, run.Stderr = &stdout, &stderr
			began := time.Now()
			err := run.Run()
			times = append(times, time.Since(began))
			require.NoError(b, err, stderr.String())
			require.Equal(b, 3, strings.Count(stdout.String(), "hello from greet"), stdout.String())
		}
	}
	reportTimes(b, times, target)
}
