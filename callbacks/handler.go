// Package callbacks is how an application master from package am tells your program what happens: a
// container was granted, was started, or ended. Set the funcs that you need in a Handler, and pass
// it in am.Options. The package also says whose fault a container's exit is.
package callbacks

import "github.com/bobbin/bobbin/records"

// Handler holds a master's callbacks. Fill in only those you need.
//
// They run one at a time, in the order of events, on a goroutine of their own. So a slow one delays
// later callbacks, and not the master's work. Any of them may call the master. One that calls Close
// or Finish waits a second for itself, as those methods explain. For one container the order is
// Allocated or Adopted, Started, Stopped, Completed, each at most once.
//
// After a callback has panicked, later ones still run, but the application can no longer finish as
// succeeded.
type Handler struct {
	// Allocated reports a grant. The container's Tag is its request's.
	Allocated func(records.Container)
	// Rejected reports a request that the cluster can never grant.
	Rejected func(records.Request, error)
	// Adopted reports a container of an earlier attempt that was found after
	// registration. The master's Adopted method lists those found at registration.
	Adopted func(records.Container)
	// Started reports that the node accepted a launch.
	Started func(records.Container)
	// Stopped reports that a stop took effect.
	Stopped func(records.Container)
	// Completed reports the end of a container, a failed launch included. For
	// one that ended between attempts, only the container's ID is known.
	Completed func(Exit)
	// NodesUpdated reports nodes whose state changed.
	NodesUpdated func([]records.Node)
	// Preemption gives notice that containers will be taken back.
	Preemption func(records.Preemption)
	// Shutdown reports that the resource manager ended the attempt or asked it
	// to end. Every future has settled.
	Shutdown func()
	// Error reports the error that ended the master, or a *PanicError. Left
	// nil, they go to hclog's default logger.
	Error func(error)
}
