package am

import (
	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/records"
)

// Callbacks tell your program what happens. Fill in only those you need.
//
// They run one at a time, in the order of events, on a goroutine of their own. So a slow one delays
// later callbacks, and not the master's work. Any of them may call the master. One that calls Close
// or Finish waits a second for itself, as those methods explain. For one container the order is
// Allocated or Adopted, Started, Stopped, Completed, each at most once.
//
// After a callback has panicked, later ones still run, but the application can no longer finish as
// succeeded.
type Callbacks struct {
	// Allocated reports a grant. It is the container that the request's future has.
	Allocated func(*Container)
	// Rejected reports a request that the cluster can never grant, however it was made.
	Rejected func(records.Request, error)
	// Adopted reports a container of an earlier attempt that Master.Adopted does not list. Only a
	// master with Options.NoStore can find one so late.
	Adopted func(*Container)
	// Started reports that the node accepted a launch.
	Started func(*Container)
	// Changed reports the outcome of a call that changes a running container. The error is nil if
	// the change was made.
	Changed func(c *Container, change Change, err error)
	// Stopped reports that a stop took effect.
	Stopped func(*Container)
	// Completed reports the end of a container, a failed launch included.
	Completed func(callbacks.Exit)
	// NodesUpdated reports nodes whose state changed.
	NodesUpdated func([]records.Node)
	// Preemption gives notice that the cluster will take a container back. If the notice is
	// negotiable, freeing as much elsewhere will do. It is not repeated unless it stops being
	// negotiable, or has been withdrawn.
	Preemption func(c *Container, negotiable bool)
	// PreemptionWithdrawn reports that a container under notice may stay after all.
	PreemptionWithdrawn func(*Container)
	// ShutdownRequested reports that the owner has asked for the application to end, with `bobbin
	// shutdown` or RequestShutdown. The master goes on working until you call Finish. If it dies
	// first, the next attempt is told again. An unmanaged master never is.
	ShutdownRequested func(records.FinishRequest)
	// Shutdown reports that the resource manager ended the attempt or asked it
	// to end. Every future has settled.
	Shutdown func()
	// Error reports the error that ended the master, or a *callbacks.PanicError. Left
	// nil, they go to hclog's default logger.
	Error func(error)
}

// Change names a change to a running container, for the Changed callback.
type Change string

// notifier is how the ledger calls back. None of its funcs blocks.
type notifier struct {
	Allocated, Adopted, Started, Stopped, PreemptionWithdrawn func(*Container)

	Rejected func(records.Request, error)
	Changed  func(*Container, Change, error)
	// Completed takes the exit that the container's future has, since a copy for each would be an eighth
	// of a busy master's garbage.
	Completed         func(*callbacks.Exit)
	NodesUpdated      func([]records.Node)
	Preemption        func(c *Container, negotiable bool)
	ShutdownRequested func(records.FinishRequest)
	Shutdown          func()
	Error             func(error)
}

// queuedOn returns funcs that are all set: each adds its call to the queue.
func (c Callbacks) queuedOn(q *callbackQueue) notifier {
	return notifier{
		Allocated:           queued(q, "Allocated", c.Allocated),
		Rejected:            queuedPair(q, "Rejected", c.Rejected),
		Adopted:             queued(q, "Adopted", c.Adopted),
		Started:             queued(q, "Started", c.Started),
		Stopped:             queued(q, "Stopped", c.Stopped),
		NodesUpdated:        queued(q, "NodesUpdated", c.NodesUpdated),
		Preemption:          queuedPair(q, "Preemption", c.Preemption),
		PreemptionWithdrawn: queued(q, "PreemptionWithdrawn", c.PreemptionWithdrawn),
		ShutdownRequested:   queued(q, "ShutdownRequested", c.ShutdownRequested),
		Error:               queued(q, "Error", q.onError),
		Completed: func(exit *callbacks.Exit) {
			if c.Completed != nil {
				q.push(call{"Completed", func() { c.Completed(*exit) }})
			}
		},
		Changed: func(container *Container, change Change, err error) {
			if c.Changed != nil {
				q.push(call{"Changed", func() { c.Changed(container, change, err) }})
			}
		},
		Shutdown: func() {
			if c.Shutdown != nil {
				q.push(call{"Shutdown", c.Shutdown})
			}
		},
	}
}

func queued[T any](q *callbackQueue, name string, callback func(T)) func(T) {
	if callback == nil {
		return func(T) {}
	}
	return func(value T) { q.push(call{name, func() { callback(value) }}) }
}

func queuedPair[A, B any](q *callbackQueue, name string, callback func(A, B)) func(A, B) {
	if callback == nil {
		return func(A, B) {}
	}
	return func(a A, b B) { q.push(call{name, func() { callback(a, b) }}) }
}
