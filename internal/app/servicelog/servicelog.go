// Package servicelog writes and reads services.jsonl, in which the master of a spec notes what only
// it knows: which tasks there are, which have finished, and how it judged each container's end. The
// file lies among the master's logs, so commands can read it after the master has gone.
//
// The file is JSON lines, and is only appended to: a Header, then the tasks' inputs, then each Entry.
// A task is in at most one entry, and a container in at most three.
package servicelog

import (
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/records"
)

// FileName is the file's name in the master's log folder.
const FileName = logs.ServicesFile

const version = 1

// Header is what is known when the master starts.
type Header struct {
	// Tasks has each service that has tasks.
	Tasks map[string]Tasks `json:"tasks,omitempty"`
	// ScriptRunsOnce means that the spec has a master.script, and allows one attempt.
	ScriptRunsOnce bool `json:"scriptRunsOnce,omitempty"`
}

// Tasks describes one service's tasks.
type Tasks struct {
	Count    int  `json:"count"`
	FromFile bool `json:"fromFile,omitempty"`
}

type firstLine struct {
	Version int `json:"version"`
	Header
	// InputBytes is the size of the lines of inputs, so that a reader can skip them.
	InputBytes int64 `json:"inputBytes,omitempty"`
}

// inputsLine holds the inputs of consecutive tasks, each ending in a newline.
type inputsLine struct {
	Service string `json:"service"`
	First   int    `json:"first"`
	Inputs  []byte `json:"inputs"`
}

// An Entry is something that has happened.
type Entry struct {
	// Succeeded and Failed are tasks of Service that will not run again.
	Service   string     `json:"service,omitempty"`
	Succeeded api.Ranges `json:"succeeded,omitempty"`
	Failed    api.Ranges `json:"failed,omitempty"`
	// Stopped are containers that the master is about to stop or release, which their exit codes will
	// not show.
	Stopped []records.ContainerID `json:"stopped,omitempty"`
	// Container is as the master last showed it, when its attempt ended.
	Container *api.Container `json:"container,omitempty"`
}
