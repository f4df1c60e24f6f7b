package nmclient

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/records"
)

// scriptedNodes answers starts and stops alike with one function.
type scriptedNodes struct {
	transport.NM
	answer func(context.Context, []records.Container) ([]error, error)
}

func (n scriptedNodes) Close() error { return nil }

func (n scriptedNodes) Stop(ctx context.Context, batch []records.Container) ([]error, error) {
	return n.answer(ctx, batch)
}

func (n scriptedNodes) Start(ctx context.Context, batch []transport.Start) ([]error, error) {
	var containers []records.Container
	for _, start := range batch {
		containers = append(containers, start.Container)
	}
	return n.answer(ctx, containers)
}

func stop(client *Client, container records.Container) <-chan error {
	result := make(chan error, 1)
	client.Stop(container, func(err error) { result <- err })
	return result
}

func TestADeadNodeHoldsUpNoOtherAndDropsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient(scriptedNodes{answer: func(ctx context.Context, batch []records.Container) ([]error, error) {
			if batch[0].Node == "dead:1" {
				<-ctx.Done()
				return nil, ctx.Err()
			}
			return make([]error, len(batch)), nil
		}}, Options{StopQueue: 3000})
		defer client.Close()
		began, dead := time.Now(), records.Container{Node: "dead:1"}

		waiting := []<-chan error{stop(client, dead)}
		synctest.Wait()
		for range 3000 {
			waiting = append(waiting, stop(client, dead))
		}
		require.ErrorIs(t, <-stop(client, dead), ErrQueueFull)
		require.NoError(t, <-stop(client, records.Container{Node: "live:1"}))
		assert.Zero(t, time.Since(began))

		for _, result := range waiting {
			require.ErrorIs(t, <-result, records.ErrUnavailable)
		}
		assert.Equal(t, 30*time.Second, time.Since(began), "one wait serves the whole queue")
	})
}

func TestStopsThatWaitShareACall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := make(chan struct{})
		var sizes []int
		client := newClient(scriptedNodes{answer: func(_ context.Context, batch []records.Container) ([]error, error) {
			<-gate
			sizes = append(sizes, len(batch))
			return make([]error, len(batch)), nil
		}}, Options{})
		defer client.Close()
		last := stop(client, records.Container{})
		synctest.Wait()
		for range 100 {
			last = stop(client, records.Container{})
		}
		close(gate)
		require.NoError(t, <-last)
		assert.Equal(t, []int{1, 100}, sizes)
	})
}

func TestAStartWhoseReplyWasLostSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		client := newClient(scriptedNodes{answer: func(context.Context, []records.Container) ([]error, error) {
			if calls.Add(1) == 1 {
				return nil, records.ErrUnavailable
			}
			return []error{records.ErrAlreadyStarted}, nil
		}}, Options{})
		defer client.Close()
		result := make(chan error, 1)
		client.Start(records.Container{}, records.Launch{Command: []string{"true"}}, func(err error) { result <- err })
		require.NoError(t, <-result)
		assert.EqualValues(t, 2, calls.Load())
	})
}

func TestOneBadContainerFailsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := make(chan struct{})
		client := newClient(scriptedNodes{answer: func(_ context.Context, batch []records.Container) ([]error, error) {
			<-gate
			if slices.ContainsFunc(batch, func(c records.Container) bool { return c.Priority == 13 }) {
				return nil, records.ErrDenied
			}
			return make([]error, len(batch)), nil
		}}, Options{})
		defer client.Close()
		var results []<-chan error
		for i := range 20 {
			results = append(results, stop(client, records.Container{Priority: i}))
		}
		close(gate)
		for i, result := range results {
			assert.Equal(t, i == 13, errors.Is(<-result, records.ErrDenied), i)
		}
	})
}

func TestCloseAnswersEveryStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient(scriptedNodes{answer: func(context.Context, []records.Container) ([]error, error) {
			return nil, records.ErrUnavailable
		}}, Options{})
		retrying := stop(client, records.Container{})
		synctest.Wait()
		queued := stop(client, records.Container{})
		require.NoError(t, client.Close())
		for _, result := range []<-chan error{retrying, queued, stop(client, records.Container{})} {
			assert.ErrorIs(t, <-result, ErrClosed)
		}
	})
}
