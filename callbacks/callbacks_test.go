package callbacks_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/records"
)

func TestABlockedCallbackBlocksNoSenderAndKeepsTheOrder(t *testing.T) {
	gate := make(chan struct{})
	var got, want []int
	queued, drain := callbacks.Handler{
		Allocated: func(c records.Container) { <-gate; got = append(got, c.Priority) },
		Started:   func(c records.Container) { got = append(got, -c.Priority) },
	}.Ordered()
	for i := range 1000 {
		queued.Allocated(records.Container{Priority: i})
		queued.Stopped(records.Container{})
		queued.Started(records.Container{Priority: i})
		want = append(want, i, -i)
	}
	close(gate)
	drain(t.Context())
	assert.Equal(t, want, got)
}

func TestAPanicIsReportedAndLosesNothing(t *testing.T) {
	var reported []error
	var completed int
	queued, drain := callbacks.Handler{
		Allocated: func(records.Container) { panic("boom") },
		Stopped:   func(records.Container) { runtime.Goexit() },
		Completed: func(callbacks.Exit) { completed++ },
		Error:     func(err error) { reported = append(reported, err) },
	}.Ordered()
	queued.Allocated(records.Container{})
	queued.Stopped(records.Container{})
	queued.Completed(callbacks.Exit{})
	drain(t.Context())

	assert.Equal(t, 1, completed)
	require.Len(t, reported, 1)
	var panicked *callbacks.PanicError
	require.ErrorAs(t, reported[0], &panicked)
	assert.Equal(t, "Allocated", panicked.Callback)
	assert.Equal(t, "boom", panicked.Value)
	assert.Contains(t, string(panicked.Stack), "callbacks_test.go")
}

func TestACallbackMayDrainItsOwnQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var queued callbacks.Handler
		var drain func(context.Context)
		returned := make(chan struct{})
		queued, drain = callbacks.Handler{Shutdown: func() { drain(t.Context()); close(returned) }}.Ordered()
		began := time.Now()
		queued.Shutdown()
		<-returned
		assert.Equal(t, time.Second, time.Since(began))
	})
}

func TestEachStuckCallbackHoldsUpDrainsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		gate := make(chan struct{})
		queue := callbacks.NewQueue(callbacks.Handler{Shutdown: func() { <-gate }}, hclog.New(&hclog.LoggerOptions{Output: &log}))
		queue.Handler().Shutdown()
		queue.Handler().Shutdown()
		<-time.After(time.Minute) // Time that held nobody up does not count.
		for stuck := 1; stuck <= 2; stuck++ {
			began := time.Now()
			var drains sync.WaitGroup
			for _, delay := range []time.Duration{0, 0, 700 * time.Millisecond} {
				drains.Go(func() { <-time.After(delay); queue.Drain(t.Context()) })
			}
			drains.Wait()
			queue.Drain(t.Context())
			assert.Equal(t, time.Second, time.Since(began))
			assert.Equal(t, stuck, strings.Count(log.String(), "callback=Shutdown"))
			gate <- struct{}{}
			synctest.Wait()
		}
	})
}

func TestTheFirstPanicIsKeptEvenIfItIsErrors(t *testing.T) {
	queue := callbacks.NewQueue(callbacks.Handler{Error: func(err error) { panic(err) }}, nil)
	require.Nil(t, queue.Panicked())
	queue.Handler().Error(io.EOF)
	queue.Handler().Error(io.ErrClosedPipe)
	queue.Drain(t.Context())
	assert.Equal(t, "Error", queue.Panicked().Callback)
	assert.Equal(t, io.EOF, queue.Panicked().Value)
}

func TestClassify(t *testing.T) {
	const none, application, cluster = callbacks.NoFault, callbacks.ApplicationFault, callbacks.ClusterFault
	for status, unaskedAndAsked := range map[records.ExitStatus][2]callbacks.Fault{
		0:                               {none, none},
		3:                               {application, none},
		143:                             {application, none},
		records.ExitAborted:             {cluster, none},
		records.ExitDisksFailed:         {cluster, none},
		records.ExitPreempted:           {cluster, none},
		records.ExitKilledByRM:          {cluster, none},
		records.ExitKilledByNode:        {cluster, none},
		records.ExitVirtualMemory:       {application, application},
		records.ExitPhysicalMemory:      {application, application},
		records.ExitExcessLogs:          {application, application},
		records.ExitUnknown:             {application, application},
		records.ExitStopped:             {none, none},
		records.ExitApplicationFinished: {none, none},
	} {
		assert.Equal(t, unaskedAndAsked, [2]callbacks.Fault{callbacks.Classify(status, false), callbacks.Classify(status, true)}, status.String())
	}
}

func Example() {
	handler := callbacks.Handler{ // goes in am.Options
		Completed: func(exit callbacks.Exit) {
			if exit.Fault == callbacks.ClusterFault {
				fmt.Println("ask again:", exit.Status)
			}
		},
	}
	status := records.ExitPreempted
	handler.Completed(callbacks.Exit{Status: status, Fault: callbacks.Classify(status, false)})
	// Output: ask again: exit -102 (preempted)
}
