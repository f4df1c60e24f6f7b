package am_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/records"
)

// launchTask gives some containers a resize or a graceful stop as well, so that a crash can leave
// those to the next attempt. The tasks ignore TERM, and end within the period.
func launchTask(c *am.Container) {
	c.Launch(records.Launch{Name: c.Tag, Command: []string{"work", c.Tag}})
	switch c.ID.Sequence() % 4 {
	case 0:
		c.Resize(ofMemory(2048))
	case 1:
		c.StopWithin(time.Minute)
	}
}

// runEachOnce is a master that runs tasks until each has succeeded, keeping count in the store.
func runEachOnce(ctx context.Context, tasks int) error {
	var mu sync.Mutex
	var master *am.Master
	done := make(chan struct{}, 1)
	request := func(tag string) {
		like := []records.Request{guaranteed, guaranteed, opportunistic, apart}[tag[len(tag)-1]%4]
		like.Tag = tag
		master.Request(like)
	}
	mu.Lock()
	master, err := am.Connect(ctx, am.Options{Callbacks: am.Callbacks{
		Allocated: launchTask,
		Completed: func(exit callbacks.Exit) {
			mu.Lock()
			defer mu.Unlock()
			if exit.Status != records.ExitSuccess {
				request(exit.Container.Tag)
			} else if master.Store().Put(ctx, exit.Container.Tag, nil) == nil && len(done) == 0 {
				done <- struct{}{}
			}
		},
	}})
	if err != nil {
		return err
	}
	defer master.Close()
	adopted := map[string]bool{}
	for _, c := range master.Adopted() {
		adopted[c.Tag] = true
	}
	for task := range tasks {
		tag := fmt.Sprint(task)
		if _, finished := master.Store().Get(tag); !finished && !adopted[tag] {
			request(tag)
		}
	}
	mu.Unlock()
	for len(master.Store().Keys("")) < tasks {
		select {
		case <-done:
		case <-master.Done():
			return master.Err()
		}
	}
	return master.Finish(ctx, records.Succeeded, "")
}

// TestChaosWithAttempts crashes masters that keep their containers and use the store.
func TestChaosWithAttempts(t *testing.T) {
	t.Parallel()
	const tasks = 12
	forChaosSeeds(t, 16, func(t chaosRun) (crashes int) {
		var mu sync.Mutex
		runs := map[string]int{}
		cluster := amtest.Start(t, amtest.Options{Run: func(ctx context.Context, c amtest.Container) records.ExitStatus {
			select {
			case <-time.After(time.Duration(c.ID.Sequence()%7) * 300 * time.Millisecond):
			case <-ctx.Done():
				return 1
			}
			mu.Lock()
			defer mu.Unlock()
			runs[c.Launch.Command[1]]++
			return 0
		}})
		cluster.StartChaos(amtest.Chaos{Seed: t.seed, NoShutdown: true})
		id := t.submit(cluster, keeping, func(ctx context.Context) error { return runEachOnce(ctx, tasks) })
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		report, err := cluster.Client().Wait(ctx, id)
		require.NoError(t, err)
		assert.Equal(t, records.Succeeded, report.FinalStatus, report.Diagnostics)
		mu.Lock()
		defer mu.Unlock()
		assert.Len(t, runs, tasks)
		return int(report.Attempt.Number) - 1
	})
}
