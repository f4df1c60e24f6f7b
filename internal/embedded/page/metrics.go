package page

import (
	"context"
	"net/http"
	"strings"

	"github.com/bobbin/bobbin/internal/web/metrics"
	"github.com/bobbin/bobbin/records"
)

var (
	clusterInfo        = metrics.Gauge("bobbin_cluster_info", "Always 1; the label is Bobbin's version.", "version")
	clusterNodes       = metrics.Gauge("bobbin_cluster_nodes", "Nodes by state.", "state")
	clusterBlacklisted = metrics.Gauge("bobbin_cluster_blacklisted_nodes", "Nodes blacklisted for some resource or for all.")
	clusterContainers  = metrics.Gauge("bobbin_cluster_containers", "Containers that are granted, masters included.")
	clusterPending     = metrics.Gauge("bobbin_cluster_pending_containers", "Containers that are asked for and not granted.")
	clusterApps        = metrics.Gauge("bobbin_cluster_applications", "Applications that the cluster remembers: accepted, running, or by result.", "state")
	poolApps           = metrics.Gauge("bobbin_pool_applications", "A pool's applications that have not ended.", "pool")

	clusterResources = newResourceFamilies("bobbin_cluster", "The cluster's capacity and use", "kind")
	poolResources    = newResourceFamilies("bobbin_pool", "A pool's share, use and demand", "pool", "kind")
)

// resourceFamilies has a metric for each unit.
type resourceFamilies struct{ memory, vcores, named metrics.Family }

func newResourceFamilies(prefix, help string, labels ...string) resourceFamilies {
	return resourceFamilies{
		metrics.Gauge(prefix+"_memory_bytes", help+" of memory.", labels...),
		metrics.Gauge(prefix+"_vcores", help+" of vcores.", labels...),
		metrics.Gauge(prefix+"_named_resources", help+" of other resources.", append([]string{"resource"}, labels...)...),
	}
}

func addResource(out metrics.Samples, f resourceFamilies, amount records.Resource, labels ...string) {
	out.Add(f.memory, float64(amount.MemoryMiB)*(1<<20), labels...)
	out.Add(f.vcores, float64(amount.VCores), labels...)
	for name, units := range amount.Named {
		out.Add(f.named, float64(units), append([]string{name}, labels...)...)
	}
}

// Metrics serves the cluster's metrics. It calls read for each scrape.
func Metrics(read func() State) http.Handler {
	return metrics.Handler(func(_ context.Context, out metrics.Samples) error {
		state := read()
		out.Add(clusterInfo, 1, state.Info.Version)
		capacity, used := state.totals()
		addResource(out, clusterResources, capacity, "capacity")
		addResource(out, clusterResources, used, "used")
		out.Add(clusterPending, float64(state.PendingContainers))
		addNodes(out, state.Nodes)
		addApplications(out, state.Applications)
		for _, pool := range state.Pools {
			out.Add(poolApps, float64(pool.Applications), pool.Name)
			addResource(out, poolResources, pool.Share, pool.Name, "share")
			addResource(out, poolResources, pool.Used, pool.Name, "used")
			addResource(out, poolResources, pool.Demand, pool.Name, "demand")
		}
		return nil
	})
}

func addNodes(out metrics.Samples, nodes []records.Node) {
	// States at zero are listed, so that an alert can compare with them.
	states := map[records.NodeState]int{records.NodeRunning: 0, records.NodeDecommissioning: 0, records.NodeDecommissioned: 0, records.NodeLost: 0}
	var containers, blacklisted int
	for _, node := range nodes {
		states[node.State]++
		containers += node.Containers
		if len(node.BlacklistedFor) > 0 {
			blacklisted++
		}
	}
	for state, n := range states {
		out.Add(clusterNodes, float64(n), strings.ToLower(string(state)))
	}
	out.Add(clusterContainers, float64(containers))
	out.Add(clusterBlacklisted, float64(blacklisted))
}

func addApplications(out metrics.Samples, apps []records.ApplicationReport) {
	states := map[string]int{"accepted": 0, "running": 0, "succeeded": 0, "failed": 0, "killed": 0}
	for _, app := range apps {
		state := string(app.State)
		if app.State.Ended() {
			state = string(app.FinalStatus)
		}
		states[strings.ToLower(state)]++
	}
	for state, n := range states {
		out.Add(clusterApps, float64(n), state)
	}
}
