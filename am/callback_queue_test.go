package am

import (
	"bytes"
	"context"
	"io"
	"reflect"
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

func ordered(c Callbacks) (queued notifier, drain func(context.Context)) {
	queue := newCallbackQueue(c.Error, nil)
	return c.queuedOn(queue), queue.drain
}

func TestEveryCallbackIsQueued(t *testing.T) {
	queued, _ := ordered(Callbacks{})
	for field := range reflect.TypeFor[Callbacks]().Fields() {
		value := reflect.ValueOf(queued).FieldByName(field.Name)
		assert.True(t, value.IsValid() && !value.IsNil(), field.Name)
	}
}

func TestABlockedCallbackBlocksNoSenderAndKeepsTheOrder(t *testing.T) {
	gate := make(chan struct{})
	var got, want []int
	queued, drain := ordered(Callbacks{
		Allocated: func(c *Container) { <-gate; got = append(got, c.Priority) },
		Started:   func(c *Container) { got = append(got, -c.Priority) },
	})
	for i := range 1000 {
		queued.Allocated(&Container{Container: records.Container{Priority: i}})
		queued.Stopped(&Container{})
		queued.Started(&Container{Container: records.Container{Priority: i}})
		want = append(want, i, -i)
	}
	close(gate)
	drain(t.Context())
	assert.Equal(t, want, got)
}

func TestAPanicIsReportedAndLosesNothing(t *testing.T) {
	var reported []error
	var completed int
	queued, drain := ordered(Callbacks{
		Allocated: func(*Container) { panic("boom") },
		Stopped:   func(*Container) { runtime.Goexit() },
		Completed: func(callbacks.Exit) { completed++ },
		Error:     func(err error) { reported = append(reported, err) },
	})
	queued.Allocated(&Container{})
	queued.Stopped(&Container{})
	queued.Completed(&callbacks.Exit{})
	drain(t.Context())

	assert.Equal(t, 1, completed)
	require.Len(t, reported, 1)
	var panicked *callbacks.PanicError
	require.ErrorAs(t, reported[0], &panicked)
	assert.Equal(t, "Allocated", panicked.Callback)
	assert.Equal(t, "boom", panicked.Value)
	assert.Contains(t, string(panicked.Stack), "callback_queue_test.go")
}

func TestACallbackMayDrainItsOwnQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var queued notifier
		var drain func(context.Context)
		returned := make(chan struct{})
		queued, drain = ordered(Callbacks{Shutdown: func() { drain(t.Context()); close(returned) }})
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
		queue := newCallbackQueue(nil, hclog.New(&hclog.LoggerOptions{Output: &log}))
		queued := Callbacks{Shutdown: func() { <-gate }}.queuedOn(queue)
		queued.Shutdown()
		queued.Shutdown()
		<-time.After(time.Minute) // Time that held nobody up does not count.
		for stuck := 1; stuck <= 2; stuck++ {
			began := time.Now()
			var drains sync.WaitGroup
			for _, delay := range []time.Duration{0, 0, 700 * time.Millisecond} {
				drains.Go(func() { <-time.After(delay); queue.drain(t.Context()) })
			}
			drains.Wait()
			queue.drain(t.Context())
			assert.Equal(t, time.Second, time.Since(began))
			assert.Equal(t, stuck, strings.Count(log.String(), "callback=Shutdown"))
			gate <- struct{}{}
			synctest.Wait()
		}
	})
}

func TestTheFirstPanicIsKeptEvenIfItIsErrors(t *testing.T) {
	queue := newCallbackQueue(func(err error) { panic(err) }, nil)
	queued := Callbacks{}.queuedOn(queue)
	require.Nil(t, queue.firstPanic())
	queued.Error(io.EOF)
	queued.Error(io.ErrClosedPipe)
	queue.drain(t.Context())
	assert.Equal(t, "Error", queue.firstPanic().Callback)
	assert.Equal(t, io.EOF, queue.firstPanic().Value)
}
