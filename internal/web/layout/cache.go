package layout

import (
	"context"
	"sync"
	"time"
)

const (
	snapshotLife    = time.Second
	snapshotTimeout = 10 * time.Second
)

// Cache lets all who view a page share one snapshot of the server's state for a second. The pages
// are open to anyone, and without it each viewer would interrupt the master or the scheduler.
type Cache[T any] struct {
	// Read takes a new snapshot.
	Read func(context.Context) (T, error)

	mu    sync.Mutex
	value T
	err   error
	taken time.Time
}

// Get returns the latest snapshot, after taking a new one if that is too old.
func (c *Cache[T]) Get(ctx context.Context) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.taken) >= snapshotLife {
		// Others will share the result, so the read goes on even if this viewer leaves.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), snapshotTimeout)
		defer cancel()
		c.value, c.err = c.Read(ctx)
		c.taken = time.Now()
	}
	return c.value, c.err
}

// Expire makes the next Get take a new snapshot.
func (c *Cache[T]) Expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.taken = time.Time{}
}
