package nmclient

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

var whileUnavailable = retry.Policy{First: 50 * time.Millisecond, Longest: 2 * time.Second, While: retry.Is(records.ErrUnavailable)}

type queueLimits struct {
	batch    int
	waiting  int // per node; zero for no limit
	retryFor time.Duration
}

type job[T any] struct {
	item T
	done func(error)
}

// queues sends items to nodes in batches. Each node that has an entry in waiting has one goroutine,
// which removes the entry and ends when the node's queue is empty.
type queues[T any] struct {
	send   func(context.Context, []T) ([]error, error)
	limits queueLimits

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu      sync.Mutex
	waiting map[records.NodeID][]job[T]
}

func newQueues[T any](send func(context.Context, []T) ([]error, error), limits queueLimits) *queues[T] {
	ctx, cancel := context.WithCancel(context.Background())
	return &queues[T]{send: send, limits: limits, ctx: ctx, cancel: cancel, waiting: map[records.NodeID][]job[T]{}}
}

func (q *queues[T]) add(node records.NodeID, item T, done func(error)) {
	if err := q.admit(node, job[T]{item, done}); err != nil {
		done(err)
	}
}

func (q *queues[T]) admit(node records.NodeID, next job[T]) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	jobs, served := q.waiting[node]
	switch {
	case q.ctx.Err() != nil:
		return ErrClosed
	case q.limits.waiting > 0 && len(jobs) >= q.limits.waiting:
		return fmt.Errorf("node %s: %w at %d", node, ErrQueueFull, len(jobs))
	case !served:
		q.workers.Go(func() { q.serve(node) })
	}
	q.waiting[node] = append(jobs, next)
	return nil
}

// take removes up to limit jobs from a node's queue. If it finds none, it removes the node's entry,
// and the calling goroutine must end.
func (q *queues[T]) take(node records.NodeID, limit int) []job[T] {
	q.mu.Lock()
	defer q.mu.Unlock()
	jobs := q.waiting[node]
	if len(jobs) == 0 {
		delete(q.waiting, node)
		return nil
	}
	count := min(limit, len(jobs))
	q.waiting[node] = jobs[count:]
	return jobs[:count]
}

func (q *queues[T]) takeAll(node records.NodeID) []job[T] {
	q.mu.Lock()
	defer q.mu.Unlock()
	jobs := q.waiting[node]
	q.waiting[node] = nil
	return jobs
}

func (q *queues[T]) serve(node records.NodeID) {
	for batch := q.take(node, q.limits.batch); len(batch) > 0; batch = q.take(node, q.limits.batch) {
		q.deliver(node, batch)
	}
}

func (q *queues[T]) deliver(node records.NodeID, batch []job[T]) {
	items := make([]T, len(batch))
	for i, next := range batch {
		items[i] = next.item
	}
	errs, err := q.sendWithRetries(items)
	switch {
	case err == nil:
		for i, next := range batch {
			next.done(onNode(node, errs[i]))
		}
	case errors.Is(err, records.ErrUnavailable) || errors.Is(err, ErrClosed):
		// The jobs still in the queue fail too. Each batch of them would wait just as long for the
		// same answer.
		for _, next := range append(batch[:len(batch):len(batch)], q.takeAll(node)...) {
			next.done(onNode(node, err))
		}
	case len(batch) > 1:
		// One bad token, or too large a body, fails a whole call. Sending each half alone finds the
		// job at fault.
		q.deliver(node, batch[:len(batch)/2])
		q.deliver(node, batch[len(batch)/2:])
	default:
		batch[0].done(onNode(node, err))
	}
}

func onNode(node records.NodeID, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("node %s: %w", node, err)
}

func (q *queues[T]) sendWithRetries(items []T) ([]error, error) {
	ctx, cancel := context.WithTimeout(q.ctx, q.limits.retryFor)
	defer cancel()
	var errs []error
	var last error
	err := whileUnavailable.Do(ctx, func() error {
		errs, last = q.send(ctx, items)
		return last
	})
	switch {
	case err == nil || ctx.Err() == nil:
		return errs, err
	case q.ctx.Err() != nil:
		return nil, ErrClosed
	}
	return nil, fmt.Errorf("%w for %s: %s", records.ErrUnavailable, q.limits.retryFor, last.Error())
}

func (q *queues[T]) close() {
	// Cancelling under the lock ensures that no worker starts after the wait has begun.
	q.mu.Lock()
	q.cancel()
	q.mu.Unlock()
	q.workers.Wait()
}
