package am

import (
	"context"
	"sync"
)

// Future is the result of a call that completes later. It settles, which is to say gets its value
// or error, exactly once. Any number of goroutines may wait on it.
type Future[T any] struct {
	mu sync.Mutex
	// done is made only when someone waits, because a channel takes more memory than all the rest
	// of a pending request.
	done chan struct{}
	// value is nil until there is one, so that a running container keeps no room for its exit.
	value *T
	err   error
}

// alreadyDone is a closed channel that all settled futures share as their done field.
var alreadyDone = func() chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}()

// Done returns a channel that is closed when the future settles.
func (f *Future[T]) Done() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.done == nil {
		f.done = make(chan struct{})
	}
	return f.done
}

// Wait returns the result, or the context's error if that comes first. Giving up the wait does not
// cancel the request or the launch. A settled future returns its result even if the context has
// ended.
func (f *Future[T]) Wait(ctx context.Context) (value T, err error) {
	select {
	case <-f.Done():
	case <-ctx.Done():
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.done != alreadyDone {
		return value, ctx.Err()
	}
	if f.value != nil {
		value = *f.value
	}
	return value, f.err
}

// settle reports whether this call was the one that settled the future.
func (f *Future[T]) settle(value T, err error) bool { return f.settleShared(&value, err) }

// settleShared is settle for a value that others may read too, and that nobody changes any more.
func (f *Future[T]) settleShared(value *T, err error) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.done == alreadyDone {
		return false
	}
	if f.done != nil {
		close(f.done)
	}
	f.done, f.value, f.err = alreadyDone, value, err
	return true
}

func (f *Future[T]) fail(err error) bool { return f.settleShared(nil, err) }

func settled[T any](value T, err error) *Future[T] {
	return &Future[T]{done: alreadyDone, value: &value, err: err}
}
