// Package index reads and writes the log file in which a worker says where each task's output is.
// A worker runs one task at a time, so that output is one span of the container's stdout and one
// of its stderr.
//
// The file is JSON lines: a header, then a Run when a task starts and another when it ends.
package index

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/bobbin/bobbin/internal/jsonlines"
	"github.com/bobbin/bobbin/internal/logs"
)

// FileName is the index's name in a worker's log folder.
const FileName = logs.TaskIndexFile

const version = 1

type header struct {
	Version int    `json:"version"`
	Service string `json:"service"`
}

// A Run is one run of a task in one container.
type Run struct {
	Task    int       `json:"task"`
	Input   string    `json:"input,omitempty"`
	Started time.Time `json:"started,omitzero"`
	// Ended and Exit are absent while it runs, and if its container ended first.
	Ended time.Time `json:"ended,omitzero"`
	Exit  *int      `json:"exit,omitempty"`
	// TimedOut means that the worker ended it for its length, and Superseded because another run had succeeded.
	TimedOut   bool `json:"timedOut,omitempty"`
	Superseded bool `json:"superseded,omitempty"`
	Stdout     Span `json:"stdout,omitzero"`
	Stderr     Span `json:"stderr,omitzero"`
}

// A Span is a range of bytes in a log file. Until its run has an Exit, it has no Length,
// and goes to the end of the file.
type Span struct {
	Offset int64 `json:"offset,omitempty"`
	Length int64 `json:"length,omitempty"`
}

// EndOf returns where one of the run's spans ends. For a run that has not ended, that is the end of the file.
func (r Run) EndOf(span Span) int64 {
	if r.Exit == nil {
		return math.MaxInt64
	}
	return span.Offset + span.Length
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

// Writer writes an index. Each line reaches the file at once, so that readers see a running task.
type Writer struct{ lines *json.Encoder }

// NewWriter starts the index of one of a service's workers.
func NewWriter(file io.Writer, service string) (Writer, error) {
	w := Writer{json.NewEncoder(file)}
	return w, w.lines.Encode(header{version, service})
}

// Add records the start of a run, or the fields that its end adds.
func (w Writer) Add(run Run) error { return w.lines.Encode(run) }

// Read calls found with each run in an index, in order. It ignores a last
// line that is still being written.
func Read(index io.Reader, found func(service string, run Run)) error {
	var head header
	lines := jsonlines.NewReader(index)
	if lines.Next(&head) {
		if err := jsonlines.CheckVersion(head.Version, version); err != nil {
			return fmt.Errorf("cannot read %s: %w", FileName, err)
		}
		for run := (Run{}); lines.Next(&run); run = (Run{}) {
			lines.Next(&run) // The second line of a run, if it has ended, adds to the first.
			found(head.Service, run)
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("cannot read %s: %w", FileName, err)
	}
	return nil
}
