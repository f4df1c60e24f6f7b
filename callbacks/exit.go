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
	Container   records.Container
	Status      records.ExitStatus
	Diagnostics string
	Fault       Fault
}

// Err describes the exit, or is nil if its status is 0.
func (e Exit) Err() error {
	if e.Status == records.ExitSuccess {
		return nil
	}
	text := fmt.Sprintf("%s: %s", e.Container.ID, e.Status)
	if diagnostics := strings.TrimSpace(e.Diagnostics); diagnostics != "" {
		text += ": " + diagnostics
	}
	return errors.New(text)
}

// Classify says whose fault an exit status is. Asked tells whether the master had stopped or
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
