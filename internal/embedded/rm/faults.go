package rm

import (
	"slices"

	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/records"
)

// Faults makes the resource manager do on demand what YARN does now and then.
type Faults struct {
	// Held stops grants once Allowance more have been made. Masters still get their own
	// containers.
	Held      bool
	Allowance int
	// Surplus is how many of the next grants come with an extra container that nobody asked
	// for.
	Surplus int
	// FailedLaunches is how many of the next starts are accepted and then end
	// with records.ExitUnknown, as when a file cannot be localised.
	FailedLaunches int
	// RepeatCompletions sends each completion again with the next response.
	RepeatCompletions bool
	// ReorderCompletions sends completions newest first and, of several, keeps
	// the oldest for the next response.
	ReorderCompletions bool
	// PlacementProcessor gives up on constrained asks that cannot be granted within their heartbeat,
	// as YARN's handler of that name does. Otherwise they wait, as under its handler "scheduler".
	PlacementProcessor bool
	// ForgottenUpdates is how many of the next updates are refused as if their containers were
	// unknown, as they are until their nodes have reported to a restarted resource manager.
	ForgottenUpdates int
}

func (f *Faults) takeForgottenUpdate() bool {
	forgotten := f.ForgottenUpdates > 0
	if forgotten {
		f.ForgottenUpdates--
	}
	return forgotten
}

// Inject changes the faults in force.
func (c *Core) Inject(change func(*Faults)) {
	change(&c.faults)
	c.mustSchedule = true
}

// SetMinimum changes Config.Minimum for the asks to come.
func (c *Core) SetMinimum(minimum records.Resource) {
	c.config.Minimum = minimum
	c.config = c.config.withDefaults()
}

func (f *Faults) grantLimit() int {
	if f.Held {
		return max(f.Allowance, 0)
	}
	return scheduler.Unlimited
}

// injectAfter applies the faults that follow a grant.
func (c *Core) injectAfter(grant *scheduler.Grant) {
	if grant.Master {
		return
	}
	if c.faults.Held {
		c.faults.Allowance--
	}
	// YARN's surplus comes of counts that are sent again, which those of constrained asks never are.
	if c.faults.Surplus <= 0 || grant.Constrained {
		return
	}
	// The extra container goes on the same node, which is known to suit the ask's hosts, racks
	// and label.
	n := c.nodeNamed[string(grant.Node)]
	like := records.Ask{Priority: grant.Priority, RequestID: grant.RequestID, Resource: grant.Resource, Location: n.spec.Name, Label: n.spec.Label}
	if extra := c.scheduler.Place(grant.App, like); extra != nil {
		c.faults.Surplus--
		c.addContainer(extra)
	}
}

func (c *Core) injectAtStart(held *container) {
	if c.faults.FailedLaunches > 0 {
		c.faults.FailedLaunches--
		c.reclaim(held, records.ExitUnknown, "the node failed to launch the container")
	}
}

// completionsToSend applies the faults that reorder and repeat completions. It returns those to
// send now, and leaves any others in the application's inbox.
func (c *Core) completionsToSend(app *application, news inbox) []records.ContainerStatus {
	fresh := news.completed
	if c.faults.ReorderCompletions && len(fresh) > 1 {
		app.inbox.completed, fresh = []records.ContainerStatus{fresh[0]}, fresh[1:]
		slices.Reverse(fresh)
	}
	if c.faults.RepeatCompletions {
		app.inbox.repeated = slices.Clone(fresh)
	}
	if !app.inbox.empty() {
		c.notify(app)
	}
	return append(fresh, news.repeated...)
}

// Restart imitates a restart of YARN's resource manager with work-preserving recovery. Running
// containers stay. Registrations, asks, blacklists, unstarted grants and unused updates are forgotten, and
// masters are not told which. The last completions are sent again.
func (c *Core) Restart() {
	c.epoch++
	for _, app := range c.live {
		a := app.attempt
		c.clearAsks(app)
		c.scheduler.ClearBlacklist(app.id())
		ran := func(status records.ContainerStatus) bool {
			return !slices.ContainsFunc(app.inbox.granted, func(held *container) bool { return held.ID == status.ID })
		}
		var completed []records.ContainerStatus
		for _, status := range slices.Concat(a.last.Completed, app.inbox.completed) {
			if ran(status) {
				completed = append(completed, status)
			}
		}
		for _, held := range sorted(app.containers) {
			if !held.started {
				c.freeContainer(held)
			} else {
				c.forgetUnusedUpdate(held)
			}
		}
		app.inbox = inbox{completed: completed, shutdown: app.inbox.shutdown || a.last.Shutdown}
		// The master may not have received the response that held its new token, so that is
		// sent again.
		if !a.last.MasterToken.IsZero() {
			a.generation = -1
		}
		a.registered, a.last = false, records.AllocateResponse{}
		c.notify(app)
	}
	c.mustSchedule = true
}

// WarnOfPreemption tells a container's master that the container will be taken back, and
// reports whether there is such a container.
func (c *Core) WarnOfPreemption(id records.ContainerID) bool {
	held := c.container(id)
	if held == nil || held.app.ended() {
		return false
	}
	notices := &held.app.inbox.preemption.Strict
	*notices = append(*notices, id)
	c.notify(held.app)
	return true
}

// AskShutdown asks every master to end.
func (c *Core) AskShutdown() {
	for _, app := range c.live {
		app.inbox.shutdown = true
		c.notify(app)
	}
}
