package am

import "errors"

// Errors that futures settle with, beside the kinds in package records.
var (
	// ErrCancelled is a request that was withdrawn.
	ErrCancelled = errors.New("the request was cancelled")
	// ErrClosed is a future cut short by Finish or Close.
	ErrClosed = errors.New("the master is closed")
	// ErrShutdown is a future cut short because the resource manager ended the
	// attempt, or asked it to end.
	ErrShutdown = errors.New("the resource manager shut the master down")
	// ErrEnded is a launch in a container that ended, or was given up, first.
	ErrEnded = errors.New("the container has ended")
)
