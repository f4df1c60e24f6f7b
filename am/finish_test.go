package am_test

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/records"
)

// forEachEnding runs a test on virtual time for each way to end a master.
func forEachEnding(t *testing.T, test func(t *testing.T, cluster *amtest.Cluster, end func(*am.Master) error)) {
	for name, end := range map[string]func(*am.Master) error{
		"Close":     (*am.Master).Close,
		"Succeeded": func(m *am.Master) error { return m.Finish(context.Background(), records.Succeeded, "") },
		"Failed":    func(m *am.Master) error { return m.Finish(context.Background(), records.Failed, "") },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, cluster *amtest.Cluster) { test(t, cluster, end) })
		})
	}
}

// queueRejections queues a Rejected callback for each of count requests, whose priorities count from 1.
func queueRejections(master *am.Master, count int) {
	for i := range count {
		master.Request(records.Request{Priority: records.Priority(1 + i)})
	}
}

func finalReport(t *testing.T, cluster *amtest.Cluster, master *am.Master) records.ApplicationReport {
	t.Helper()
	report, err := cluster.Client().Wait(t.Context(), master.Attempt().Application)
	require.NoError(t, err)
	return report
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func TestACallbackMayEndTheMasterOrWaitForAGoroutineThatDoes(t *testing.T) {
	for name, call := range map[string]func(func() error) error{
		"itself": func(end func() error) error { return end() },
		"through a goroutine": func(end func() error) error {
			result := make(chan error)
			go func() { result <- end() }()
			return <-result
		},
	} {
		t.Run(name, func(t *testing.T) {
			forEachEnding(t, func(t *testing.T, cluster *amtest.Cluster, end func(*am.Master) error) {
				var master *am.Master
				master = cluster.Master(am.Options{Callbacks: am.Callbacks{Rejected: func(records.Request, error) {
					assert.NoError(t, call(func() error { return end(master) }))
				}}})
				began := time.Now()
				queueRejections(master, 1)
				<-master.CallbacksDone()
				assert.Equal(t, time.Second, time.Since(began))
			})
		})
	}
}

func TestACallbackThatSendsToTheCloserHoldsItUpOnceAndLosesNothing(t *testing.T) {
	forEachEnding(t, func(t *testing.T, cluster *amtest.Cluster, end func(*am.Master) error) {
		var log bytes.Buffer
		events := make(chan records.Priority)
		master := cluster.Master(am.Options{
			Logger:    hclog.New(&hclog.LoggerOptions{Output: &log}),
			Callbacks: am.Callbacks{Rejected: func(request records.Request, _ error) { events <- request.Priority }},
		})
		queueRejections(master, 3)
		began := time.Now()
		require.NoError(t, end(master))
		require.NoError(t, end(master))
		require.NoError(t, master.Close())
		assert.Equal(t, time.Second, time.Since(began))
		assert.Equal(t, 1, strings.Count(log.String(), "callback=Rejected"))

		for want := range records.Priority(3) {
			synctest.Wait()
			assert.False(t, isClosed(master.CallbacksDone()))
			assert.Equal(t, 1+want, <-events)
		}
		<-master.CallbacksDone()
	})
}

func TestEndingWaitsAsLongAsCallbacksKeepReturning(t *testing.T) {
	forEachEnding(t, func(t *testing.T, cluster *amtest.Cluster, end func(*am.Master) error) {
		const count = 1000 // Together they take longer than a master may be silent.
		returned := 0
		master := cluster.Master(am.Options{Callbacks: am.Callbacks{Rejected: func(records.Request, error) {
			<-time.After(900 * time.Millisecond)
			returned++
		}}})
		queueRejections(master, count)
		require.NoError(t, end(master))
		assert.Equal(t, count, returned)
		assert.True(t, isClosed(master.CallbacksDone()))
	})
}

func TestEndingReleasesACallbackThatWaitsOnAFuture(t *testing.T) {
	forEachEnding(t, func(t *testing.T, cluster *amtest.Cluster, end func(*am.Master) error) {
		var master *am.Master
		master = cluster.Master(am.Options{Callbacks: am.Callbacks{Started: func(started *am.Container) {
			container, _ := master.Container(started.ID)
			<-container.Exit().Done()
		}}})
		launched(t, master, small)
		synctest.Wait()
		began := time.Now()
		require.NoError(t, end(master))
		assert.Zero(t, time.Since(began))
		assert.True(t, isClosed(master.CallbacksDone()))
	})
}

func TestCallbacksDoneFollowsTheShutdownCallbackWithNoClose(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *amtest.Cluster) {
		master := cluster.Master(am.Options{Callbacks: am.Callbacks{Shutdown: func() { <-time.After(time.Minute) }}})
		cluster.AskShutdown()
		<-master.Done()
		began := time.Now()
		<-master.CallbacksDone()
		assert.Equal(t, time.Minute, time.Since(began))
	})
}

func TestAPanicInTheLastCallbackTurnsSuccessIntoFailure(t *testing.T) {
	for name, onError := range map[string]func(error){
		"no Error callback": nil,
		"Error returns":     func(error) {},
		"Error panics":      func(error) { panic("again") },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, cluster *amtest.Cluster) {
				master := cluster.Master(am.Options{Callbacks: am.Callbacks{Error: onError, Completed: func(callbacks.Exit) {
					<-time.After(500 * time.Millisecond)
					panic("boom")
				}}})
				await(t, launched(t, master, small).Release())
				for range 2 {
					var panicked *callbacks.PanicError
					require.ErrorAs(t, master.Finish(t.Context(), records.Succeeded, "3 files written"), &panicked)
					assert.Equal(t, "boom", panicked.Value)
				}
				report := finalReport(t, cluster, master)
				assert.Equal(t, records.Failed, report.FinalStatus)
				assert.Equal(t, "the Completed callback panicked: boom\n3 files written", report.Diagnostics)
			})
		})
	}
}

func TestTheErrorCallbackCannotRecordASuccessAfterAPanic(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *amtest.Cluster) {
		var master *am.Master
		master = cluster.Master(am.Options{Callbacks: am.Callbacks{
			Rejected: func(records.Request, error) { panic("boom") },
			Error:    func(err error) { assert.ErrorIs(t, master.Finish(t.Context(), records.Succeeded, ""), err) },
		}})
		queueRejections(master, 1)
		<-master.CallbacksDone()
		assert.Equal(t, records.Failed, finalReport(t, cluster, master).FinalStatus)
	})
}

func TestAPanicLeavesOtherResultsAsTheyAre(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *amtest.Cluster) {
		master := cluster.Master(am.Options{Callbacks: am.Callbacks{Rejected: func(records.Request, error) { panic("boom") }, Error: func(error) {}}})
		queueRejections(master, 1)
		synctest.Wait()
		require.NoError(t, master.Finish(t.Context(), records.Killed, "interrupted"))
		assert.Equal(t, records.Killed, finalReport(t, cluster, master).FinalStatus)
	})
}

func TestASuccessIsRecordedThoughCallbacksUseUpTheContext(t *testing.T) {
	inBubble(t, func(t *testing.T, cluster *amtest.Cluster) {
		master := cluster.Master(am.Options{Callbacks: am.Callbacks{Rejected: func(records.Request, error) { <-time.After(900 * time.Millisecond) }}})
		am.TreatAsManaged(master)
		queueRejections(master, 10)
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		began := time.Now()
		require.NoError(t, master.Finish(ctx, records.Succeeded, ""))
		assert.Equal(t, 2*time.Second, time.Since(began))
		assert.Equal(t, records.Succeeded, finalReport(t, cluster, master).FinalStatus)
	})
}
