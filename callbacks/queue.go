package callbacks

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/records"
)

// stuckAfter is how long one callback may hold up a Drain.
const stuckAfter = time.Second

// PanicError is a panic in a callback. Later callbacks still run.
type PanicError struct {
	// Callback is the name of the Handler's field.
	Callback string
	Value    any
	Stack    []byte
}

func (e *PanicError) Error() string {
	return fmt.Sprintf("the %s callback panicked: %v\n%s", e.Callback, e.Value, e.Stack)
}

// Ordered returns a handler whose funcs are all set and never block: they queue the call for h.
// Drain waits for the queued calls, as Queue.Drain describes, and warns on hclog's default logger
// if it gives up on one.
func (h Handler) Ordered() (queued Handler, drain func(context.Context)) {
	q := NewQueue(h, hclog.Default())
	return q.Handler(), q.Drain
}

// Queue runs a Handler's callbacks one at a time and in order, on a goroutine
// that exists only while there are calls to make. Package am keeps one for each
// master, so most programs have no use for it. It is safe for concurrent use.
type Queue struct {
	target Handler
	log    hclog.Logger

	mu      sync.Mutex
	waiting []call
	running bool
	// current names the callback that is running, and stuck means that a Drain has given up on it.
	current string
	stuck   bool
	// changed is made by a Drain that waits, and closed when one of the three fields above is set.
	changed  chan struct{}
	panicked *PanicError
}

type call struct {
	name string
	run  func()
}

// NewQueue returns an empty queue for h. The log is warned when Drain gives up on a callback.
func NewQueue(h Handler, log hclog.Logger) *Queue {
	if h.Error == nil {
		h.Error = logError
	}
	return &Queue{target: h, log: cmp.Or(log, hclog.NewNullLogger())}
}

func logError(err error) { hclog.Default().Error("application master", "error", err) }

// Handler returns a handler whose funcs are all set and never block: each adds its call to the queue.
func (q *Queue) Handler() Handler {
	h := q.target
	return Handler{
		Allocated:    queued(q, "Allocated", h.Allocated),
		Adopted:      queued(q, "Adopted", h.Adopted),
		Started:      queued(q, "Started", h.Started),
		Stopped:      queued(q, "Stopped", h.Stopped),
		Completed:    queued(q, "Completed", h.Completed),
		NodesUpdated: queued(q, "NodesUpdated", h.NodesUpdated),
		Preemption:   queued(q, "Preemption", h.Preemption),
		Error:        queued(q, "Error", h.Error),
		Rejected: func(request records.Request, err error) {
			if h.Rejected != nil {
				q.push(call{"Rejected", func() { h.Rejected(request, err) }})
			}
		},
		Shutdown: func() {
			if h.Shutdown != nil {
				q.push(call{"Shutdown", h.Shutdown})
			}
		},
	}
}

func queued[T any](q *Queue, name string, callback func(T)) func(T) {
	if callback == nil {
		return func(T) {}
	}
	return func(value T) { q.push(call{name, func() { callback(value) }}) }
}

// Then has f run, as one more callback, once those queued so far have returned.
func (q *Queue) Then(f func()) { q.push(call{"Then", f}) }

// Panicked returns the first panic in any callback, or nil if there has been none.
func (q *Queue) Panicked() *PanicError {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.panicked
}

// Drain waits until every queued callback has returned, the context ends, or
// one callback has kept it waiting for a second.
//
// That callback may be waiting for Drain's caller, or be the caller itself, and
// there is no way to tell that from a slow one. No later Drain waits for it
// either. It goes on running, and the calls behind it follow in order.
func (q *Queue) Drain(ctx context.Context) {
	for changed := q.nextChange(); changed != nil; changed = q.nextChange() {
		select {
		case <-changed:
		case <-time.After(stuckAfter):
			if name, marked := q.markStuck(changed); marked {
				q.log.Warn("no longer waiting for a callback that has not returned", "callback", name, "waited", stuckAfter)
			}
		case <-ctx.Done():
			return
		}
	}
}

// nextChange returns a channel that is closed when the running callback has
// returned or been given up on. It returns nil if there is nothing to wait for.
func (q *Queue) nextChange() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.running || q.stuck {
		return nil
	}
	if q.changed == nil {
		q.changed = make(chan struct{})
	}
	return q.changed
}

// markStuck gives up on the running callback, unless the queue has moved on
// since nextChange returned the channel.
func (q *Queue) markStuck(changed <-chan struct{}) (name string, marked bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if marked = changed == q.changed; marked {
		q.setCurrent(q.current, true)
	}
	return q.current, marked
}

// setCurrent also wakes every Drain. The caller holds mu.
func (q *Queue) setCurrent(name string, stuck bool) {
	q.current, q.stuck = name, stuck
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

func (q *Queue) push(next call) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, next)
	if !q.running {
		q.running = true
		go q.deliver()
	}
}

func (q *Queue) pop() (next call, found bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.running = len(q.waiting) > 0; q.running {
		next, q.waiting[0] = q.waiting[0], call{}
		q.waiting = q.waiting[1:]
	} else {
		q.waiting = nil
	}
	q.setCurrent(next.name, false)
	return next, q.running
}

func (q *Queue) deliver() {
	emptied := false
	defer func() {
		// A callback can end this goroutine with runtime.Goexit, as a test's FailNow does.
		if !emptied {
			go q.deliver()
		}
	}()
	for next, found := q.pop(); found; next, found = q.pop() {
		panicked := q.invoke(next)
		if panicked != nil && next.name != "Error" {
			panicked = q.invoke(call{"Error", func() { q.target.Error(panicked) }})
		}
		if panicked != nil {
			logError(panicked)
		}
	}
	emptied = true
}

// invoke makes a call and catches its panic. The panic is on record before the
// Error callback hears of it, since that callback may finish the application.
func (q *Queue) invoke(next call) (panicked *PanicError) {
	defer func() {
		if value := recover(); value != nil {
			panicked = &PanicError{Callback: next.name, Value: value, Stack: debug.Stack()}
			q.mu.Lock()
			defer q.mu.Unlock()
			q.panicked = cmp.Or(q.panicked, panicked)
			q.setCurrent("Error", false)
		}
	}()
	next.run()
	return nil
}
