package page

import "github.com/bobbin/bobbin/records"

// State is the embedded cluster at one moment. This package sorts the slices, so they must be copies.
type State struct {
	Info         records.ClusterInfo
	Nodes        []records.Node
	Pools        []records.Pool
	Applications []records.ApplicationReport
	// PendingContainers counts those asked for and not granted.
	PendingContainers int
	// Public is set if the applications' diagnostics were left out.
	Public bool
	// Cause, if set, says why an application has not succeeded, and quotes none of its diagnostics.
	Cause func(records.ApplicationID) string
}

// totals sums the nodes' capacity and use. A node that takes no new containers adds to the
// capacity only what it still runs.
func (s State) totals() (capacity, used records.Resource) {
	for _, node := range s.Nodes {
		used = used.Add(node.Used)
		if node.State == records.NodeRunning {
			capacity = capacity.Add(node.Capacity)
		} else {
			capacity = capacity.Add(node.Used)
		}
	}
	return capacity, used
}
