package rm

import (
	"container/list"
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/records"
)

type container struct {
	records.Container // without its token
	app               *application
	node              *node
	grant             *scheduler.Grant // nil if the container is opportunistic, or has ended
	created           time.Time
	delivered         time.Time     // when the master was told of it
	expiry            *list.Element // its entry in Core.unstarted, from when it is delivered until it is started
	started, ended    bool

	onNode         onNode
	increased      time.Time
	increaseExpiry *list.Element // its entry in Core.unusedIncreases, until its node hears of the increase
	oldestVersion  int32         // the tokens of versions below this have expired
}

// count adds a container to the totals of its application and node, or with -1 takes it out. As on
// YARN, an opportunistic container is not counted as used.
func (held *container) count(sign int, now time.Time) {
	size, app, n := held.Resource.Times(sign), held.app, held.node
	app.charge = app.chargeAt(now)
	if !held.Opportunistic {
		app.report.Used, n.used = app.report.Used.Add(size), n.used.Add(size)
	}
	if held.Opportunistic || held.started {
		n.busy = n.busy.Add(size)
	}
}

// markStarted notes that the node runs the container, for which it may end opportunistic ones.
func (c *Core) markStarted(held *container) {
	held.count(-1, c.now)
	held.started, held.onNode = true, onNodeOf(held.Container)
	held.count(1, c.now)
	c.makeRoom(held.node)
}

func sorted(containers map[records.ContainerID]*container) []*container {
	return slices.SortedFunc(maps.Values(containers), func(a, b *container) int { return a.ID.Compare(b.ID) })
}

func completion(id records.ContainerID, exit records.ExitStatus, diagnostics string) records.ContainerStatus {
	return records.ContainerStatus{ID: id, State: records.ContainerComplete, ExitStatus: exit, Diagnostics: diagnostics}
}

// container finds a live container. It returns nil for one that has ended or never existed.
func (c *Core) container(id records.ContainerID) *container {
	if app := c.apps[id.Attempt.Application]; app != nil {
		return app.containers[id]
	}
	return nil
}

// addContainer creates the container for one of the scheduler's grants.
func (c *Core) addContainer(grant *scheduler.Grant) {
	app := c.apps[grant.App]
	held := c.newContainer(app, c.nodeNamed[string(grant.Node)], records.Container{
		Resource: grant.Resource, Priority: grant.Priority, RequestID: grant.RequestID, AllocationTags: grant.AllocationTags,
	})
	held.grant, grant.Container = grant, held.ID
	if grant.Master {
		c.launchMaster(app, held)
		return
	}
	app.inbox.granted = append(app.inbox.granted, held)
	c.notify(app)
}

// newContainer gives a container its id and its node, and counts it.
func (c *Core) newContainer(app *application, n *node, granted records.Container) *container {
	app.attempt.lastSequence++
	granted.ID, granted.Node, granted.NodeAddress = records.NewContainerID(app.attempt.ID, c.epoch, app.attempt.lastSequence), n.id, n.address
	held := &container{Container: granted, app: app, node: n, created: c.now}
	app.containers[held.ID], n.containers[held.ID] = held, held
	held.count(1, c.now)
	app.report.Containers++
	c.totals.Granted++
	return held
}

// deliver hands a grant to its master, who from now on has ContainerExpiry to start it.
func (c *Core) deliver(held *container) records.Container {
	held.delivered = c.now
	if !held.ended {
		held.expiry = c.unstarted.PushBack(held)
	}
	granted := held.Container
	granted.Token = c.signer.issue(kindContainer, held.Node, claim{held.ID.Attempt, held.ID.Number})
	return granted
}

func (c *Core) stopExpiry(held *container) {
	if held.expiry != nil {
		c.unstarted.Remove(held.expiry)
		held.expiry = nil
	}
}

// freeContainer forgets a container and gives its room back. Every container ends through it.
// It tells neither the master nor the node.
func (c *Core) freeContainer(held *container) {
	app, n := held.app, held.node
	if held.grant != nil {
		c.scheduler.Release(held.grant)
	} else {
		c.scheduler.CancelGrowth(held.Container) // It may be waiting for a promotion.
	}
	held.grant, held.ended = nil, true
	c.stopUpdateExpiry(held)
	c.stopExpiry(held)
	delete(app.containers, held.ID)
	delete(n.containers, held.ID)
	held.count(-1, c.now)
	app.report.Containers--
	c.totals.Released++
	if observe := c.config.Observer.End; observe != nil {
		observe(held.ID)
	}
	c.mustSchedule = true
	if n.state == records.NodeDecommissioning && len(n.containers) == 0 {
		c.retire(n, records.NodeShutdown, "drained")
	}
}

// complete ends a container, and tells its master.
func (c *Core) complete(held *container, status records.ContainerStatus) {
	c.freeContainer(held)
	switch app := held.app; {
	case held == app.attempt.master:
		c.masterExited(app, status)
	case !app.ended():
		app.inbox.completed = append(app.inbox.completed, status)
		c.notify(app)
	}
}

// reclaim ends a container by the resource manager's own decision. As on YARN,
// the room is free and the master is told before the processes have gone.
func (c *Core) reclaim(held *container, exit records.ExitStatus, diagnostics string) {
	if held.ended {
		return // It ended along with its master, earlier in the caller's loop.
	}
	status := completion(held.ID, exit, diagnostics)
	c.orderStop(held, status)
	c.complete(held, status)
}

func (c *Core) orderStop(held *container, status records.ContainerStatus) {
	if held.started {
		c.effects.Stop = append(c.effects.Stop, ContainerStop{Node: held.Node, Status: status})
	}
}

// StartContainer checks a master's right to start a container on a node, and
// records the start. It returns the container as granted, and its owner.
func (c *Core) StartContainer(caller records.AttemptID, node records.NodeID, shown records.Container) (records.Container, string, error) {
	id := shown.ID
	audience := node
	if shown.Version > 0 {
		audience = c.updateAudience(node, shown.Version)
	}
	if bearer, valid := c.signer.verify(kindContainer, audience, shown.Token); !valid || bearer != (claim{id.Attempt, id.Number}) {
		return shown, "", records.Refusal(records.ErrDenied, "the token does not grant %s on %s", id, node)
	}
	if caller.Application != id.Attempt.Application {
		return shown, "", records.Refusal(records.ErrDenied, "%s cannot start %s, which is another application's", caller, id)
	}
	held := c.container(id)
	switch {
	case held == nil && id.Epoch() < c.epoch:
		return shown, "", records.Refusal(records.ErrInvalidContainer, "%s was granted before the resource manager restarted", id)
	case held == nil:
		return shown, "", records.Refusal(records.ErrInvalidContainer, "the grant of %s has expired, or was released or taken back", id)
	case held.started:
		return shown, "", records.Refusal(records.ErrAlreadyStarted, "%s is already started on %s", id, node)
	}
	c.markStarted(held)
	c.stopExpiry(held)
	if observe := c.config.Observer.Start; observe != nil {
		observe(held.Container)
	}
	c.injectAtStart(held)
	return held.Container, held.app.report.User, nil
}

// ContainerExited handles a node's report that a container has ended. It ignores a container
// that the resource manager has reclaimed already.
func (c *Core) ContainerExited(status records.ContainerStatus) {
	switch held := c.container(status.ID); {
	case held == nil:
	case held.node.silence != nil:
		held.node.unreported = append(held.node.unreported, status)
	default:
		c.complete(held, status)
	}
}

// preempt acts on the scheduler's decisions about containers that it wants back.
func (c *Core) preempt(decisions scheduler.Decisions) {
	for _, grant := range decisions.Noticed {
		if app := c.apps[grant.App]; !app.ended() {
			app.inbox.preemption.Negotiable = append(app.inbox.preemption.Negotiable, grant.Container)
			c.notify(app)
		}
	}
	for _, grant := range decisions.Spared {
		c.WithdrawPreemption(grant.Container)
	}
	for _, grant := range decisions.Preempted {
		c.Preempt(grant.Container)
	}
}

// WithdrawPreemption tells a container's master that the container may stay, and reports whether
// there is such a container.
func (c *Core) WithdrawPreemption(id records.ContainerID) bool {
	held := c.container(id)
	if held == nil || held.app.ended() {
		return false
	}
	notices, same := &held.app.inbox.preemption, func(other records.ContainerID) bool { return other == id }
	notices.Strict, notices.Negotiable = slices.DeleteFunc(notices.Strict, same), slices.DeleteFunc(notices.Negotiable, same)
	notices.Withdrawn = append(notices.Withdrawn, id)
	c.notify(held.app)
	return true
}

// Preempt takes a container back now, and reports whether there was one.
func (c *Core) Preempt(id records.ContainerID) bool {
	held := c.container(id)
	if held == nil {
		return false
	}
	c.totals.Preempted++
	c.reclaim(held, records.ExitPreempted, "Container preempted by scheduler")
	return true
}
