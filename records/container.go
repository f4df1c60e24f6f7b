package records

import (
	"fmt"
	"time"
)

// Container is a grant of resources on one node.
type Container struct {
	ID   ContainerID `json:"id"`
	Node NodeID      `json:"node"`
	// NodeAddress is the node's web address without a scheme: host:port and,
	// on the embedded cluster, a path.
	NodeAddress string `json:"nodeAddress,omitempty"`
	// Resource is what was granted, which may exceed what was asked.
	Resource  Resource `json:"resource"`
	Priority  int      `json:"priority"`
	RequestID int64    `json:"requestId,omitempty"`
	// AllocationTags and Opportunistic repeat the request's.
	AllocationTags []string `json:"allocationTags,omitempty"`
	Opportunistic  bool     `json:"opportunistic,omitempty"`
	// Version counts the updates to Resource and Opportunistic.
	Version int32 `json:"version,omitempty"`
	// Tag repeats Request.Tag, in the master that made the request.
	Tag string `json:"tag,omitempty"`
	// Token lets its holder start the container. Package am keeps it to itself.
	Token Token `json:"token,omitzero"`
}

// ContainerState is how far a container has got.
type ContainerState string

// The states of a container.
const (
	ContainerNew      ContainerState = "NEW"
	ContainerRunning  ContainerState = "RUNNING"
	ContainerComplete ContainerState = "COMPLETE"
)

// ContainerStatus is a container's state and, once complete, its outcome.
type ContainerStatus struct {
	ID          ContainerID    `json:"id"`
	State       ContainerState `json:"state"`
	ExitStatus  ExitStatus     `json:"exitStatus"`
	Diagnostics string         `json:"diagnostics,omitempty"`
	// Fetching means that the node has accepted the launch, but has yet to start its command, usually
	// because it is fetching files. Only a node's own answer has it.
	Fetching bool `json:"fetching,omitempty"`
}

// ContainerReport is what a resource manager tells clients about a container.
// It carries no token.
type ContainerReport struct {
	Container   Container      `json:"container"`
	State       ContainerState `json:"state"`
	ExitStatus  ExitStatus     `json:"exitStatus"`
	Diagnostics string         `json:"diagnostics,omitempty"`
	Created     time.Time      `json:"created,omitzero"`
	Finished    time.Time      `json:"finished,omitzero"`
}

// ExitStatus is a process's exit code or, when negative, the cluster's reason
// for ending a container.
type ExitStatus int

// YARN's exit statuses.
const (
	ExitSuccess             ExitStatus = 0
	ExitAborted             ExitStatus = -100
	ExitDisksFailed         ExitStatus = -101
	ExitPreempted           ExitStatus = -102
	ExitVirtualMemory       ExitStatus = -103
	ExitPhysicalMemory      ExitStatus = -104
	ExitStopped             ExitStatus = -105
	ExitKilledByRM          ExitStatus = -106
	ExitApplicationFinished ExitStatus = -107
	ExitKilledByNode        ExitStatus = -108
	ExitExcessLogs          ExitStatus = -109
	ExitUnknown             ExitStatus = -1000
)

var exitMeanings = map[ExitStatus]string{
	ExitAborted:             "released, expired or lost with its node",
	ExitDisksFailed:         "the node's disks failed",
	ExitPreempted:           "preempted",
	ExitVirtualMemory:       "over the virtual memory limit, which counts address space and grows with the container's memory: ask for more",
	ExitPhysicalMemory:      "over the memory limit",
	ExitStopped:             "stopped by the master",
	ExitKilledByRM:          "killed by the resource manager",
	ExitApplicationFinished: "the application ended",
	ExitKilledByNode:        "the node made room for other work",
	ExitExcessLogs:          "wrote too many logs",
	ExitUnknown:             "ended with no exit code",
}

// String reads like "exit 3" or "exit -102 (preempted)".
func (s ExitStatus) String() string {
	if meaning, known := exitMeanings[s]; known {
		return fmt.Sprintf("exit %d (%s)", int(s), meaning)
	}
	return fmt.Sprintf("exit %d", int(s))
}

// LogFile is one file in a container's log folder.
type LogFile struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}
