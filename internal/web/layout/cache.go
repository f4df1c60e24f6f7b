package page

import (
	"context"
	"sync"
	"time"
)

const (
	snapshotLife    = time.Second
	snapshotTimeout = 10 * time.Second
)

// recent shares one reading among all viewers for a moment. The pages are open to anyone, so
// their number must not decide how often the master or the scheduler is interrupted.
type recent[T any] struct {
	read func(context.Context) (T, error)

	mu    sync.Mutex
	value T
	err   error
	taken time.Time
}

func (r *recent[T]) get(ctx context.Context) (T, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.taken) >= snapshotLife {
		// Others will share the result, so this viewer's leaving must not spoil it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), snapshotTimeout)
		defer cancel()
		r.value, r.err = r.read(ctx)
		r.taken = time.Now()
	}
	return r.value, r.err
}
