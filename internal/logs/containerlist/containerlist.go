// Package containerlist writes and reads the list of containers that a master has launched.
// Commands need it to find logs, because YARN forgets a container when it ends and never knew its
// name. The file is kept among the master's own logs, so it can be read wherever they can.
//
// The file is JSON lines: {"version":1}, then an Entry before a container is launched, one when it
// has started and one when it ends. A container's later entry replaces its earlier one.
package containerlist

import (
	"bytes"
	"fmt"
	"time"

	"github.com/bobbin/bobbin/internal/jsonlines"
	"github.com/bobbin/bobbin/records"
)

// FileName is the list's name in the master's log folder.
const FileName = "containers.jsonl"

const version = 1

// Entry is one container at one moment.
type Entry struct {
	Name string `json:"name,omitempty"`
	// Container has no token.
	Container records.Container `json:"container"`
	// Started is zero for a launch that has yet to be answered, or that failed. It is also zero for a
	// container whose start is in the list of an earlier attempt.
	Started     time.Time           `json:"started,omitzero"`
	Finished    time.Time           `json:"finished,omitzero"`
	ExitStatus  *records.ExitStatus `json:"exitStatus,omitempty"`
	Diagnostics string              `json:"diagnostics,omitempty"`
}

type header struct {
	Version int `json:"version"`
}

// Parse reads the whole lines in data, which may start at any line of the
// file. It returns how many bytes it used, so a follower can go on from there.
func Parse(data []byte) (entries []Entry, used int, err error) {
	type line struct {
		header
		Entry
	}
	lines := jsonlines.NewReader(bytes.NewReader(data))
	for next := (line{}); lines.Next(&next); next = (line{}) {
		if next.Version == 0 {
			entries = append(entries, next.Entry)
		} else if err := jsonlines.CheckVersion(next.Version, version); err != nil {
			return entries, used, fmt.Errorf("cannot read %s: %w", FileName, err)
		}
		used = lines.Offset()
	}
	if err := lines.Err(); err != nil {
		return entries, used, fmt.Errorf("cannot read %s: %w", FileName, err)
	}
	return entries, used, nil
}
