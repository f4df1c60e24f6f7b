//go:build yarn && unix

package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/testing/workloads"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
)

// onYARN returns a command line whose binary the cluster has cached.
func onYARN(b *testing.B) *commandLine {
	c := build(b)
	c.env = slices.Concat(c.env, yarntest.Shared(b).Env(), []string{"BOBBIN_CLUSTER=yarn"})
	c.run("run", "-n", "2", "--", "true")
	return c
}

// BenchmarkUpdateOnYARN is BenchmarkUpdate on real YARN.
func BenchmarkUpdateOnYARN(b *testing.B) {
	c := onYARN(b)
	for b.Loop() {
		measureUpdate(c)
	}
}

const ringSpec = `
services:
  ring:
    instances: 8
    resources: {memory: 128 MiB}
    command: [SELF, ` + workloads.Ring + `]
    gang: {restart: all}
    ports: [peer]
    max_restarts: 1
`

// BenchmarkGangRestartOnYARN compares two times, each until all of 8 members have both their neighbours:
// from `bobbin submit`, and from a member's death. The second must be under half the first, as medians
// of five applications. Both include the eight calls of `bobbin kv get` that see it.
func BenchmarkGangRestartOnYARN(b *testing.B) {
	const runs, size = 5, 8
	c := onYARN(b)
	var starts, restarts []time.Duration
	for b.Loop() {
		for range runs {
			began := time.Now()
			app := c.submit(c.writeSpec(ringSpec))
			await := func(generation int) {
				for index := range size {
					c.run("kv", "get", app, fmt.Sprintf("running/%d/%d", generation, index), "--wait")
				}
			}
			await(0)
			starts = append(starts, time.Since(began))
			killed := c.kill(app, "running/0/3")
			await(1)
			restarts = append(restarts, time.Since(killed))
			c.run("kill", app)
		}
	}
	slices.Sort(starts)
	slices.Sort(restarts)
	start, restart := starts[len(starts)/2], restarts[len(restarts)/2]
	b.ReportMetric(start.Seconds(), "first-start-s")
	b.ReportMetric(restart.Seconds(), "restart-s")
	require.Less(b, restart, start/2)
}
