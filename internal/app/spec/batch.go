package spec

import (
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
)

// The defaults of Tasks.
const (
	DefaultTaskRetries = 2
	DefaultIdle        = time.Minute
)

// Tasks makes a service run its command once per task, reusing containers. One of Count, File and
// Table is set. With Open, only File may be.
type Tasks struct {
	Count int `json:"count,omitempty" yaml:"count,omitempty"`
	// File is an absolute path on the submitter's machine: one task's input per line.
	File string `json:"file,omitempty" yaml:"file,omitempty"`
	// Table is such a path too, of a CSV or TSV file: a task for each row, and a variable for each column.
	Table string `json:"table,omitempty" yaml:"table,omitempty"`
	// Retries is how many more times a failed task is run.
	Retries int `json:"retries" yaml:"retries"`
	// Timeout, if set, is how long one run may take.
	Timeout Duration `json:"timeout,omitzero" yaml:"timeout,omitempty"`
	// Speculate lets a run that is far slower than its peers have a copy.
	Speculate bool `json:"speculate,omitempty" yaml:"speculate,omitempty"`
	// Open means that tasks may be added until the queue is closed. A worker of such a service is given
	// back once it has had no task for Idle.
	Open bool     `json:"open,omitempty" yaml:"open,omitempty"`
	Idle Duration `json:"idle,omitzero" yaml:"idle,omitempty"`
}

// IsShipped reports whether the master is sent a file with the tasks' inputs.
func (t *Tasks) IsShipped() bool { return t != nil && (t.File != "" || t.Table != "") }

// ServiceResults is what the application's results held of a service when it was submitted.
type ServiceResults struct {
	// Succeeded are the tasks, or else the instances, that an earlier application has done. They are not run.
	Succeeded api.Ranges
}

// Awaited returns the services that this one waits for, in either way.
func (s *Service) Awaited() []string { return slices.Concat(s.Depends, s.After) }
