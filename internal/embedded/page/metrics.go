package metrics

import (
	"context"
	"net/http"
	"strings"

	"github.com/bobbin/bobbin/records"
)

// ClusterState is one reading of the embedded cluster. The slices belong to the reader.
type ClusterState struct {
	Info         records.ClusterInfo
	Nodes        []records.Node
	Pools        []records.Pool
	Applications []records.Application
	// PendingContainers counts those asked for and not granted.
	PendingContainers int
}

// Totals sums the nodes that are in service. A draining node counts only what it still runs.
func (s ClusterState) Totals() (capacity, used records.Resource) {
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

var (
	clusterInfo       = gauge("bobbin_cluster_info", "Always 1; the label is Bobbin's version.", "version")
	clusterNodes      = gauge("bobbin_cluster_nodes", "Nodes by state.", "state")
	clusterStruck     = gauge("bobbin_cluster_blacklisted_nodes", "Nodes blacklisted for some resource or for all.")
	clusterContainers = gauge("bobbin_cluster_containers", "Containers that are granted, masters included.")
	clusterPending    = gauge("bobbin_cluster_pending_containers", "Containers that are asked for and not granted.")
	clusterApps       = gauge("bobbin_cluster_applications", "Applications that the cluster remembers: accepted, running, or by result.", "state")
	poolApps          = gauge("bobbin_pool_applications", "A pool's applications that have not ended.", "pool")

	clusterResources = newResourceFamilies("bobbin_cluster", "The cluster's capacity and use", "kind")
	poolResources    = newResourceFamilies("bobbin_pool", "A pool's share, use and demand", "pool", "kind")
)

// resourceFamilies has a metric for each unit.
type resourceFamilies struct{ memory, vcores, named family }

func newResourceFamilies(prefix, help string, labels ...string) resourceFamilies {
	return resourceFamilies{
		gauge(prefix+"_memory_bytes", help+" of memory.", labels...),
		gauge(prefix+"_vcores", help+" of vcores.", labels...),
		gauge(prefix+"_named_resources", help+" of other resources.", append([]string{"resource"}, labels...)...),
	}
}

func (s samples) addResource(f resourceFamilies, amount records.Resource, labels ...string) {
	s.add(f.memory, float64(amount.MemoryMiB)*bytesPerMiB, labels...)
	s.add(f.vcores, float64(amount.VCores), labels...)
	for name, units := range amount.Named {
		s.add(f.named, float64(units), append([]string{name}, labels...)...)
	}
}

// Cluster returns the embedded cluster's metrics route.
func Cluster(read func() ClusterState) http.Handler {
	return scrape(func(_ context.Context, out samples) error {
		state := read()
		out.add(clusterInfo, 1, state.Info.Version)
		capacity, used := state.Totals()
		out.addResource(clusterResources, capacity, "capacity")
		out.addResource(clusterResources, used, "used")
		out.add(clusterPending, float64(state.PendingContainers))
		addNodes(out, state.Nodes)
		addApplications(out, state.Applications)
		for _, pool := range state.Pools {
			out.add(poolApps, float64(pool.Applications), pool.Name)
			out.addResource(poolResources, pool.Share, pool.Name, "share")
			out.addResource(poolResources, pool.Used, pool.Name, "used")
			out.addResource(poolResources, pool.Demand, pool.Name, "demand")
		}
		return nil
	}).handler()
}

func addNodes(out samples, nodes []records.Node) {
	// States at zero are listed, so that an alert can compare with them.
	states := map[records.NodeState]int{records.NodeRunning: 0, records.NodeDecommissioning: 0, records.NodeDecommissioned: 0, records.NodeLost: 0}
	var containers, struck int
	for _, node := range nodes {
		states[node.State]++
		containers += node.Containers
		if len(node.BlacklistedFor) > 0 {
			struck++
		}
	}
	for state, n := range states {
		out.add(clusterNodes, float64(n), strings.ToLower(string(state)))
	}
	out.add(clusterContainers, float64(containers))
	out.add(clusterStruck, float64(struck))
}

func addApplications(out samples, apps []records.Application) {
	states := map[string]int{"accepted": 0, "running": 0, "succeeded": 0, "failed": 0, "killed": 0}
	for _, app := range apps {
		state := string(app.State)
		if app.State.Ended() {
			state = string(app.FinalStatus)
		}
		states[strings.ToLower(state)]++
	}
	for state, n := range states {
		out.add(clusterApps, float64(n), state)
	}
}
