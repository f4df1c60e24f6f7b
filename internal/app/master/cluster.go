package master

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/internal/app/journal/journalfile"
	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/operations"
	"github.com/bobbin/bobbin/records"
)

const (
	// nodeRefresh is how often the whole list of nodes is read. Heartbeats bring
	// changes sooner, but not those made while the resource manager was down.
	nodeRefresh = time.Minute
	retryPause  = 2 * time.Second
	// explainTime bounds the wait for the cluster's reasons.
	explainTime    = 5 * time.Second
	parallelProbes = 16
)

// callbacks passes the cluster's news to the reconciler.
func (m *master) callbacks() callbacks.Handler {
	return callbacks.Handler{
		Allocated: func(c records.Container) { m.update(func(now time.Time) { m.core.Granted(c, now) }) },
		Adopted:   func(c records.Container) { m.update(func(now time.Time) { m.core.Adopted(c, now) }) },
		Started:   func(c records.Container) { m.update(func(now time.Time) { m.core.Started(c.ID, now) }) },
		Rejected: func(request records.Request, err error) {
			m.update(func(time.Time) { m.core.Refused(request.Tag, err.Error()) })
		},
		Completed: func(exit callbacks.Exit) {
			// A stop that this attempt did not ask for is not the container's failure either.
			blameless := exit.Fault != callbacks.ApplicationFault
			m.update(func(now time.Time) {
				m.exited(exit.Container.ID, reconcile.Exit{Status: exit.Status, Diagnostics: exit.Diagnostics, ClusterFault: blameless}, now)
			})
		},
		NodesUpdated: func(nodes []records.Node) { m.update(func(time.Time) { m.core.UpdateNodes(nodes) }) },
		Preemption:   func(records.Preemption) { m.Logger.Info("the cluster has given notice of preemption") },
		Error:        m.abort,
	}
}

// exited tells the book of tasks first, since whether a worker is replaced
// depends on the tasks that it leaves.
func (m *master) exited(id records.ContainerID, exit reconcile.Exit, now time.Time) {
	service := m.core.ServiceOf(id)
	if exit.Status != records.ExitSuccess {
		m.Logger.Info("container ended", "container", id, "service", service, "status", exit.Status, "diagnostics", exit.Diagnostics)
	}
	if book := m.books[service]; book != nil {
		exit.TaskFault = book.ContainerEnded(id, exit.ClusterFault)
		m.core.UpdateTasks(service, book.Progress(), book.Failure)
	}
	m.core.Exited(id, exit, now)
}

// perform carries out effects without blocking. The caller holds mu.
func (m *master) perform(effects reconcile.Effects, batch *journalfile.Batch) {
	for _, operation := range effects.Operations {
		m.apply(operation)
	}
	// A container that the library no longer holds has ended, and its exit is on its way.
	for _, launch := range effects.Launches {
		if container, held := m.cluster.Container(launch.Container); held {
			m.Logger.Debug("launching", "name", launch.Name, "container", container.ID, "node", container.Node)
			container.Launch(m.launchOf(launch))
		}
	}
	for _, id := range effects.Stops {
		if container, held := m.cluster.Container(id); held {
			container.Stop()
		}
	}
	for _, id := range effects.Lost {
		m.exited(id, reconcile.Exit{Status: records.ExitAborted, Diagnostics: "It did not outlive the previous master.", ClusterFault: true}, time.Now())
		m.wake()
	}
	if assigned := effects.Assigned; len(assigned) > 0 {
		m.background.Go(func() {
			if batch.Wait(m.ctx) == nil {
				m.update(func(time.Time) { m.core.Recorded(assigned) })
			}
		})
	}
	if probes := effects.Probes; len(probes) > 0 {
		m.background.Go(func() { m.probeAll(probes) })
	}
	for _, service := range effects.Overdue {
		m.background.Go(func() {
			explanation := m.explain(m.ctx)
			m.update(func(now time.Time) { m.core.GiveUp(service, explanation, now) })
		})
	}
}

func (m *master) apply(operation operations.Operation) {
	m.Logger.Trace("applying", "operation", operation)
	_, err := m.cluster.Handle(operation)
	if err == nil || m.cluster.Err() != nil {
		return
	}
	if request, isRequest := operation.(operations.Request); isRequest {
		m.core.Refused(request.Request.Tag, err.Error())
		m.wake()
		return
	}
	m.Logger.Warn("operation failed", "operation", operation, "error", err)
}

func (m *master) explain(ctx context.Context) records.Explanation {
	ctx, cancel := context.WithTimeout(ctx, explainTime)
	defer cancel()
	return m.cluster.Explain(ctx)
}

func (m *master) probeAll(ids []records.ContainerID) {
	var probes errgroup.Group
	probes.SetLimit(parallelProbes)
	for _, id := range ids {
		probes.Go(func() error {
			m.probe(id)
			return nil
		})
	}
	_ = probes.Wait() // None fails.
}

// probe asks a node whether an adopted container was ever started. Silence
// proves nothing, so it asks until the node answers or is declared lost.
func (m *master) probe(id records.ContainerID) {
	for {
		container, held := m.cluster.Container(id)
		if !held {
			return
		}
		_, err := container.Status(m.ctx)
		switch {
		case err == nil:
			m.update(func(now time.Time) { m.core.Started(id, now) })
			return
		case errors.Is(err, records.ErrNotFound):
			m.update(func(time.Time) { m.core.NeverStarted(id) })
			return
		case clock.Sleep(m.ctx, retryPause) != nil:
			return
		}
		m.Logger.Warn("cannot tell whether an adopted container runs", "container", id, "error", err)
	}
}

func (m *master) watchNodes() {
	for retry := retryPause; ; {
		nodes, err := m.cluster.Nodes(m.ctx)
		next := nodeRefresh
		if err == nil {
			m.update(func(time.Time) { m.core.UpdateNodes(nodes) })
		} else if m.ctx.Err() == nil {
			m.Logger.Warn("cannot list the nodes, which anti-affinity and blacklisting need", "error", err)
			next, retry = retry, min(2*retry, nodeRefresh)
		}
		if clock.Sleep(m.ctx, next) != nil {
			return
		}
	}
}
