// Package yarnjson translates between package records and the JSON of YARN's REST API. Figures
// that the embedded cluster does not keep are left out, never made up.
package yarnjson

import (
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/records"
)

// Wrap puts a value under the root name that YARN gives it.
func Wrap[T any](name string, value T) map[string]T { return map[string]T{name: value} }

// List converts items and wraps them as YARN does: {"apps":{"app":[…]}}, or {"apps":{}} for none.
func List[From, To any](plural, singular string, items []From, convert func(From) To) map[string]map[string][]To {
	list := map[string][]To{}
	for _, item := range items {
		list[singular] = append(list[singular], convert(item))
	}
	return Wrap(plural, list)
}

// millis writes an unset time as 0.
func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// ClusterInfo is YARN's clusterInfo.
type ClusterInfo struct {
	ID        int64  `json:"id"`
	StartedOn int64  `json:"startedOn"`
	State     string `json:"state"`
	HAState   string `json:"haState"`
	Version   string `json:"resourceManagerVersion"`
}

// NewClusterInfo describes a cluster that is answering, and so is started and active.
func NewClusterInfo(info records.ClusterInfo) ClusterInfo {
	return ClusterInfo{ID: millis(info.Started), StartedOn: millis(info.Started), State: "STARTED", HAState: "ACTIVE", Version: info.Version}
}

// Resource is YARN's ResourceInfo.
type Resource struct {
	Memory       int64                            `json:"memory"`
	VCores       int                              `json:"vCores"`
	Informations map[string][]resourceInformation `json:"resourceInformations"`
}

type resourceInformation struct {
	Name  string `json:"name"`
	Type  string `json:"resourceType"`
	Units string `json:"units"`
	Value int64  `json:"value"`
}

func newResource(r records.Resource) Resource {
	return Resource{r.MemoryMiB, r.VCores, Wrap("resourceInformation", amounts(r))}
}

func amounts(r records.Resource) []resourceInformation {
	const countable = "COUNTABLE"
	all := []resourceInformation{{"memory-mb", countable, "Mi", r.MemoryMiB}, {"vcores", countable, "", int64(r.VCores)}}
	for _, name := range slices.Sorted(maps.Keys(r.Named)) {
		all = append(all, resourceInformation{name, countable, "", r.Named[name]})
	}
	return all
}

// Reservation answers new-application.
type Reservation struct {
	ID      records.ApplicationID `json:"application-id"`
	Maximum Resource              `json:"maximum-resource-capability"`
}

// NewReservation describes a reserved id.
func NewReservation(id records.ApplicationID, maximum records.Resource) Reservation {
	return Reservation{id, newResource(maximum)}
}

// Node is YARN's NodeInfo.
type Node struct {
	ID               records.NodeID    `json:"id"`
	Rack             string            `json:"rack"`
	State            records.NodeState `json:"state"`
	HostName         string            `json:"nodeHostName"`
	HTTPAddress      string            `json:"nodeHTTPAddress"`
	LastHealthUpdate int64             `json:"lastHealthUpdate"`
	HealthReport     string            `json:"healthReport"`
	Containers       int               `json:"numContainers"`
	UsedMemory       int64             `json:"usedMemoryMB"`
	AvailableMemory  int64             `json:"availMemoryMB"`
	UsedVCores       int               `json:"usedVirtualCores"`
	AvailableVCores  int               `json:"availableVirtualCores"`
	Labels           []string          `json:"nodeLabels,omitempty"`
	Used             Resource          `json:"usedResource"`
	Available        Resource          `json:"availableResource"`
	Total            Resource          `json:"totalResource"`
}

// NewNode converts a node's report.
func NewNode(node records.Node) Node {
	var available records.Resource
	if node.State == records.NodeRunning {
		available = node.Capacity.Sub(node.Used)
	}
	return Node{
		ID: node.ID, Rack: node.Rack, State: node.State, HostName: node.ID.Host(), HTTPAddress: node.Address,
		LastHealthUpdate: millis(node.LastSeen), HealthReport: node.Health, Containers: node.Containers, Labels: node.Labels,
		UsedMemory: node.Used.MemoryMiB, AvailableMemory: available.MemoryMiB,
		UsedVCores: node.Used.VCores, AvailableVCores: available.VCores,
		Used: newResource(node.Used), Available: newResource(available), Total: newResource(node.Capacity),
	}
}
