package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/records"
)

// testPool is a pool on a test cluster. A negative length makes its queue unreadable.
type testPool struct {
	*amtest.Cluster
	t      *testing.T
	id     records.ApplicationID
	length atomic.Int64
}

func startPool(t *testing.T, length int64) *testPool {
	p := &testPool{Cluster: amtest.Start(t, amtest.Options{}), t: t}
	p.length.Store(length)
	s := settings{command: []string{"work"}, perWorker: 10, maxWorkers: 8, maxFailures: 3, interval: time.Second, grace: 10 * time.Second}
	s.queueLength = func(context.Context) (int, error) {
		if length := p.length.Load(); length >= 0 {
			return int(length), nil
		}
		return 0, errors.New("the queue is away")
	}
	p.id = p.Submit(am.Application{KeepContainers: true, MaxAttempts: 100}, func(ctx context.Context) error { return run(ctx, s) })
	return p
}

func (p *testPool) result() records.ApplicationReport {
	ctx, cancel := context.WithTimeout(p.t.Context(), time.Hour)
	defer cancel()
	report, err := p.Client().Wait(ctx, p.id)
	require.NoError(p.t, err)
	return report
}

// shutDown also has amtest check that the master leaves nothing behind.
func (p *testPool) shutDown() {
	require.NoError(p.t, am.RequestShutdown(p.t.Context(), p.Client(), p.id, records.FinishRequest{Status: records.Succeeded}))
	report := p.result()
	assert.Equal(p.t, records.Succeeded, report.FinalStatus, report.Diagnostics)
}

func TestThePoolFollowsTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPool(t, 21)
		first := p.AwaitRunning(3)
		p.length.Store(1000)
		p.AwaitRunning(8)
		p.length.Store(1)
		assert.Equal(t, first[:1], p.AwaitRunning(1), "the newest go first")

		p.HoldGrants()
		p.length.Store(40)
		p.AwaitPending(3)
		p.length.Store(20)
		p.AwaitPending(1)
		p.shutDown()
	})
}

func TestTheNextAttemptKeepsTheWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPool(t, 30)
		before := p.AwaitRunning(3)
		p.length.Store(-1)
		p.CrashMaster(p.id)
		<-time.After(time.Minute)
		assert.Equal(t, before, p.Running())
		p.shutDown()
	})
}

func TestFailuresAddUpAcrossAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPool(t, 1)
		for range 2 {
			p.Exit(p.AwaitRunning(1)[0].ID, 9)
			p.CrashMaster(p.id)
		}
		p.Exit(p.AwaitRunning(1)[0].ID, 9)
		report := p.result()
		assert.Equal(t, records.Failed, report.FinalStatus)
		assert.Contains(t, report.Diagnostics, "exit 9")
	})
}

func TestAWorkerUnderNoticeIsReplacedBeforeItIsPreempted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startPool(t, 1)
		doomed := p.AwaitRunning(1)[0].ID
		p.WarnOfPreemption(doomed)
		<-time.After(15 * time.Second) // This is how long YARN waits.
		assert.NotEqual(t, doomed, p.AwaitRunning(1)[0].ID)
		p.shutDown()
	})
}

func TestThePoolSurvivesChaos(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := startPool(t, 0)
				stop := p.StartChaos(amtest.Chaos{Seed: seed, NoShutdown: true, Interval: time.Second})
				for _, length := range []int64{80, 10, 50, 0, 40} {
					p.length.Store(length)
					<-time.After(3 * time.Second)
				}
				stop()
				<-time.After(5 * time.Minute)
				// Chaos fails launches too, and three of those rightly end the application.
				if report, _ := p.Client().Application(t.Context(), p.id); report.State.Ended() {
					assert.Contains(t, report.Diagnostics, "too many workers failed")
					return
				}
				assert.Len(t, p.Running(), 4)
				p.shutDown()
			})
		})
	}
}
