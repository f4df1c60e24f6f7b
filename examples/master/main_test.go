package main

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/records"
)

// outcome runs the master to its end, and returns the cluster's report. If the
// master leaks a container or a request, amtest fails the test.
func outcome(t *testing.T, cluster *amtest.Cluster) records.ApplicationReport {
	master := cluster.Master(am.Options{})
	assert.NoError(t, run(t.Context(), master))
	report, err := cluster.Client().Application(t.Context(), master.Attempt().Application)
	assert.NoError(t, err)
	return report
}

func TestRealWorkersSucceed(t *testing.T) {
	cluster := amtest.Start(t, amtest.Options{Processes: true})
	assert.Equal(t, records.Succeeded, outcome(t, cluster).FinalStatus)
}

func TestAFailedWorkerIsNamed(t *testing.T) {
	cluster := amtest.Start(t, amtest.Options{})
	result := make(chan records.ApplicationReport, 1)
	go func() { result <- outcome(t, cluster) }()

	workers := cluster.AwaitRunning(3)
	require.Equal(t, "echo", workers[0].Launch.Command[0])
	cluster.Exit(workers[0].ID, 0)
	cluster.Exit(workers[1].ID, 3)
	cluster.Exit(workers[2].ID, 0)

	report := <-result
	assert.Equal(t, records.Failed, report.FinalStatus)
	assert.Contains(t, report.Diagnostics, workers[1].ID.String())
}

// The master retries nothing, so chaos may fail it. It must still end, and leak nothing.
func TestChaosLeavesNothingBehind(t *testing.T) {
	succeed := func(context.Context, amtest.Container) records.ExitStatus { return 0 }
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := amtest.Start(t, amtest.Options{Run: succeed})
				cluster.StartChaos(amtest.Chaos{Seed: seed, Rate: 0.7, NoShutdown: true})
				assert.Equal(t, records.ApplicationFinished, outcome(t, cluster).State)
			})
		})
	}
}
