package am

import "errors"

// These are errors that futures can settle with, in addition to those of package records.
var (
	// ErrCancelled means that the request was withdrawn.
	ErrCancelled = errors.New("the request was cancelled")
	// ErrClosed means that Finish or Close was called before the future had a result.
	ErrClosed = errors.New("the master is closed")
	// ErrShutdown means that the resource manager ended the attempt, or asked it to end, before the
	// future had a result.
	ErrShutdown = errors.New("the resource manager shut the master down")
	// ErrEnded means that a launch came too late: the container had ended, or had been stopped or
	// released.
	ErrEnded = errors.New("the container has ended")
)
