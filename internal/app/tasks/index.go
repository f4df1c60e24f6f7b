package tasks

import (
	"fmt"
	"io"
	"time"

	"github.com/bobbin/bobbin/internal/jsonlines"
	"github.com/bobbin/bobbin/internal/logs"
)

// IndexFile is the log file in which a worker says where each task's output is.
// A worker runs one task at a time, so that output is one stretch of the
// container's stdout and one of its stderr.
//
// The file is JSON lines: an indexHeader, then a Run when a task starts and
// another when it ends.
const IndexFile = logs.TaskIndexFile

const indexVersion = 1

type indexHeader struct {
	Version int    `json:"version"`
	Service string `json:"service"`
}

// A Run is one run of a task in one container.
type Run struct {
	Task    int       `json:"task"`
	Input   string    `json:"input,omitempty"`
	Started time.Time `json:"started,omitzero"`
	// Ended and Exit are absent while it runs, and if its container ended first.
	Ended  time.Time `json:"ended,omitzero"`
	Exit   *int      `json:"exit,omitempty"`
	Stdout Span      `json:"stdout,omitzero"`
	Stderr Span      `json:"stderr,omitzero"`
}

// A Span is a stretch of a log file. Until its run has an Exit, it has no Length,
// and goes to the end of the file.
type Span struct {
	Offset int64 `json:"offset,omitempty"`
	Length int64 `json:"length,omitempty"`
}

// Succeeded reports whether the run ended with exit code 0.
func (r Run) Succeeded() bool { return r.Exit != nil && *r.Exit == 0 }

// Supersedes reports whether r, rather than another run of the same task, gives
// the task's result: its first success, or else its latest run.
func (r Run) Supersedes(other Run) bool {
	switch {
	case r.Succeeded() && other.Succeeded():
		return r.Ended.Before(other.Ended)
	case r.Succeeded() || other.Succeeded():
		return r.Succeeded()
	}
	return r.Started.After(other.Started)
}

// ReadIndex calls found with each run in an index, in order. It ignores a last
// line that is still being written.
func ReadIndex(index io.Reader, found func(service string, run Run)) error {
	var head indexHeader
	lines := jsonlines.NewReader(index)
	if lines.Next(&head) {
		if err := jsonlines.CheckVersion(head.Version, indexVersion); err != nil {
			return fmt.Errorf("cannot read %s: %w", IndexFile, err)
		}
		for run := (Run{}); lines.Next(&run); run = (Run{}) {
			lines.Next(&run) // The second line of a run, if it has ended, adds to the first.
			found(head.Service, run)
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("cannot read %s: %w", IndexFile, err)
	}
	return nil
}
