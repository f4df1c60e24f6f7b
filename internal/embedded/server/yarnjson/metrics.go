package yarnjson

import (
	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/records"
)

// Metrics is YARN's clusterMetrics.
type Metrics struct {
	AppsSubmitted        int   `json:"appsSubmitted"`
	AppsCompleted        int   `json:"appsCompleted"`
	AppsPending          int   `json:"appsPending"`
	AppsRunning          int   `json:"appsRunning"`
	AppsFailed           int   `json:"appsFailed"`
	AppsKilled           int   `json:"appsKilled"`
	TotalMemory          int64 `json:"totalMB"`
	AllocatedMemory      int64 `json:"allocatedMB"`
	AvailableMemory      int64 `json:"availableMB"`
	PendingMemory        int64 `json:"pendingMB"`
	ReservedMemory       int64 `json:"reservedMB"`
	TotalVCores          int   `json:"totalVirtualCores"`
	AllocatedVCores      int   `json:"allocatedVirtualCores"`
	AvailableVCores      int   `json:"availableVirtualCores"`
	PendingVCores        int   `json:"pendingVirtualCores"`
	ReservedVCores       int   `json:"reservedVirtualCores"`
	ContainersReserved   int   `json:"containersReserved"`
	ContainersAllocated  int   `json:"containersAllocated"`
	ContainersPending    int   `json:"containersPending"`
	TotalNodes           int   `json:"totalNodes"`
	ActiveNodes          int   `json:"activeNodes"`
	LostNodes            int   `json:"lostNodes"`
	UnhealthyNodes       int   `json:"unhealthyNodes"`
	DecommissioningNodes int   `json:"decommissioningNodes"`
	DecommissionedNodes  int   `json:"decommissionedNodes"`
	RebootedNodes        int   `json:"rebootedNodes"`
	ShutdownNodes        int   `json:"shutdownNodes"`
}

// NewMetrics converts the cluster's figures.
func NewMetrics(m rm.Metrics) Metrics {
	out := Metrics{
		AppsSubmitted: m.Submitted, AppsCompleted: m.Completed, AppsFailed: m.Failed, AppsKilled: m.Killed,
		AppsPending: m.Accepted, AppsRunning: m.Running,
		TotalMemory: m.Capacity.MemoryMiB, AllocatedMemory: m.Used.MemoryMiB, PendingMemory: m.Pending.MemoryMiB,
		TotalVCores: m.Capacity.VCores, AllocatedVCores: m.Used.VCores, PendingVCores: m.Pending.VCores,
		// Draining nodes add to the use but not to the capacity.
		AvailableMemory: max(m.Capacity.MemoryMiB-m.Used.MemoryMiB, 0), AvailableVCores: max(m.Capacity.VCores-m.Used.VCores, 0),
		ReservedMemory: m.Reserved.MemoryMiB, ReservedVCores: m.Reserved.VCores, ContainersReserved: m.ReservedContainers,
		ContainersAllocated: m.Containers, ContainersPending: m.PendingContainers,
		ActiveNodes: m.Nodes[records.NodeRunning], LostNodes: m.Nodes[records.NodeLost], UnhealthyNodes: m.Nodes[records.NodeUnhealthy],
		DecommissioningNodes: m.Nodes[records.NodeDecommissioning], DecommissionedNodes: m.Nodes[records.NodeDecommissioned],
		RebootedNodes: m.Nodes[records.NodeRebooted], ShutdownNodes: m.Nodes[records.NodeShutdown],
	}
	for _, count := range m.Nodes {
		out.TotalNodes += count
	}
	return out
}
