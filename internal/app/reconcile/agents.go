package reconcile

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// agentState is what a container's agent has reported, and what it has been allowed.
type agentState struct {
	Ports []int `json:"ports,omitempty"`
	// Prepared is the gang's generation that it last reported, Cleared the last in which it could run its
	// command, and Exited the last in which that ended by itself. Each is absent until there has been one.
	Prepared *int `json:"prepared,omitempty"`
	Cleared  *int `json:"cleared,omitempty"`
	Exited   *int `json:"exited,omitempty"`
	// Passed means that it is ready by its own word, and waits to be listed.
	Passed bool `json:"passed,omitempty"`
	// Succeeded means that its command has exited 0 in the generation that it was cleared for.
	Succeeded bool `json:"succeeded,omitempty"`
}

func is(number *int, wanted int) bool { return number != nil && *number == wanted }

// isCleared reports whether the container's command may run at present.
func (c *container) isCleared() bool {
	return !c.spec.AwaitsPeers() || is(c.agent.Cleared, c.instance.group.generation.Number)
}

// awaitReady moves a started instance on, and fails it if it is not ready in time.
func (r *Reconciler) awaitReady(in *instance, now time.Time) {
	c := in.container
	if !c.spec.HasAgent() {
		r.move(in, ready)
		return
	}
	r.move(in, running)
	if check := c.spec.Ready; check != nil && !check.Timeout.IsZero() && c.isCleared() {
		generation := in.group.generation.Number
		r.at(now.Add(check.Timeout.Duration), func(now time.Time) {
			if in.container == c && in.state == running && !c.stopping && !c.agent.Passed && in.group.generation.Number == generation {
				r.condemn(c, fmt.Sprintf("%s %s", api.NeverReady, check.Timeout), now)
			}
		})
	}
}

// Ready takes a container's word that it has passed its check.
func (r *Reconciler) Ready(id records.ContainerID, now time.Time) error {
	in := r.holder(id)
	if in == nil || in.state < starting {
		return notRunning(id)
	}
	r.Running(id, now)
	r.move(in, ready)
	return nil
}

func notRunning(id records.ContainerID) error {
	return records.Refusal(records.ErrNotFound, "%s is not running for this application", id)
}

// Report takes all that a container's agent has to tell.
func (r *Reconciler) Report(id records.ContainerID, report api.AgentReport, now time.Time) error {
	c := r.containers[id]
	switch {
	case c != nil && c.stopping:
		return nil
	case c == nil || c.instance.state < starting:
		return notRunning(id)
	case len(report.Ports) != len(c.spec.Ports) || slices.ContainsFunc(report.Ports, func(port int) bool { return port < 1 || port > math.MaxUint16 }):
		return records.Refusal(records.ErrInvalid, "a report of %s needs %d ports, each from 1 to %d", id, len(c.spec.Ports), math.MaxUint16)
	case len(report.Failure) > api.MaxFailureBytes:
		return records.Refusal(records.ErrTooLarge, "the failure is over the limit of %d bytes", api.MaxFailureBytes)
	}
	in, g := c.instance, c.instance.group
	r.Running(id, now)
	r.markForReview(g)
	if report.Exit != nil && g.restartsTogether() && !r.ending() {
		r.commandExited(c, *report.Exit, now)
	}
	if c.spec.AwaitsPeers() && report.Generation != g.generation.Number {
		return nil // The rest is about a run that is being stopped.
	}
	if c.agent.Ports = report.Ports; c.spec.AwaitsPeers() {
		c.agent.Prepared = &report.Generation
	}
	switch {
	case !c.isCleared() || c.agent.Succeeded:
	case report.Failure != "" && !r.ending():
		r.condemn(c, report.Failure, now)
	case report.Ready != nil && *report.Ready:
		r.list(c, now)
	case report.Ready != nil:
		c.agent.Passed = false
		r.move(in, unready)
	}
	return nil
}

// SetReportDelay takes how long after a launch the master's death can still abort a container. YARN keeps
// for the next attempt only those that a node has reported, and tells nobody when that has happened.
func (r *Reconciler) SetReportDelay(delay time.Duration) { r.reportDelay = delay }

// list makes an instance ready. One with ports waits until it would outlive the master, since clients
// could not be told of its end while there is none.
func (r *Reconciler) list(c *container, now time.Time) {
	in, safe := c.instance, c.started.Add(r.reportDelay)
	r.unsaved.instance(in)
	if c.agent.Passed = len(c.spec.Ports) > 0 && in.state != ready && (c.missing || now.Before(safe)); !c.agent.Passed {
		r.move(in, ready)
	} else if !c.missing {
		r.at(safe, func(now time.Time) {
			if r.holder(c.id) != nil && c.agent.Passed {
				r.list(c, now)
			}
		})
	}
}

// Orders says what a container's agent is to do.
func (r *Reconciler) Orders(id records.ContainerID) (api.Orders, error) {
	c := r.containers[id]
	if c == nil {
		return api.Orders{}, notRunning(id)
	}
	if queue := c.instance.group.tasks; queue != nil {
		if task, found := queue.Superseded(id.String()); found {
			return api.Orders{Version: int64(2 + task), Order: api.OrderAbandon, Task: &task}, nil
		}
		return api.Orders{Version: 1, Order: api.OrderRun}, nil
	}
	generation := c.instance.group.generation
	orders := api.Orders{Order: api.OrderPrepare, Generation: generation.Number}
	switch {
	case c.stage == exitOrdered:
		orders.Order = api.OrderExit
	case c.isCleared():
		orders.Order, orders.WorldSize, orders.Peers = api.OrderRun, generation.Size, generation.Peers
	}
	kinds := []api.Order{api.OrderPrepare, api.OrderRun, api.OrderExit}
	orders.Version = int64(1 + len(kinds)*orders.Generation + slices.Index(kinds, orders.Order))
	return orders, nil
}

// notifyAgent has the caller wake an agent that may be waiting for its orders to change.
func (r *Reconciler) notifyAgent(c *container) {
	r.effects.Notified = append(r.effects.Notified, c.id)
}
