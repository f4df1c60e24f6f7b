package master

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/operations"
	"github.com/bobbin/bobbin/records"
)

const (
	// nodeRefresh is how often the whole list of nodes is read. Heartbeats bring
	// changes sooner, but not those made while the resource manager was down.
	nodeRefresh = time.Minute
	retryPause  = 2 * time.Second
	// explainTime bounds the wait for the cluster's reasons.
	explainTime = 5 * time.Second
)

// Cluster is what the master uses of an *am.Master, which documents these methods.
type Cluster interface {
	operations.Handler
	Adopted() []*am.Container
	Blacklisted() []string
	Container(id records.ContainerID) (*am.Container, bool)
	Maximum() records.Resource
	Nodes(ctx context.Context) ([]records.Node, error)
	DefaultLabel(ctx context.Context) (string, error)
	SucceededAnyway(ctx context.Context, container records.Container) (bool, error)
	Explain(ctx context.Context) records.Explanation
	ContainerTokens() []byte
	SetProgress(fraction float64)
	Finish(ctx context.Context, status records.FinalStatus, diagnostics string) error
	Close() error
	Done() <-chan struct{}
	Err() error
}

// clusterDriver carries the cluster's news to the reconciler, and the reconciler's effects to the cluster.
type clusterDriver struct {
	Cluster
	launcher launcher
	state    *state.State
	logger   hclog.Logger
	// ctx ends with the attempt, which then waits for the goroutines in background.
	ctx        context.Context
	background *sync.WaitGroup
	// hdfsOutage is used only by the callbacks, which run one at a time.
	hdfsOutage hdfsOutage
	// connected is closed once Cluster is set, since callbacks can come before that.
	connected chan struct{}
	// nodesToAsk has the web address of each node that may yet say how an earlier attempt's container
	// ended. It is nil until one is needed, and only callbacks use it.
	nodesToAsk map[records.NodeID]string
	handles    handles
}

// register connects an attempt to the resource manager, and tells the reconciler which containers
// have survived from earlier attempts.
func register(a *attempt) (*clusterDriver, error) {
	address := addressOf(a.Host, a.Control)
	d := &clusterDriver{
		launcher: launcher{spec: a.Spec, manifest: a.Manifest, workerManifest: a.Manifest.ForWorkers(), address: address, results: a.results.Place},
		state:    a.state, logger: a.Logger, ctx: a.ctx, background: &a.background,
		connected: make(chan struct{}),
	}
	registered := a.Control
	if a.skein != nil {
		// Skein's client calls whatever port the resource manager reports.
		registered, d.launcher.skein = a.skein.listener, &a.skein.Access
	}
	cluster, err := a.Connect(a.ctx, am.Options{
		Callbacks: d.callbacks(a.abort), NoStore: true, SaveExits: a.state.Flush, Logger: a.Logger,
		Host: a.Host, Port: portOf(registered), TrackingURL: a.trackingURL(),
	})
	if err != nil {
		a.abort(err)
		return nil, err
	}
	d.Cluster = cluster
	close(d.connected)
	var survivors []records.Container
	for _, adopted := range d.Adopted() {
		d.handles.keep(adopted)
		survivors = append(survivors, adopted.Container)
	}
	d.logger.Info("registered", "attempt", a.Container.Attempt.Number, "address", address, "adopted", len(survivors))
	blacklisted := d.Blacklisted()
	d.state.Update(func(r *reconcile.Reconciler, now time.Time) {
		r.SetReportDelay(a.Manifest.ReportDelay())
		r.InheritBlacklist(blacklisted, now)
		r.Registered(survivors, now)
	})
	return d, nil
}

func (d *clusterDriver) callbacks(abort func(error)) am.Callbacks {
	return am.Callbacks{
		Allocated: func(c *am.Container) {
			d.handles.keep(c)
			d.state.Update(func(r *reconcile.Reconciler, now time.Time) { r.Granted(c.Container, now) })
		},
		Adopted: func(c *am.Container) {
			d.handles.keep(c)
			d.state.Update(func(r *reconcile.Reconciler, now time.Time) { r.Adopted(c.Container, now) })
		},
		Started:      func(c *am.Container) { d.started(c.ID) },
		Rejected:     d.rejected,
		Completed:    d.completed,
		NodesUpdated: d.nodesUpdated,
		Preemption: func(c *am.Container, _ bool) {
			d.logger.Info("the cluster has given notice of preemption", "container", c.ID)
			d.state.Update(func(r *reconcile.Reconciler, now time.Time) { r.Preemption(c.ID, now) })
		},
		PreemptionWithdrawn: func(c *am.Container) {
			d.state.Update(func(r *reconcile.Reconciler, _ time.Time) { r.PreemptionWithdrawn(c.ID) })
		},
		Error: abort,
	}
}

func (d *clusterDriver) started(id records.ContainerID) {
	d.state.Update(func(r *reconcile.Reconciler, now time.Time) { r.Started(id, now) })
}

func (d *clusterDriver) rejected(request records.Request, err error) {
	d.state.Update(func(r *reconcile.Reconciler, now time.Time) { r.Refused(request.Tag, err.Error(), now) })
}

func (d *clusterDriver) nodesUpdated(nodes []records.Node) {
	d.state.Update(func(r *reconcile.Reconciler, _ time.Time) { r.UpdateNodes(nodes) })
}

func (d *clusterDriver) completed(exit callbacks.Exit) {
	id := exit.Container.ID
	if exit.Status == records.ExitAborted && exit.Container.Node == "" && d.finishedAfterAll(id) {
		exit = callbacks.Exit{Status: records.ExitSuccess}
	}
	if exit.Status != records.ExitSuccess {
		d.logger.Info("container ended", "container", id, "status", exit.Status, "diagnostics", exit.Diagnostics)
	}
	if d.hdfsOutage.caused(exit, time.Now()) {
		exit.Fault = callbacks.ClusterFault
	}
	// A stop that this attempt did not ask for is not the container's failure either.
	ended := reconcile.Exit{Status: exit.Status, Diagnostics: exit.Diagnostics, ClusterFault: exit.Fault != callbacks.ApplicationFault}
	container := d.handles.take(id)
	d.state.Update(func(r *reconcile.Reconciler, now time.Time) {
		if r.Exited(id, ended, now); r.Lingers(id) {
			go d.awaitGone(id, container) // It ends with the attempt.
		}
	})
}

// hdfsAway matches what a YARN node reports when it could not fetch a file because HDFS was away.
var hdfsAway = lazyregexp.New(`BlockMissingException|StandbyException|SafeModeException|RetriableException|failed on (connection|socket timeout) exception`)

// hdfsOutage is a run of containers that could not start for that reason. A node waits only
// seconds for HDFS, and then reports the same status as for a file that does not exist.
type hdfsOutage struct{ first, last time.Time }

// caused reports whether an exit is such a one. A run that outlasts retry.Outage no longer counts,
// since a block may be lost for good.
func (o *hdfsOutage) caused(exit callbacks.Exit, now time.Time) bool {
	if exit.Status != records.ExitUnknown || !hdfsAway().MatchString(exit.Diagnostics) {
		return false
	}
	if now.Sub(o.last) > retry.Outage {
		o.first = now
	}
	o.last = now
	return now.Sub(o.first) < retry.Outage
}

// sendOperations hands requests, cancels and changes of the blacklist to the library. It does not block.
func (d *clusterDriver) sendOperations(list []operations.Operation) {
	for _, operation := range list {
		d.logger.Trace("applying", "operation", operation)
		// A request that is refused reaches the Rejected callback.
		if _, err := d.Handle(operation); err != nil && d.Err() == nil {
			d.logger.Warn("operation failed", "operation", operation, "error", err)
		}
	}
}

// perform carries out the effects that had to wait for a step's changes to be durable. It does not
// block. It passes over a container that the library no longer holds, whose exit is on its way.
func (d *clusterDriver) perform(step *state.Step) {
	for _, id := range step.Releases {
		if container, held := d.Container(id); held {
			container.Release()
		}
	}
	for _, launch := range step.Launches {
		if container, held := d.Container(launch.Container); held {
			d.logger.Debug("launching", "name", launch.Name, "container", container.ID, "node", container.Node)
			container.Launch(d.launcher.launchOf(launch))
		}
	}
	for _, id := range step.Stops {
		if container, held := d.Container(id); held {
			container.Stop()
		}
	}
	for _, id := range step.Probes {
		d.background.Go(func() { _ = d.probe(id) }) // It fails only when the attempt has ended.
	}
	for _, service := range step.Overdue {
		d.background.Go(func() {
			explanation := d.Explain(d.ctx)
			d.state.Update(func(r *reconcile.Reconciler, now time.Time) { r.GiveUp(service, explanation, now) })
		})
	}
	d.SetProgress(step.Status.Progress)
}

// Explain asks the cluster why requests are waiting, but does not wait long for its answer.
func (d *clusterDriver) Explain(ctx context.Context) records.Explanation {
	ctx, cancel := context.WithTimeout(ctx, explainTime)
	defer cancel()
	return d.Cluster.Explain(ctx)
}

// watchNodes keeps the reconciler's list of nodes fresh until the attempt ends.
func (d *clusterDriver) watchNodes() {
	policy := retry.Policy{First: retryPause, Longest: nodeRefresh, Notify: func(err error) {
		d.logger.Warn("cannot list the nodes, which anti-affinity and blacklisting need", "error", err)
	}}
	refresh := func() error {
		nodes, err := d.Nodes(d.ctx)
		var label string
		if err == nil && slices.ContainsFunc(nodes, func(node records.Node) bool { return len(node.Labels) > 0 }) {
			label, err = d.DefaultLabel(d.ctx)
		}
		if err == nil {
			d.state.Update(func(r *reconcile.Reconciler, _ time.Time) {
				r.SetDefaultLabel(label)
				r.UpdateNodes(nodes)
			})
		}
		return err
	}
	for policy.Do(d.ctx, refresh) == nil {
		if clock.Sleep(d.ctx, nodeRefresh) != nil {
			return
		}
	}
}
