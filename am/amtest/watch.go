package amtest

import (
	"context"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/records"
)

// awaitTimeout is how long the Await methods wait before they fail the test.
const awaitTimeout = time.Minute

// Container is a container that a master has launched.
type Container struct {
	records.Container
	// Launch is the one that it runs now, which an upgrade or a rollback changes.
	Launch records.Launch
	// Signals is set for Options.Run, and brings each TERM and QUIT. KILL ends the context instead.
	Signals <-chan records.Signal
}

// Heartbeat is what a master sent.
type Heartbeat struct {
	Attempt records.AttemptID
	records.AllocateRequest
}

// Heartbeats lists, in order, the heartbeats that asked for, updated, released,
// blacklisted or reported something. Replays and refused ones are left out.
func (c *Cluster) Heartbeats() []Heartbeat {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.heartbeats)
}

// Asks lists what the resource manager now holds of the masters' requests, with rounded sizes. The
// oldest application comes first, and its asks are in the order in which they will be served.
func (c *Cluster) Asks() []records.Ask { return c.holdings().Asks }

// Pending counts the containers that masters still ask for.
func (c *Cluster) Pending() (count int) {
	for _, ask := range c.Asks() {
		if ask.Location == records.AnyLocation {
			count += ask.Count
		}
	}
	return count
}

// Running lists the containers that masters have launched and that have not ended, oldest first.
func (c *Cluster) Running() []Container {
	var running []Container
	for _, held := range c.holdings().Containers {
		if launch, found := c.rm.NodeManager(held.Container.Node).Launch(held.Container.ID); found {
			running = append(running, Container{Container: held.Container, Launch: launch})
		}
	}
	return running
}

// AwaitPending waits until Pending is exactly count. It ends the test after a minute.
func (c *Cluster) AwaitPending(count int) {
	c.t.Helper()
	if !c.await(func() bool { return c.Pending() == count }) {
		c.t.Fatalf("amtest: waited %s for %d pending containers, and there are %d", awaitTimeout, count, c.Pending())
	}
}

// AwaitRunning waits until exactly count containers run, and lists them. It ends the test after a minute.
func (c *Cluster) AwaitRunning(count int) (running []Container) {
	c.t.Helper()
	if !c.await(func() bool { running = c.Running(); return len(running) == count }) {
		c.t.Fatalf("amtest: waited %s for %d running containers, and there are %d, with %d pending", awaitTimeout, count, len(running), c.Pending())
	}
	return running
}

// Exit acts as if a running container's process had exited with this status. That ends the container,
// unless its node retries the command or rolls back an upgrade.
func (c *Cluster) Exit(id records.ContainerID, status records.ExitStatus) {
	c.t.Helper()
	for _, node := range c.rm.Nodes() {
		if c.rm.NodeManager(node.ID).Exit(id, status, "") == nil {
			return
		}
	}
	c.t.Errorf("amtest: %s is not running", id)
}

func (c *Cluster) await(done func() bool) bool {
	timeout := time.After(awaitTimeout)
	for {
		c.mu.Lock()
		changed := c.changed
		c.mu.Unlock()
		if done() {
			return true
		}
		select {
		case <-changed:
		case <-timeout:
			return done()
		}
	}
}

func (c *Cluster) holdings() (all rm.Holdings) {
	c.rm.Do(func(core *rm.Core) {
		for _, app := range unfinished(core) {
			holdings := core.Holdings(app)
			all.Asks, all.Containers = append(all.Asks, holdings.Asks...), append(all.Containers, holdings.Containers...)
		}
	})
	return all
}

func unfinished(core *rm.Core) []records.ApplicationID {
	var ids []records.ApplicationID
	states := []records.ApplicationState{records.ApplicationAccepted, records.ApplicationRunning}
	for _, app := range core.Applications(records.ApplicationFilter{States: states}) {
		ids = append(ids, app.ID)
	}
	return ids
}

// observe records an event in the resource manager, and wakes the Await methods. They need the
// resource manager's lock to look, so they see its state only after it has dealt with the event.
func (c *Cluster) observe(record func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	record()
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *Cluster) sawHeartbeat(attempt records.AttemptID, sent records.AllocateRequest) {
	c.observe(func() {
		if len(sent.Asks)+len(sent.Updates)+len(sent.Release)+len(sent.BlacklistAdd)+len(sent.BlacklistRemove)+len(sent.NodeFailures) > 0 {
			c.heartbeats = append(c.heartbeats, Heartbeat{attempt, sent})
		}
	})
}

func (c *Cluster) sawStart(granted records.Container) {
	c.observe(func() {
		if c.options.Run == nil {
			return
		}
		ctx, cancel := context.WithCancel(c.ctx)
		c.simulated[granted.ID] = cancel
		c.spawn(func() { c.runSimulated(ctx, granted) })
	})
}

// runSimulated calls Options.Run for each run of a container's command.
func (c *Cluster) runSimulated(ctx context.Context, granted records.Container) {
	c.rm.NodeManager(granted.Node).Play(ctx, granted.ID, func(ctx context.Context, launch records.Launch, signals <-chan records.Signal) records.ExitStatus {
		return c.options.Run(ctx, Container{Container: granted, Launch: launch, Signals: signals})
	})
}

func (c *Cluster) sawEnd(id records.ContainerID) {
	c.observe(func() {
		if cancel := c.simulated[id]; cancel != nil {
			cancel()
			delete(c.simulated, id)
		}
	})
}
