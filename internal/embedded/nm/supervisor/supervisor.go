// Package supervisor runs a command so that nothing it starts outlives it.
//
// Each command gets a parent process of its own, the supervisor. That is this same program,
// started again under a special name. This package's init function sees the name and takes
// over, before main or any test runs.
//
// On Linux the supervisor is a subreaper: the kernel makes it the parent of every orphan below
// it, so even a daemon cannot leave its tree. It holds one end of a pipe from the program that
// started it, and ends the whole tree when the pipe closes, for whatever reason. On macOS it
// can only signal the command's process group.
package supervisor

import "time"

// A Job is a command and its surroundings.
type Job struct {
	// Args is the command. Args[0] is found on the PATH in Env, or relative
	// to Dir if it holds a slash.
	Args []string
	// Env is the whole environment, as NAME=value.
	Env []string
	// Dir also tells the job's processes from all others, so no two jobs may have the same.
	Dir string
	// Stdout and Stderr name the files that output is appended to.
	Stdout, Stderr string
	// KillDelay is the time between TERM and KILL.
	KillDelay time.Duration
	// FilterLimit is how long, after the command's exit, the filters of its output have to finish.
	FilterLimit time.Duration
}

// An Exit is how a job ended.
type Exit struct {
	// Code is as in a shell: the exit code, 128 plus the fatal signal, 127 for
	// a command that was not found, or 126 for one that could not run.
	Code int
	// Reason explains a code that the command did not choose.
	Reason string
}

const (
	codeCannotRun  = 126
	codeNotFound   = 127
	codeSignalBase = 128
)
