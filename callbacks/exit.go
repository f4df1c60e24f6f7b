// Package callbacks holds what a master's callbacks, in am.Callbacks, are told when something ends:
// how a container exited and whose fault that was, or that a callback panicked.
package callbacks

import (
	"errors"
	"fmt"
	"strings"

	"github.com/bobbin/bobbin/records"
)

// Fault says who is to blame for an exit.
type Fault string

const (
	// NoFault is a success, or an end that the application asked for.
	NoFault Fault = "none"
	// ApplicationFault is a failed process, a broken limit or a bad launch.
	// Running it again will probably fail again.
	ApplicationFault Fault = "application"
	// ClusterFault is a container that was lost, preempted or on a bad node.
	// It deserves a replacement, and does not count as a failure.
	ClusterFault Fault = "cluster"
)

// Exit is how a container ended.
type Exit struct {
	Container records.Container
	// Name is that of the container's launch.
	Name        string
	Status      records.ExitStatus
	Diagnostics string
	Fault       Fault
	// Asked means that the master had stopped or released the container.
	Asked bool
}

// Err describes the exit, or is nil if the command succeeded or the master had asked for the end. A
// broken limit or a bad launch is an error even then.
func (e Exit) Err() error {
	if e.Status == records.ExitSuccess || e.Asked && e.Fault == NoFault {
		return nil
	}
	text := fmt.Sprintf("%s: %s", e.Container.ID, e.Status)
	if diagnostics := strings.TrimSpace(e.Diagnostics); diagnostics != "" {
		text += ": " + diagnostics
	}
	return errors.New(text)
}

// Classify says whose fault an exit status is, as Exit.Fault does, for one that comes from a report. Asked
// tells whether the master had stopped or
// released the container. The status alone is not enough, because YARN uses the same one for a
// release and for a lost node, and may report a stopped process's own exit code.
func Classify(status records.ExitStatus, asked bool) Fault {
	switch status {
	case records.ExitSuccess, records.ExitStopped, records.ExitApplicationFinished:
		return NoFault
	case records.ExitAborted, records.ExitDisksFailed, records.ExitPreempted, records.ExitKilledByRM, records.ExitKilledByNode:
		if asked {
			return NoFault
		}
		return ClusterFault
	}
	if asked && status > 0 {
		return NoFault
	}
	return ApplicationFault
}
