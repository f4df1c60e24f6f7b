package records

import (
	"slices"
	"strings"
	"time"
)

// ClusterInfo describes a resource manager.
type ClusterInfo struct {
	// Version is Bobbin's on the embedded cluster, and may be empty on YARN.
	Version string    `json:"version,omitempty"`
	Started time.Time `json:"started,omitzero"`
	// Staging is the URL of the folder for staged files, where the cluster provides one.
	Staging string `json:"staging,omitempty"`
	// ChecksVirtualMemory means that nodes kill a container for the address space that it maps.
	ChecksVirtualMemory bool `json:"checksVirtualMemory,omitempty"`
}

// NodeState is a node's standing with the resource manager.
type NodeState string

// YARN's node states. A draining node is NodeDecommissioning, and an excluded
// one NodeDecommissioned.
const (
	NodeNew             NodeState = "NEW"
	NodeRunning         NodeState = "RUNNING"
	NodeUnhealthy       NodeState = "UNHEALTHY"
	NodeDecommissioning NodeState = "DECOMMISSIONING"
	NodeDecommissioned  NodeState = "DECOMMISSIONED"
	NodeLost            NodeState = "LOST"
	NodeRebooted        NodeState = "REBOOTED"
	NodeShutdown        NodeState = "SHUTDOWN"
)

// Word names the state as Bobbin's commands and pages do. DECOMMISSIONING and DECOMMISSIONED are
// "draining" and "excluded", after the commands that lead to them, and the rest are in lower case.
func (s NodeState) Word() string {
	switch s {
	case NodeDecommissioning:
		return "draining"
	case NodeDecommissioned:
		return "excluded"
	}
	return strings.ToLower(string(s))
}

// Node is a resource manager's report on one node manager.
type Node struct {
	ID NodeID `json:"id"`
	// Address is the node's web address, in the form of Container.NodeAddress.
	Address    string    `json:"address,omitempty"`
	Rack       string    `json:"rack"`
	State      NodeState `json:"state"`
	Labels     []string  `json:"labels,omitempty"`
	Capacity   Resource  `json:"capacity"`
	Used       Resource  `json:"used"`
	Containers int       `json:"containers"`
	// Health is the node's own report, or why the cluster avoids it.
	Health   string    `json:"health,omitempty"`
	LastSeen time.Time `json:"lastSeen,omitzero"`
	// BlacklistedFor lists the named resources that the cluster no longer takes
	// from this node. "*" stands for everything.
	BlacklistedFor []string `json:"blacklistedFor,omitempty"`
	// Attributes are what constraints can test. On YARN, those that a node reports for itself are
	// named nm.yarn.io/NAME, and those that an administrator sets have no prefix.
	Attributes map[string]string `json:"attributes,omitempty"`
	// NonExclusive means that the node has a label, but lends idle room to requests that have none.
	NonExclusive bool `json:"nonExclusive,omitempty"`
}

// Admits reports whether the node's label lets it take a request with the given one, which may be
// empty. A request that names no label has its application's, or else its pool's DefaultLabel.
func (n Node) Admits(label string) bool {
	if label == "" {
		return len(n.Labels) == 0 || n.NonExclusive
	}
	return slices.Contains(n.Labels, label)
}

// Pool is a share of the cluster: a queue on YARN. A cluster leaves out the
// figures that it does not publish.
type Pool struct {
	Name   string  `json:"name"`
	Weight float64 `json:"weight,omitempty"`
	// Order is "fifo" or "fair".
	Order string   `json:"order,omitempty"`
	Min   Resource `json:"min,omitzero"`
	Max   Resource `json:"max,omitzero"`
	// Share is what the pool is entitled to now.
	Share Resource `json:"share"`
	Used  Resource `json:"used"`
	// Demand is Used plus what is pending.
	Demand       Resource `json:"demand"`
	Applications int      `json:"applications"`
	// DefaultLabel is the node label of the requests that name none, nor have one from their application.
	DefaultLabel string `json:"defaultLabel,omitempty"`
}

// RootQueue is the name of the queue that all others are under.
const RootQueue = "root"

// Queue is a queue or pool with all those under it, in the fractions that YARN gives.
type Queue struct {
	// Name is as the scheduler writes it. That is the last part of the path under YARN's Capacity
	// scheduler, the whole path under Fair, and the pool's name on the embedded cluster.
	Name string `json:"name"`
	// Stopped means that it takes no new application.
	Stopped bool `json:"stopped,omitempty"`
	// Capacity is its part of its parent's share, or under Fair of the cluster. MaxCapacity is the most
	// that it may have of its parent's limit. Both run from 0 to 1.
	Capacity    float64 `json:"capacity"`
	MaxCapacity float64 `json:"maxCapacity"`
	// UsedCapacity is the part of its share that is in use. It is over 1 while the queue borrows.
	UsedCapacity float64 `json:"usedCapacity"`
	// Labels are the node labels that it may use, where "*" stands for all. DefaultLabel is as in Pool.
	Labels       []string `json:"labels,omitempty"`
	DefaultLabel string   `json:"defaultLabel,omitempty"`
	Children     []Queue  `json:"children,omitempty"`
}
