package rm

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/embedded/rm/store"
	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/records"
)

// Totals counts what has happened since the cluster started.
type Totals struct {
	// Submitted, Completed, Failed and Killed count applications. As on YARN,
	// Completed includes those whose master reported a failure.
	Submitted, Completed, Failed, Killed int
	// Granted, Released and Preempted count containers. Released counts every end.
	Granted, Released, Preempted int64
	Heartbeats                   int64
	nodes                        int // that have not departed
}

func (t *Totals) count(end records.ApplicationState, n int) {
	switch end {
	case records.ApplicationFailed:
		t.Failed += n
	case records.ApplicationKilled:
		t.Killed += n
	default:
		t.Completed += n
	}
}

// Metrics is the state of the whole cluster in figures.
type Metrics struct {
	Totals
	// Accepted and Running count applications.
	Accepted, Running int
	// Capacity is what the nodes in service offer. Used includes containers on other nodes.
	Capacity, Used, Pending       records.Resource
	Containers, PendingContainers int
	// Reserved is the room that is being kept on nodes, for ReservedContainers containers.
	Reserved           records.Resource
	ReservedContainers int
	// Nodes counts the nodes by state. BlacklistedNodes counts those that are blacklisted for
	// any resource.
	Nodes            map[records.NodeState]int
	BlacklistedNodes int
}

// Holdings is what a master has, and what it still asks for.
type Holdings struct {
	Asks []records.Ask
	// Containers leaves out the master's own, grants that it has not heard of,
	// and those that have exited on a silent node.
	Containers []records.ContainerReport
}

// Info describes the resource manager.
func (c *Core) Info() records.ClusterInfo {
	return records.ClusterInfo{Version: c.config.Version, Started: c.started, Staging: c.config.Staging}
}

// Metrics sums up the cluster.
func (c *Core) Metrics() Metrics {
	m := Metrics{Totals: c.totals, Capacity: c.scheduler.Capacity(), Nodes: map[records.NodeState]int{}}
	m.Reserved, m.ReservedContainers = c.scheduler.Reserved()
	countLive := func(app *application) {
		if state := app.shownReport().State; state == records.ApplicationRunning {
			m.Running++
		} else if state == records.ApplicationAccepted {
			m.Accepted++
		}
	}
	for _, app := range c.unstored {
		if app.unannounced() {
			m.Submitted--
		}
		if app.ended() {
			m.count(app.report.State, -1)
			countLive(app)
		}
	}
	for _, app := range c.live {
		countLive(app)
		for _, ask := range c.scheduler.Asks(app.id()) {
			if ask.Location == records.AnyLocation {
				m.PendingContainers += ask.Count
				m.Pending = m.Pending.Add(ask.Resource.Times(ask.Count))
			}
		}
	}
	for _, n := range c.Nodes() {
		m.Nodes[n.State]++
		m.Used, m.Containers = m.Used.Add(n.Used), m.Containers+n.Containers
		if len(n.BlacklistedFor) > 0 {
			m.BlacklistedNodes++
		}
	}
	return m
}

// Application reports on one application.
func (c *Core) Application(id records.ApplicationID) (records.ApplicationReport, error) {
	app, err := c.announced(id)
	if err != nil {
		return records.ApplicationReport{}, err
	}
	return c.applicationReport(app), nil
}

// Details is an application's report, with what only YARN's REST API shows.
type Details struct {
	store.Record
	// Blacklist is the hosts and racks that the current attempt avoids.
	Blacklist []string
}

// Details reports on one application in full.
func (c *Core) Details(id records.ApplicationID) (Details, error) {
	app, err := c.announced(id)
	if err != nil {
		return Details{}, err
	}
	record := app.record()
	if app.shown != nil {
		record = *app.shown
	}
	record.Application = c.applicationReport(app)
	return Details{record, c.scheduler.Blacklisted(id)}, nil
}

// announced finds an application whose submission has been stored.
func (c *Core) announced(id records.ApplicationID) (*application, error) {
	app, err := c.application(id)
	if err == nil && app.unannounced() {
		return nil, notStored(id)
	}
	return app, err
}

func (a *application) shownReport() records.ApplicationReport {
	if a.shown != nil {
		return a.shown.Application
	}
	return a.report
}

const waitingForStore = "Waiting for the cluster to store the application's next state. If that lasts, the cluster's log says why."

func (c *Core) applicationReport(app *application) records.ApplicationReport {
	report := app.shownReport()
	if !app.ended() {
		report.MemorySeconds, report.VCoreSeconds = app.chargeAt(c.now).seconds()
	}
	if app.shown != nil {
		report.Diagnostics = waitingForStore
	} else if report.State == records.ApplicationAccepted {
		report.Diagnostics = strings.Join(c.whyAccepted(app), " ")
	}
	return report
}

func (c *Core) whyAccepted(app *application) []string {
	var reasons []string
	if len(app.earlier) > 0 {
		reasons = append(reasons, fmt.Sprintf("This is attempt %d: %s.", app.attempt.ID.Number, app.earlier[len(app.earlier)-1].Diagnostics))
	}
	if app.report.Unmanaged || app.attempt.master != nil {
		return append(reasons, "Waiting for the master to register.")
	}
	explanation := c.scheduler.Why(app.id())
	reasons = append(reasons, explanation.Reasons...)
	for _, wait := range explanation.Requests {
		reasons = append(reasons, wait.Reasons...)
	}
	return reasons
}

// Applications lists those that pass the filter, oldest first. A limit keeps the newest.
func (c *Core) Applications(filter records.ApplicationFilter) []records.ApplicationReport {
	var reports []records.ApplicationReport
	for _, id := range slices.Backward(slices.SortedFunc(maps.Keys(c.apps), records.ApplicationID.Compare)) {
		if filter.Limit > 0 && len(reports) == filter.Limit {
			break
		}
		if app := c.apps[id]; !app.unannounced() && passes(app.shownReport(), filter) {
			reports = append(reports, c.applicationReport(app))
		}
	}
	slices.Reverse(reports)
	return reports
}

func passes(report records.ApplicationReport, filter records.ApplicationFilter) bool {
	isType := func(name string) bool { return strings.EqualFold(name, report.Type) }
	isTag := func(tag string) bool { return slices.Contains(report.Tags, strings.ToLower(tag)) }
	return (len(filter.States) == 0 || slices.Contains(filter.States, report.State)) &&
		(len(filter.Types) == 0 || slices.ContainsFunc(filter.Types, isType)) &&
		(len(filter.Tags) == 0 || slices.ContainsFunc(filter.Tags, isTag)) &&
		(filter.User == "" || filter.User == report.User) &&
		(filter.Queue == "" || filter.Queue == scheduler.RootQueue || scheduler.PoolName(filter.Queue) == report.Queue)
}

// Attempts lists an application's attempts, oldest first.
func (c *Core) Attempts(id records.ApplicationID) ([]records.Attempt, error) {
	app, err := c.announced(id)
	if err != nil {
		return nil, err
	}
	if app.shown != nil {
		return app.shown.Attempts, nil
	}
	return app.attempts(), nil
}

// Containers lists an application's containers, oldest first. Like YARN, the
// resource manager forgets those that have ended.
func (c *Core) Containers(id records.ApplicationID) ([]records.ContainerReport, error) {
	app, err := c.announced(id)
	if err != nil {
		return nil, err
	}
	reports := make([]records.ContainerReport, 0, len(app.containers))
	for _, held := range sorted(app.containers) {
		reports = append(reports, held.report())
	}
	return reports, nil
}

func (held *container) report() records.ContainerReport {
	report := records.ContainerReport{Container: held.Container, State: records.ContainerNew, ExitStatus: records.ExitUnknown, Created: held.created}
	if held.started {
		report.State = records.ContainerRunning
	}
	return report
}

// Holdings returns what an application's master has and wants. It is empty for an unknown one.
func (c *Core) Holdings(id records.ApplicationID) Holdings {
	holdings := Holdings{Asks: c.scheduler.Asks(id)}
	if app := c.apps[id]; app != nil {
		for _, k := range app.opportunistic {
			holdings.Asks = append(holdings.Asks, k.Ask)
		}
		for _, held := range sorted(app.containers) {
			exited := slices.ContainsFunc(held.node.unreported, func(status records.ContainerStatus) bool { return status.ID == held.ID })
			if !held.delivered.IsZero() && !exited {
				holdings.Containers = append(holdings.Containers, held.report())
			}
		}
	}
	return holdings
}

// Explain says why an application, or its requests, are waiting.
func (c *Core) Explain(id records.ApplicationID) (records.Explanation, error) {
	app, err := c.announced(id)
	switch {
	case err != nil:
		return records.Explanation{}, err
	case app.shown != nil:
		return records.Explanation{Reasons: []string{waitingForStore}}, nil
	case app.ended():
		return records.Explanation{Reasons: []string{fmt.Sprintf("The application has ended: it is %s.", app.report.State)}}, nil
	case app.report.State == records.ApplicationAccepted:
		return records.Explanation{Reasons: c.whyAccepted(app)}, nil
	}
	explanation := c.scheduler.Why(id)
	explanation.Requests = append(explanation.Requests, app.explainOpportunistic()...)
	if c.faults.grantLimit() == 0 {
		explanation.Reasons = append(explanation.Reasons, "The test is holding grants back.")
	}
	return explanation, nil
}

// Pools reports each pool's share against its use and demand.
func (c *Core) Pools() []records.Pool { return c.scheduler.Pools() }

// Queues reports the tree of pools.
func (c *Core) Queues() records.Queue { return c.scheduler.Queues() }

// Usage is how the cluster is divided among its pools.
type Usage struct {
	Pools []scheduler.PoolUsage
	// UsedFraction is the dominant share of the cluster that containers hold.
	UsedFraction float64
}

// Usage reports on the pools in full.
func (c *Core) Usage() Usage { return Usage{c.scheduler.Usage(), c.scheduler.UsedFraction()} }

// KnowsQueue reports whether a name is that of a pool, of the pools' parent, or of a pool that has
// gone while one of its applications is still remembered.
func (c *Core) KnowsQueue(queue string) bool {
	pool := scheduler.PoolName(queue)
	if _, configured := c.config.Policy.Pools[pool]; configured || pool == scheduler.DefaultPool || queue == scheduler.RootQueue {
		return true
	}
	for _, app := range c.apps {
		if app.shownReport().Queue == pool {
			return true
		}
	}
	return false
}

// Nodes lists the nodes in every state, in order of arrival.
func (c *Core) Nodes() []records.Node {
	reports := make([]records.Node, len(c.nodes))
	for i, n := range c.nodes {
		reports[i] = c.nodeReport(n)
	}
	return reports
}

// Node reports on the node with this id or host name.
func (c *Core) Node(name string) (records.Node, error) {
	n, err := c.node(name)
	if err != nil {
		return records.Node{}, err
	}
	return c.nodeReport(n), nil
}

func (c *Core) nodeReport(n *node) records.Node {
	report := records.Node{
		ID: n.id, Address: n.address, Rack: n.spec.Rack, State: n.state, Health: n.health,
		Capacity: n.spec.Capacity, Used: n.used, Containers: len(n.containers), LastSeen: c.now, Attributes: n.spec.Attributes,
	}
	if n.spec.Label != "" {
		report.Labels = []string{n.spec.Label}
	}
	if n.departed() || n.silence != nil {
		report.LastSeen = n.lastSeen
	}
	report.BlacklistedFor = c.scheduler.BlacklistedFor(n.id)
	return report
}
