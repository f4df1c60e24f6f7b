package callbacks

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/records"
)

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

// Ordered returns a handler whose funcs are all set and never block: they
// queue the call for h. Drain waits until the queue is empty or its context
// ends, unless a callback calls it.
func (h Handler) Ordered() (queued Handler, drain func(context.Context)) {
	d := &delivery{report: h.Error}
	d.idle.L = &d.mu
	if d.report == nil {
		d.report = logError
	}
	return Handler{
		Allocated:    deferred(d, "Allocated", h.Allocated),
		Adopted:      deferred(d, "Adopted", h.Adopted),
		Started:      deferred(d, "Started", h.Started),
		Stopped:      deferred(d, "Stopped", h.Stopped),
		Completed:    deferred(d, "Completed", h.Completed),
		NodesUpdated: deferred(d, "NodesUpdated", h.NodesUpdated),
		Preemption:   deferred(d, "Preemption", h.Preemption),
		Error:        deferred(d, "Error", d.report),
		Rejected: func(request records.Request, err error) {
			if h.Rejected != nil {
				d.push(call{"Rejected", func() { h.Rejected(request, err) }})
			}
		},
		Shutdown: func() {
			if h.Shutdown != nil {
				d.push(call{"Shutdown", h.Shutdown})
			}
		},
	}, d.drain
}

func logError(err error) { hclog.Default().Error("application master", "error", err) }

func deferred[T any](d *delivery, name string, callback func(T)) func(T) {
	if callback == nil {
		return func(T) {}
	}
	return func(value T) { d.push(call{name, func() { callback(value) }}) }
}

type call struct {
	name string
	run  func()
}

// delivery has a goroutine only while it has calls to make.
type delivery struct {
	report func(error)

	mu      sync.Mutex
	idle    sync.Cond
	queue   []call
	running bool
}

func (d *delivery) push(next call) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.queue = append(d.queue, next)
	if !d.running {
		d.running = true
		go d.deliver()
	}
}

func (d *delivery) pop() (next call, found bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.queue) == 0 {
		d.queue, d.running = nil, false
		d.idle.Broadcast()
		return call{}, false
	}
	next, d.queue[0] = d.queue[0], call{}
	d.queue = d.queue[1:]
	return next, true
}

func (d *delivery) deliver() {
	emptied := false
	defer func() {
		// A callback ended this goroutine, as a test's FailNow does.
		if !emptied {
			go d.deliver()
		}
	}()
	for next, found := d.pop(); found; next, found = d.pop() {
		panicked := invoke(next)
		if panicked != nil && next.name != "Error" {
			panicked = invoke(call{"Error", func() { d.report(panicked) }})
		}
		if panicked != nil {
			logError(panicked)
		}
	}
	emptied = true
}

//go:noinline
func invoke(next call) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{Callback: next.name, Value: value, Stack: debug.Stack()}
		}
	}()
	next.run()
	return nil
}

func (d *delivery) drain(ctx context.Context) {
	if insideCallback() {
		return
	}
	defer context.AfterFunc(ctx, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.idle.Broadcast()
	})()
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.running && ctx.Err() == nil {
		d.idle.Wait()
	}
}

// insideCallback looks for invoke on the stack, since goroutines have no
// identity and a callback that waited for itself would never end.
func insideCallback() bool {
	entry := reflect.ValueOf(invoke).Pointer()
	var callers [64]uintptr
	for skip := 0; ; skip += len(callers) {
		count := runtime.Callers(skip, callers[:])
		for _, pc := range callers[:count] {
			if function := runtime.FuncForPC(pc); function != nil && function.Entry() == entry {
				return true
			}
		}
		if count < len(callers) {
			return false
		}
	}
}
