package callbacks_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"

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

func TestACallbackMayDrainFromAnyDepth(t *testing.T) {
	var drain func(context.Context)
	var descend func(int)
	descend = func(depth int) {
		if depth == 0 {
			drain(t.Context())
			return
		}
		descend(depth - 1)
	}
	returned := false
	var queued callbacks.Handler
	queued, drain = callbacks.Handler{Shutdown: func() { descend(200); returned = true }}.Ordered()
	queued.Shutdown()
	drain(t.Context())
	assert.True(t, returned)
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
