// Package page shows the embedded cluster to people, as a live status page, and to Prometheus, as
// metrics. Anyone who can reach the cluster may ask for either, so the caller chooses what State holds.
package page

import (
	"cmp"
	"context"
	"embed"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/internal/web/layout"
	"github.com/bobbin/bobbin/records"
)

//go:embed assets/*.html
var templateFiles embed.FS

var pages = layout.NewPages(templateFiles)

// Status serves the cluster's status page, and one for each application. It calls read at most once a second.
func Status(read func() State) http.Handler {
	snapshots := &layout.Cache[*clusterSnapshot]{Read: func(context.Context) (*clusterSnapshot, error) {
		return newClusterSnapshot(read(), time.Now()), nil
	}}
	return web.Public(func(w http.ResponseWriter, r *http.Request) {
		snapshot, _ := snapshots.Get(r.Context()) // Reading cannot fail.
		if query := r.URL.Query(); query.Has("application") {
			showApplication(w, r, snapshot)
		} else {
			pages.Render(w, http.StatusOK, "cluster.html", newClusterView(snapshot, query))
		}
	})
}

// clusterSnapshot is the state that the page shows. Requests share it, so it must not be
// changed.
type clusterSnapshot struct {
	State
	Now            time.Time
	Capacity, Used records.Resource
	NodeCounts     []layout.StateCount
}

func newClusterSnapshot(state State, now time.Time) *clusterSnapshot {
	snapshot := &clusterSnapshot{State: state, Now: now}
	snapshot.Capacity, snapshot.Used = state.totals()
	for _, node := range state.Nodes {
		class := node.State.Word()
		at := slices.IndexFunc(snapshot.NodeCounts, func(c layout.StateCount) bool { return c.State == class })
		if at < 0 {
			at, snapshot.NodeCounts = len(snapshot.NodeCounts), append(snapshot.NodeCounts, layout.StateCount{State: class})
		}
		snapshot.NodeCounts[at].Count++
	}
	// What needs attention goes first, so that it is on the first page.
	rank := func(first bool) int {
		if first {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(snapshot.Applications, func(a, b records.ApplicationReport) int {
		return cmp.Or(rank(!a.State.Ended())-rank(!b.State.Ended()), b.ID.Compare(a.ID))
	})
	troubled := func(n records.Node) bool { return n.State != records.NodeRunning || len(n.BlacklistedFor) > 0 }
	slices.SortStableFunc(snapshot.Nodes, func(a, b records.Node) int { return rank(troubled(a)) - rank(troubled(b)) })
	return snapshot
}

func lower[T ~string](word T) string { return strings.ToLower(string(word)) }

type clusterView struct {
	*clusterSnapshot
	PoolRows                          []poolRow
	NodeRows                          []nodeRow
	AppRows                           []appRow
	PoolPaging, NodePaging, AppPaging layout.Paging
}

type poolRow struct {
	records.Pool
	Meter layout.Meter
}

type nodeRow struct {
	records.Node
	Word  string
	Meter layout.Meter
}

func newClusterView(snapshot *clusterSnapshot, query url.Values) clusterView {
	view := clusterView{clusterSnapshot: snapshot}
	pools, poolPaging := layout.Paginate(snapshot.Pools, query, "pools")
	nodes, nodePaging := layout.Paginate(snapshot.Nodes, query, "nodes")
	apps, appPaging := layout.Paginate(snapshot.Applications, query, "applications")
	view.PoolPaging, view.NodePaging, view.AppPaging = poolPaging, nodePaging, appPaging
	for _, pool := range pools {
		row := poolRow{Pool: pool}
		used := dominant(pool.Used, snapshot.Capacity)
		row.Meter.Add("used", "uses "+pool.Used.String(), used, 1)
		row.Meter.Add("wanted", "wants "+pool.Demand.String(), dominant(pool.Demand, snapshot.Capacity)-used, 1)
		row.Meter.Marks = []layout.MeterPart{{Label: "its share is " + pool.Share.String(), X: 100 * min(dominant(pool.Share, snapshot.Capacity), 1)}}
		view.PoolRows = append(view.PoolRows, row)
	}
	for _, node := range nodes {
		row := nodeRow{Node: node, Word: node.State.Word()}
		row.Meter.Add("used", node.Used.String(), dominant(node.Used, node.Capacity), 1)
		view.NodeRows = append(view.NodeRows, row)
	}
	for _, app := range apps {
		view.AppRows = append(view.AppRows, newAppRow(app))
	}
	return view
}

// dominant is the largest fraction that part takes of any one of whole's resources.
func dominant(part, whole records.Resource) float64 {
	fraction := func(part, whole int64) float64 {
		if whole <= 0 {
			return 0
		}
		return float64(part) / float64(whole)
	}
	largest := max(fraction(part.MemoryMiB, whole.MemoryMiB), fraction(int64(part.VCores), int64(whole.VCores)))
	for name, amount := range part.Named {
		largest = max(largest, fraction(amount, whole.Named[name]))
	}
	return largest
}
