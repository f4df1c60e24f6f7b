package rm

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/records"
)

// A master can change a container's size, or whether it is opportunistic. A decrease or a demotion
// takes effect at once. An increase or a promotion waits for room, and then lasts only if the master
// gives the new token to the node.

// ContainerResize is a running container's new limit.
type ContainerResize struct {
	Node     records.NodeID
	ID       records.ContainerID
	Resource records.Resource
}

func checkUpdates(updates []records.ContainerUpdate) error {
	for _, update := range updates {
		if !slices.Contains([]records.UpdateType{records.Increase, records.Decrease, records.Promote, records.Demote}, update.Type) {
			return records.Refusal(records.ErrInvalid, "%.100q is not a type of update", update.Type)
		}
	}
	return nil
}

func (c *Core) applyUpdates(app *application, updates []records.ContainerUpdate) {
	for _, update := range updates {
		held := app.containers[update.ID]
		var refusal records.RefusedUpdate
		switch {
		case held == nil || held == app.attempt.master || c.faults.takeForgottenUpdate():
			refusal.Reason = records.UpdateUnknownContainer
		case update.Version != held.Version:
			refusal.Reason, refusal.Version = records.UpdateWrongVersion, held.Version
		case update.Type == records.Promote || update.Type == records.Demote:
			refusal = c.changeType(held, update.Type)
		default:
			refusal = c.resize(held, update)
		}
		if refusal.Reason != "" {
			refusal.ID = update.ID
			app.inbox.refusedUpdates = append(app.inbox.refusedUpdates, refusal)
		}
		c.mustSchedule = true
	}
}

func refusedUpdate(reason records.UpdateRefusal, format string, args ...any) records.RefusedUpdate {
	return records.RefusedUpdate{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (c *Core) resize(held *container, update records.ContainerUpdate) records.RefusedUpdate {
	if err := c.checkFeature(Resizing); err != nil {
		return refusedUpdate(records.UpdateUnsupported, "%v", err)
	}
	if held.Opportunistic {
		return refusedUpdate(records.UpdateUnsupported, "an opportunistic container cannot be resized")
	}
	if update.Type == records.Decrease {
		// The present size is the limit, since the cluster's may have fallen below it.
		size, err := c.round(update.Resource, held.Resource)
		if err != nil {
			return refusedUpdate(records.UpdateOutOfRange, "%s is no decrease from %s", update.Resource, held.Resource)
		}
		c.scheduler.CancelGrowth(held.Container)
		c.shrink(held, records.Decrease, size)
		return records.RefusedUpdate{}
	}
	if update.Resource.FitsIn(held.Resource) {
		c.scheduler.CancelGrowth(held.Container) // As on YARN, there is no answer.
		return records.RefusedUpdate{}
	}
	size, err := c.round(update.Resource, c.maximum(held.app.report.Queue))
	switch {
	case err != nil:
		return refusedUpdate(records.UpdateOutOfRange, "%v", err)
	case !held.Resource.FitsIn(size):
		return refusedUpdate(records.UpdateOutOfRange, "%s is no increase from %s", size, held.Resource)
	case !size.FitsIn(held.node.spec.Capacity):
		return refusedUpdate(records.UpdateOutOfRange, "asked for %s, and the node %s has %s", size, held.Node, held.node.spec.Capacity)
	}
	c.scheduler.AskToGrow(held.Container, held.grant, size.Sub(held.Resource))
	return records.RefusedUpdate{}
}

func (c *Core) changeType(held *container, how records.UpdateType) records.RefusedUpdate {
	switch err := c.checkFeature(OpportunisticContainers); {
	case held.Opportunistic == (how == records.Demote):
		// As on YARN, there is no answer.
	case how == records.Promote:
		c.scheduler.AskToGrow(held.Container, nil, held.Resource)
	case err != nil:
		return refusedUpdate(records.UpdateUnsupported, "%v", err)
	default:
		c.WithdrawPreemption(held.ID)
		c.shrink(held, records.Demote, held.Resource)
	}
	return records.RefusedUpdate{}
}

// shrink makes a decrease or a demotion, of which the node hears at once.
func (c *Core) shrink(held *container, how records.UpdateType, size records.Resource) {
	c.takeBack(held, size, how == records.Demote)
	c.announceUpdate(held, how)
	c.tellNode(held)
}

// takeBack leaves a container with no more than it has.
func (c *Core) takeBack(held *container, size records.Resource, opportunistic bool) {
	switch {
	case held.grant == nil:
	case opportunistic:
		c.scheduler.Release(held.grant)
		held.grant = nil
	default:
		c.scheduler.Resize(held.grant, size)
	}
	held.count(-1, c.now)
	held.Resource, held.Opportunistic = size, opportunistic
	held.count(1, c.now)
	c.mustSchedule = true
}

// grown acts on the scheduler's grant of an increase or a promotion.
func (c *Core) grown(grant *scheduler.Grant) {
	held, how := c.container(grant.Container), records.Increase
	if held.Opportunistic {
		how = records.Promote
	}
	held.count(-1, c.now)
	held.grant, held.Resource, held.Opportunistic = grant, grant.Resource, false
	held.count(1, c.now)
	c.announceUpdate(held, how)
	if c.stopUpdateExpiry(held); how == records.Increase && held.started {
		held.increased, held.increaseExpiry = c.now, c.unusedIncreases.PushBack(held)
	}
	if c.faults.Held {
		c.faults.Allowance--
	}
}

func (c *Core) announceUpdate(held *container, how records.UpdateType) {
	held.Version++
	held.app.inbox.updated = append(held.app.inbox.updated, records.UpdatedContainer{Type: how, Container: c.withUpdateToken(held)})
	c.notify(held.app)
}

// updateAudience ties an update's token to the container's version, and to this run of the resource
// manager, which may give the same version to another update after a restart.
func (c *Core) updateAudience(node records.NodeID, version int32) records.NodeID {
	return records.NodeID(fmt.Sprint(node, " ", c.epoch, " ", version))
}

func (c *Core) withUpdateToken(held *container) records.Container {
	updated := held.Container
	updated.Token = c.signer.issue(kindContainer, c.updateAudience(held.Node, held.Version), claim{held.ID.Attempt, held.ID.Number})
	return updated
}

// tellNode has the container's node catch up with the resource manager.
func (c *Core) tellNode(held *container) {
	c.stopUpdateExpiry(held)
	if held.onNode = onNodeOf(held.Container); held.started {
		c.effects.Resize = append(c.effects.Resize, ContainerResize{Node: held.Node, ID: held.ID, Resource: held.Resource})
	}
}

// UpdateContainer is a node's part of an update: it checks the new token that a master shows it.
// Showing one again is no error.
func (c *Core) UpdateContainer(caller records.AttemptID, node records.NodeID, shown records.Container) error {
	id, held := shown.ID, c.container(shown.ID)
	switch {
	case caller.Application != id.Attempt.Application:
		return records.Refusal(records.ErrDenied, "%s cannot update %s, which is another application's", caller, id)
	case held == nil || !held.started || held.Node != node:
		return records.Refusal(records.ErrNotFound, "%s is not running on %s", id, node)
	case shown.Version < held.oldestVersion:
		return records.Refusal(records.ErrInvalidContainer, "the token for version %d of %s has expired", shown.Version, id)
	case shown.Version <= held.onNode.version:
		return nil
	}
	bearer, valid := c.signer.verify(kindContainer, c.updateAudience(node, shown.Version), shown.Token)
	if !valid || bearer != (claim{id.Attempt, id.Number}) {
		return records.Refusal(records.ErrInvalidContainer, "the token does not grant version %d of %s: the resource manager may have restarted", shown.Version, id)
	}
	c.tellNode(held)
	return nil
}

// Update passes on the new tokens of containers that the resource manager has changed.
func (s NodeSession) Update(batch []records.Container) []error {
	errs := make([]error, len(batch))
	s.manager.Do(func(c *Core) {
		for i, shown := range batch {
			errs[i] = c.UpdateContainer(s.caller, s.id, shown)
		}
	})
	return errs
}

// resizeOnNodes sets the new limits. The caller holds the lock, which keeps them in order.
func (m *Manager) resizeOnNodes(resizes []ContainerResize) {
	for _, resize := range resizes {
		if err := m.nodeManager(resize.Node).Resize(resize.ID, resize.Resource); err != nil && !errors.Is(err, records.ErrNotFound) {
			m.host.Logger.Warn("cannot resize a container", "container", resize.ID, "error", err)
		}
	}
}

// onNode is a container as its node knows it, which is all that a restarted resource manager learns.
type onNode struct {
	size          records.Resource
	opportunistic bool
	version       int32
}

func onNodeOf(c records.Container) onNode { return onNode{c.Resource, c.Opportunistic, c.Version} }

// forgetUnusedUpdate undoes an increase or a promotion of which the node has not heard.
func (c *Core) forgetUnusedUpdate(held *container) {
	if known := held.onNode; known.version != held.Version {
		c.takeBack(held, known.size, known.opportunistic)
		c.stopUpdateExpiry(held)
		held.Version = known.version
	}
}

func (c *Core) stopUpdateExpiry(held *container) {
	if held.increaseExpiry != nil {
		c.unusedIncreases.Remove(held.increaseExpiry)
		held.increaseExpiry = nil
	}
}

func (c *Core) increaseDeadline() time.Time {
	if first := c.unusedIncreases.Front(); first != nil {
		return first.Value.(*container).increased.Add(c.config.ContainerExpiry)
	}
	return time.Time{}
}

func (c *Core) expireIncrease(held *container) {
	c.scheduler.CancelGrowth(held.Container)
	c.shrink(held, records.Decrease, held.onNode.size)
	held.oldestVersion = held.Version
}
