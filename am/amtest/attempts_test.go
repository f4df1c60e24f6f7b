package amtest_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/records"
)

func TestAMasterThatReturnsWithNoResultUsesAnAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, runs := amtest.Start(t, amtest.Options{}), 0
		id := cluster.Submit(am.Application{MaxAttempts: 3}, func(ctx context.Context) error {
			runs++
			_, err := am.Connect(ctx, am.Options{}) // It is never closed, as after os.Exit.
			return errors.Join(err, errors.New("no good"))
		})
		report, err := cluster.Client().Wait(t.Context(), id)
		require.NoError(t, err)
		assert.Equal(t, records.Failed, report.FinalStatus)
		assert.Contains(t, report.Diagnostics, "no good")
		assert.Equal(t, 3, runs)
	})
}

func TestACrashNeverCutsConnectShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const crashes = 50
		cluster, results := amtest.Start(t, amtest.Options{}), make(chan error, crashes+1)
		id := cluster.Submit(am.Application{MaxAttempts: crashes + 1}, func(ctx context.Context) error {
			_, err := am.Connect(ctx, am.Options{})
			results <- err
			<-ctx.Done()
			return nil
		})
		for range crashes {
			cluster.CrashMaster(id)
			require.NoError(t, <-results)
		}
	})
}

func TestARealProcessOutlivesACrash(t *testing.T) {
	cluster, gate := amtest.Start(t, amtest.Options{Processes: true}), filepath.Join(t.TempDir(), "gate")
	script := am.File{Name: "wait.sh", Content: []byte(`until [ -e "$1" ]; do sleep 0.05; done`)}
	id := cluster.Submit(am.Application{KeepContainers: true, Files: []am.File{script}}, func(ctx context.Context) error {
		master, err := am.Connect(ctx, am.Options{})
		if err != nil {
			return err
		}
		if master.Attempt().Number == 1 {
			file, _ := master.File(script.Name) // Without it the worker fails, and so does the test.
			if container, err := master.Request(records.Request{Resource: records.Resource{MemoryMiB: 128}}).Wait(ctx); err == nil {
				container.Launch(records.Launch{Command: []string{"sh", file.Name, gate}, Files: []records.LaunchFile{file}})
			}
			<-ctx.Done()
			return nil
		}
		exit, err := master.Adopted()[0].Exit().Wait(ctx)
		if err = errors.Join(err, exit.Err()); err != nil {
			return err
		}
		return master.Finish(ctx, records.Succeeded, "")
	})
	cluster.AwaitRunning(1)
	cluster.CrashMaster(id)
	require.NoError(t, os.WriteFile(gate, nil, 0o600))
	report, err := cluster.Client().Wait(t.Context(), id)
	require.NoError(t, err)
	assert.Equal(t, records.Succeeded, report.FinalStatus, report.Diagnostics)
}
