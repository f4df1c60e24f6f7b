// Package servicelog writes and reads services.jsonl, in which the master of a spec notes what only
// it knows: which tasks there are, which have finished, how it judged each container's end, and its last status.
// The file lies among the master's logs, so commands can read it after the master has gone.
//
// The file is JSON lines, and is only appended to: a Header, then the tasks' inputs, then each Entry.
// A task's result is in at most one entry, and a container in at most three.
package servicelog

import (
	"bytes"
	"maps"
	"slices"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/records"
)

// FileName is the file's name in the master's log folder.
const FileName = logs.ServicesFile

// A reader of the first version would miss enqueued tasks, and take resumed ones for unstarted. So only a
// file that may have those is given the second.
const (
	firstVersion = 1
	version      = 2
)

// Header is what is known when the master starts.
type Header struct {
	// Tasks has each service that has tasks.
	Tasks map[string]Tasks `json:"tasks,omitempty"`
	// ScriptRunsOnce means that the spec has a master.script, and allows one attempt.
	ScriptRunsOnce bool `json:"scriptRunsOnce,omitempty"`
}

// Tasks describes one service's tasks.
type Tasks struct {
	// Count is how many there were when the master started. If Open is set, entries may add more.
	Count int  `json:"count"`
	Open  bool `json:"open,omitempty"`
	// FromFile means that each has an input. With Table, that is a JSON object of the row's columns.
	FromFile bool `json:"fromFile,omitempty"`
	Table    bool `json:"table,omitempty"`
	// Saved means that a run which exits with 0 counts only once its results are saved.
	Saved bool `json:"saved,omitempty"`
	// Resumed are those that an earlier application ran.
	Resumed api.Ranges `json:"resumed,omitempty"`
}

func (h Header) isOpen() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(h.Tasks)), func(t Tasks) bool { return t.Open })
}

func (h Header) version() int {
	for _, tasks := range h.Tasks {
		if tasks.Open || len(tasks.Resumed) > 0 {
			return version
		}
	}
	return firstVersion
}

type firstLine struct {
	Version int `json:"version"`
	Header
	// InputBytes is the size of the lines of inputs, so that a reader can skip them.
	InputBytes int64 `json:"inputBytes,omitempty"`
}

// An Entry is something that has happened.
type Entry struct {
	Service string `json:"service,omitempty"`
	// Inputs are those of Service's tasks from First on, each ending in a newline.
	First  int    `json:"first,omitempty"`
	Inputs []byte `json:"inputs,omitempty"`
	// Succeeded and Failed are tasks of Service that will not run again.
	Succeeded api.Ranges `json:"succeeded,omitempty"`
	Failed    api.Ranges `json:"failed,omitempty"`
	// Stopped are containers that the master is about to stop or release, which their exit codes will
	// not show.
	Stopped []records.ContainerID `json:"stopped,omitempty"`
	// Container is as the master last showed it, when its attempt ended.
	Container *api.Container `json:"container,omitempty"`
	// Status is the attempt's last. A master that is killed leaves none.
	Status *api.Status `json:"status,omitempty"`
}

// Count returns the least number of tasks that Service has, going by this entry.
func (e Entry) Count() int {
	count := e.First + bytes.Count(e.Inputs, []byte("\n"))
	for _, finished := range slices.Concat(e.Succeeded, e.Failed) {
		count = max(count, finished[1]+1)
	}
	return count
}
