package web

import (
	"container/list"
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A room shares out something that costs memory, such as connections or the bytes of bodies.
//
// A caller who is slow to send or to read could keep its share for ever. So when the room is full,
// a newcomer ends the connection that has kept the server waiting longest, once that has had its
// time. While there is room, callers may be as slow as they like.
type room struct {
	capacity int64
	// grace is how long a caller may keep the server waiting before it can be turned out.
	grace time.Duration
	// queue is how many callers may wait to get in. Any more are refused at once.
	queue int64
	// spared is how many of those who have waited longest are never turned out. On a machine so
	// overloaded that every caller overruns its grace, these still get through.
	spared int

	waiting atomic.Int64
	// front is held by the first in the queue, and freed wakes it.
	front, freed chan struct{}

	mu      sync.Mutex
	used    int64
	stalled list.List // of the places that wait for their callers, the longest wait first
	renewed time.Time // when everyone's grace last began again
}

func newRoom(capacity, queue int64, grace time.Duration) *room {
	return &room{capacity: capacity, queue: queue, grace: grace, front: make(chan struct{}, 1), freed: make(chan struct{}, 1)}
}

// A place is one connection's share of a room. The room's lock guards its fields.
type place struct {
	room  *room
	conn  *conn
	size  int64 // This is zero once the place has been given back.
	stall *list.Element
	since time.Time
}

// enter returns a place, or nil if the queue is full, or none comes free within queueTime and
// before ctx ends. A size over the capacity takes the whole room.
func (r *room) enter(ctx context.Context, c *conn, size int64) *place {
	size = min(size, r.capacity)
	if r.waiting.Load() == 0 {
		if p := r.tryEnter(c, size); p != nil || r.queue == 0 {
			return p
		}
	}
	defer r.waiting.Add(-1)
	if r.waiting.Add(1) > r.queue {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, queueTime)
	defer cancel()
	select {
	case r.front <- struct{}{}:
		defer func() { <-r.front }()
	case <-ctx.Done():
		return nil
	}
	for ctx.Err() == nil {
		if p := r.tryEnter(c, size); p != nil {
			return p
		}
		select {
		case <-r.freed:
		case <-time.After(r.grace / 10): // Someone's grace may have run out by then.
		case <-ctx.Done():
		}
	}
	return nil
}

func (r *room) tryEnter(c *conn, size int64) *place {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.clearLocked(size) {
		return nil
	}
	r.used += size
	return &place{room: r, conn: c, size: size}
}

// squeezeIn returns a place even if the room stays full. The next to enter has to make up for it.
func (r *room) squeezeIn(c *conn) *place {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clearLocked(1)
	r.used++
	return &place{room: r, conn: c, size: 1}
}

// clearLocked turns out slow callers until size fits, and reports whether it does.
func (r *room) clearLocked(size int64) bool {
	for r.used+size > r.capacity {
		if r.stalled.Len() <= r.spared || time.Since(r.renewed) < r.grace {
			return false
		}
		next := r.stalled.Front()
		for range r.spared {
			next = next.Next()
		}
		slowest := next.Value.(*place)
		if time.Since(slowest.since) < r.grace {
			return false
		}
		slowest.conn.abort()
		slowest.leaveLocked()
	}
	return true
}

// renew starts everyone's grace again.
func (r *room) renew() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.renewed = time.Now()
}

// setStalled says whether the server is now waiting for the caller, and not the other way round.
func (p *place) setStalled(stalled bool) {
	p.room.mu.Lock()
	defer p.room.mu.Unlock()
	if !stalled {
		p.resumeLocked()
	} else if p.stall == nil && p.size > 0 {
		p.stall, p.since = p.room.stalled.PushBack(p), time.Now()
	}
}

func (p *place) resumeLocked() {
	if p.stall != nil {
		p.room.stalled.Remove(p.stall)
		p.stall = nil
	}
}

// leave gives the place back. It is safe to repeat.
func (p *place) leave() {
	p.room.mu.Lock()
	defer p.room.mu.Unlock()
	p.leaveLocked()
}

func (p *place) leaveLocked() {
	p.resumeLocked()
	p.room.used -= p.size
	p.size = 0
	select {
	case p.room.freed <- struct{}{}:
	default:
	}
}
