package am

import (
	"cmp"
	"context"
	"runtime/debug"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/callbacks"
)

// stuckAfter is how long one callback may hold up a drain.
const stuckAfter = time.Second

// roomKept is the most calls that a queue keeps room for once it has made them.
const roomKept = 8192

// callbackQueue runs callbacks one at a time and in order, on a goroutine that exists only while
// there are calls to make. It is safe for concurrent use.
type callbackQueue struct {
	onError func(error)
	log     hclog.Logger

	// life ends when a test has crashed the master. A dead process runs no callback, so from then on
	// only the last call is made.
	life context.Context

	mu sync.Mutex
	// New calls join waiting, while those of batch are made, of which taken have been. The two slices
	// then change places, so that a busy master uses their memory again and again.
	waiting, batch []call
	taken          int
	running        bool
	// current names the callback that is running, and stuck means that a drain has given up on it.
	current string
	stuck   bool
	// changed is made by a drain that waits, and closed when one of the three fields above is set.
	changed  chan struct{}
	panicked *callbacks.PanicError
}

type call struct {
	name string
	run  func()
}

// newCallbackQueue returns an empty queue. OnError is the Error callback, and the log is warned when
// drain gives up on a callback.
func newCallbackQueue(onError func(error), log hclog.Logger) *callbackQueue {
	if onError == nil {
		onError = logError
	}
	return &callbackQueue{onError: onError, life: context.Background(), log: cmp.Or(log, hclog.NewNullLogger())}
}

func logError(err error) { hclog.Default().Error("application master", "error", err) }

// then has f run, as one more callback, once those queued so far have returned.
func (q *callbackQueue) then(f func()) { q.push(call{"Then", f}) }

// lastCall names the call that says that there will be no more.
const lastCall = "last"

// finally is then, for that call.
func (q *callbackQueue) finally(f func()) { q.push(call{lastCall, f}) }

// firstPanic returns the first panic in any callback, or nil if there has been none.
func (q *callbackQueue) firstPanic() *callbacks.PanicError {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.panicked
}

// drain waits until every queued callback has returned, the context ends, or
// one callback has kept it waiting for a second.
//
// That callback may be waiting for drain's caller, or be the caller itself, and
// there is no way to tell that from a slow one. No later drain waits for it
// either. It goes on running, and the calls behind it follow in order.
func (q *callbackQueue) drain(ctx context.Context) {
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
func (q *callbackQueue) nextChange() <-chan struct{} {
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
func (q *callbackQueue) markStuck(changed <-chan struct{}) (name string, marked bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if marked = changed == q.changed; marked {
		q.setCurrent(q.current, true)
	}
	return q.current, marked
}

// setCurrent also wakes every drain. The caller holds mu.
func (q *callbackQueue) setCurrent(name string, stuck bool) {
	q.current, q.stuck = name, stuck
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

func (q *callbackQueue) push(next call) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, next)
	if !q.running {
		q.running = true
		go q.deliver()
	}
}

func (q *callbackQueue) pop() (next call, found bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.taken == len(q.batch) {
		if cap(q.batch) > roomKept {
			q.batch = nil
		}
		q.batch, q.waiting, q.taken = q.waiting, q.batch[:0], 0
	}
	if q.running = len(q.batch) > 0; q.running {
		next, q.batch[q.taken] = q.batch[q.taken], call{}
		q.taken++
	}
	q.setCurrent(next.name, false)
	return next, q.running
}

func (q *callbackQueue) deliver() {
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
			panicked = q.invoke(call{"Error", func() { q.onError(panicked) }})
		}
		if panicked != nil {
			logError(panicked)
		}
	}
	emptied = true
}

// invoke makes a call and catches its panic. The panic is on record before the
// Error callback hears of it, since that callback may finish the application.
func (q *callbackQueue) invoke(next call) (panicked *callbacks.PanicError) {
	defer func() {
		if value := recover(); value != nil {
			panicked = &callbacks.PanicError{Callback: next.name, Value: value, Stack: debug.Stack()}
			q.mu.Lock()
			defer q.mu.Unlock()
			q.panicked = cmp.Or(q.panicked, panicked)
			q.setCurrent("Error", false)
		}
	}()
	if q.life.Err() == nil || next.name == lastCall {
		next.run()
	}
	return nil
}
