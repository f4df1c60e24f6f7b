// Package roster is the list of containers that a master launched. It lives
// among the master's own logs, because YARN forgets a container when it ends
// and never knew its name.
//
// The file is JSON lines: {"version":1}, then an Entry when a container starts
// and another when it ends. The later entry for a container says it all.
package roster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"github.com/bobbin/bobbin/records"
)

// FileName is the roster's name in the master's log folder.
const FileName = "containers.jsonl"

const version = 1

// Entry is one container at one moment.
type Entry struct {
	Name string `json:"name,omitempty"`
	// Container has no token.
	Container records.Container `json:"container"`
	// Started is zero for a launch that failed, and for an adopted container,
	// which the roster of an earlier attempt names.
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
	for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
		var parsed struct {
			header
			Entry
		}
		if err := json.Unmarshal(line, &parsed); err != nil {
			return entries, used, fmt.Errorf("%s is damaged: %w", FileName, err)
		}
		switch {
		case parsed.Version > version:
			return entries, used, fmt.Errorf("%s was written by a newer Bobbin (format %d)", FileName, parsed.Version)
		case parsed.Version == 0:
			entries = append(entries, parsed.Entry)
		}
		used += len(line)
	}
	return entries, used, nil
}
