package amtest

import (
	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/records"
)

func (c *Cluster) inject(change func(*rm.Faults)) {
	c.rm.Do(func(core *rm.Core) { core.Inject(change) })
}

// HoldGrants leaves every request pending, until Grant or ResumeGrants.
func (c *Cluster) HoldGrants() {
	c.inject(func(f *rm.Faults) { f.Held, f.Allowance = true, 0 })
}

// Grant lets count more containers be granted, in the scheduler's order, and
// holds the rest. Those that nobody wants yet are granted when asked for.
func (c *Cluster) Grant(count int) {
	c.inject(func(f *rm.Faults) { f.Held, f.Allowance = true, f.Allowance+count })
}

// ResumeGrants stops holding grants.
func (c *Cluster) ResumeGrants() {
	c.inject(func(f *rm.Faults) { f.Held, f.Allowance = false, 0 })
}

// RoundSizes replaces Options.Minimum for the requests to come.
func (c *Cluster) RoundSizes(minimum records.Resource) {
	c.rm.Do(func(core *rm.Core) { core.SetMinimum(minimum) })
}

// OverAllocate adds to each of the next count grants a second container that nobody asked for, if
// its node has room. YARN does this routinely.
func (c *Cluster) OverAllocate(count int) {
	c.inject(func(f *rm.Faults) { f.Surplus = count })
}

// RepeatCompletions sends each completion again with the next heartbeat's reply.
func (c *Cluster) RepeatCompletions(on bool) {
	c.inject(func(f *rm.Faults) { f.RepeatCompletions = on })
}

// ReorderCompletions sends completions newest first. Of several in one reply,
// the oldest waits for the next.
func (c *Cluster) ReorderCompletions(on bool) {
	c.inject(func(f *rm.Faults) { f.ReorderCompletions = on })
}

// FailLaunches has nodes accept the next count launches and then end them with
// records.ExitUnknown, as when a file cannot be fetched.
func (c *Cluster) FailLaunches(count int) {
	c.inject(func(f *rm.Faults) { f.FailedLaunches = count })
}

// RestartRM restarts the resource manager as YARN does with recovery on.
// Running containers stay. Registrations, requests, blacklists and unlaunched
// grants are forgotten without a word, and recent completions come again.
func (c *Cluster) RestartRM() { c.rm.Do((*rm.Core).Restart) }

// RollTokens sends masters new tokens. The old ones fail 15 minutes later.
func (c *Cluster) RollTokens() { c.rm.Do((*rm.Core).RollTokens) }

// WarnOfPreemption gives a master notice that a container will be taken back.
func (c *Cluster) WarnOfPreemption(id records.ContainerID) {
	c.t.Helper()
	c.onContainer(id, (*rm.Core).WarnOfPreemption)
}

// WithdrawPreemption tells a master that a container under notice may stay after all.
func (c *Cluster) WithdrawPreemption(id records.ContainerID) {
	c.t.Helper()
	c.onContainer(id, (*rm.Core).WithdrawPreemption)
}

// Preempt takes a container back now, with records.ExitPreempted.
func (c *Cluster) Preempt(id records.ContainerID) {
	c.t.Helper()
	c.onContainer(id, (*rm.Core).Preempt)
}

func (c *Cluster) onContainer(id records.ContainerID, act func(*rm.Core, records.ContainerID) bool) {
	c.t.Helper()
	var found bool
	c.rm.Do(func(core *rm.Core) { found = act(core, id) })
	if !found {
		c.t.Errorf("amtest: no master holds %s", id)
	}
}

// AskShutdown asks every master to end. What they hold at that point does not count as a leak.
func (c *Cluster) AskShutdown() {
	c.rm.Do(func(core *rm.Core) {
		c.mu.Lock()
		for _, app := range unfinished(core) {
			c.askedToShutDown[app] = true
		}
		c.mu.Unlock()
		core.AskShutdown()
	})
}
