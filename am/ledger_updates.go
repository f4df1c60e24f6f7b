package am

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/records"
)

// A change to a container's size or execution type has two parts: the resource manager grants it,
// and then the node is given the new token. A caller names a goal, and the ledger works out each
// update that leads there from what it knows at that moment. So it can start again from anywhere.

// containerUpdates is what a container needs once its size or its execution type is to change.
type containerUpdates struct {
	// granted is the resource manager's last word. It has a token until the node has been given that.
	granted records.Container
	// inForce is what the container can count on: the less of granted, and what the node has accepted.
	inForce records.Container
	// stepBack means that the resource manager may have more than granted. A decrease or a demotion
	// then comes first. Those are answered at once, and the answer is the truth.
	stepBack bool

	// goal is being worked on. Next is the latest resize that has been asked for since.
	goal, next *updateGoal
	// asked is the type of the update that the resource manager has yet to answer, if any.
	asked records.UpdateType
	// At most one of these is set: the container is in unsent.updates, its node is being called, or
	// it is in updates.paused.
	dirty, tellingNode, paused bool
}

type updateGoal struct {
	Future[struct{}]
	change Change
	size   records.Resource
	// reached means that the resource manager has granted it.
	reached bool
	// tokenRefused means that the node has refused one token for it already.
	tokenRefused bool
}

// updateQueues is the ledger's state for all containers' updates.
type updateQueues struct {
	// forNodes holds the tokens that the Master has yet to send.
	forNodes []nodeUpdate
	// paused holds the containers to try again at resume, which the resource manager did not know.
	paused []*Container
	resume time.Time
	goals  int
	// wentLast is whether the last heartbeat was their turn.
	wentLast bool
	// ignoresVCores and nodeSizes tell which increases would never be answered.
	ignoresVCores bool
	nodeSizes     map[records.NodeID]records.Resource
}

type nodeUpdate struct {
	container *Container
	granted   records.Container
}

// present is the container as it is now, which the embedded record is only until an update.
func (c *Container) present() records.Container {
	if c.updates != nil {
		return c.updates.inForce
	}
	return c.Container
}

func (c *Container) trackUpdates() *containerUpdates {
	if c.updates == nil {
		c.updates = &containerUpdates{granted: c.Container, inForce: c.Container}
	}
	return c.updates
}

// update starts a change. The size is for ChangeResize alone.
func (l *ledger) update(c *Container, change Change, size records.Resource) *Future[struct{}] {
	goal := &updateGoal{change: change}
	l.updates.goals++
	err := l.checkUpdate(c, change)
	if err == nil && change == ChangeResize {
		goal.size, err = l.newSize(c, size)
	}
	if err != nil {
		l.settleGoal(c, goal, err)
		return &goal.Future
	}
	u := c.trackUpdates()
	if u.goal == nil {
		u.goal = goal
	} else {
		l.settleGoal(c, u.next, ErrCancelled)
		u.next = goal
	}
	l.advanceUpdates(c)
	return &goal.Future
}

func (l *ledger) checkUpdate(c *Container, change Change) error {
	switch {
	case l.closed != nil:
		return l.closed
	case c.phase == phaseEnded || c.stopAsked || c.releaseAsked:
		return ErrEnded
	case c.phase == phaseGranted:
		return fmt.Errorf("%w: nothing has been launched in it", records.ErrInvalid)
	case c.updates != nil && c.updates.goal != nil && (change != ChangeResize || c.updates.goal.change != ChangeResize):
		return fmt.Errorf("%w: the call to %s it has yet to settle", records.ErrInvalid, c.updates.goal.change)
	case change == ChangeResize && c.present().Opportunistic:
		return fmt.Errorf("%w: YARN cannot resize an opportunistic container, so promote it first", errors.ErrUnsupported)
	}
	return nil
}

// newSize fills in the amounts that a resize leaves as they are, or says why it can never be granted.
func (l *ledger) newSize(c *Container, asked records.Resource) (records.Resource, error) {
	present := c.present().Resource
	size := present
	if asked.MemoryMiB != 0 {
		size.MemoryMiB = asked.MemoryMiB
	}
	if asked.VCores != 0 && !l.updates.ignoresVCores {
		size.VCores = asked.VCores
	}
	node, known := l.updates.nodeSizes[c.Node]
	switch {
	case asked.MemoryMiB < 0 || asked.VCores < 0:
		return size, fmt.Errorf("%w: cannot ask for %s", records.ErrInvalidResource, asked)
	case len(asked.Named) > 0 && !(records.Resource{Named: asked.Named}).Equal(records.Resource{Named: present.Named}):
		return size, fmt.Errorf("%w: only memory and vcores can change, and it has %s", errors.ErrUnsupported, present)
	case !size.FitsIn(largerOfEach(l.maximum, present)) && !l.maximum.IsZero():
		return size, fmt.Errorf("%w: asked for %s, and the largest container is %s", records.ErrInvalidResource, size, l.maximum)
	case known && !size.FitsIn(largerOfEach(node, present)):
		return size, fmt.Errorf("%w: asked for %s, and its node has %s", records.ErrInvalidResource, size, node)
	}
	return size, nil
}

func smallerOfEach(a, b records.Resource) records.Resource {
	return records.Resource{MemoryMiB: min(a.MemoryMiB, b.MemoryMiB), VCores: min(a.VCores, b.VCores), Named: maps.Clone(a.Named)}
}

// step returns the next update towards the goal, or one with no type if the goal is granted.
func (u *containerUpdates) step() records.ContainerUpdate {
	goal, granted := u.goal, u.granted
	step := records.ContainerUpdate{ID: granted.ID, Version: granted.Version}
	switch {
	case goal.reached:
	case goal.change == ChangeResize && (u.stepBack || !granted.Resource.FitsIn(goal.size)):
		step.Type, step.Resource = records.Decrease, smallerOfEach(granted.Resource, goal.size)
	case goal.change == ChangeResize && !granted.Resource.Equal(goal.size):
		step.Type, step.Resource = records.Increase, goal.size
	case goal.change == ChangeDemote && (u.stepBack || !granted.Opportunistic),
		goal.change == ChangePromote && u.stepBack && granted.Opportunistic:
		step.Type = records.Demote
	case goal.change == ChangePromote && granted.Opportunistic:
		step.Type = records.Promote
	}
	return step
}

// advanceUpdates queues whatever a container's goal needs next, or settles it. Nodes take updates
// only for what they run, so nothing is done until the launch has been accepted.
func (l *ledger) advanceUpdates(c *Container) {
	for u := c.updates; u != nil && u.goal != nil && !u.tellingNode; {
		step := u.step()
		switch {
		case u.next != nil && u.asked == "" && step.Type == records.Increase:
			// Only an increase that has not been sent can be dropped. YARN cancels one without the
			// lock under which it grants it, and if the two cross, it stops scheduling for everyone.
			l.finishGoal(c, ErrCancelled)
		case c.phase != phaseRunning || u.asked != "" || u.dirty || u.paused:
			return
		case step.Type != "":
			u.dirty, l.unsent.updates = true, append(l.unsent.updates, c)
		case !u.granted.Token.IsZero():
			u.goal.reached = true
			l.tellNode(c)
		default:
			l.finishGoal(c, nil)
		}
	}
}

func (l *ledger) tellNode(c *Container) {
	c.updates.tellingNode = true
	l.updates.forNodes = append(l.updates.forNodes, nodeUpdate{c, c.updates.granted})
}

func (l *ledger) finishGoal(c *Container, err error) {
	u := c.updates
	l.settleGoal(c, u.goal, err)
	u.goal, u.next = u.next, nil
}

func (l *ledger) settleGoal(c *Container, goal *updateGoal, err error) {
	if goal == nil {
		return
	}
	if err != nil {
		err = fmt.Errorf("%s %s: %w", goal.change, c.ID, err)
	}
	l.updates.goals--
	if goal.settle(struct{}{}, err); l.closed == nil {
		l.notify.Changed(c, goal.change, err)
	}
}

// failUpdates settles the changes of a container that has ended, or whose master has.
func (l *ledger) failUpdates(c *Container, cause error) {
	for c.updates != nil && c.updates.goal != nil {
		l.finishGoal(c, cause)
	}
}

// updateAnswered applies a node's answer to a new token.
func (l *ledger) updateAnswered(told nodeUpdate, err error) {
	c, u := told.container, told.container.updates
	u.tellingNode = false
	switch {
	case c.phase == phaseEnded:
	case u.granted.Token.IsZero():
		// A restart has made the goal start again. Even a success proves nothing, since a node gives
		// the same answer if the increase has expired, and the restart may have lost that news.
	case err == nil:
		told.granted.Token = records.Token{}
		if told.granted.Version >= u.granted.Version {
			u.granted, u.stepBack = told.granted, false
		}
		u.inForce = told.granted
		u.limitToGranted()
	case u.goal == nil || !u.goal.reached:
		// The token was an earlier attempt's, or a later update has replaced it.
	case errors.Is(err, records.ErrInvalidContainer) && !u.goal.tokenRefused:
		// The node may hear of a restart of the resource manager before the master does.
		u.forgetUnusedToken()
		u.goal.tokenRefused = true
	case errors.Is(err, records.ErrNotFound):
		l.finishGoal(c, fmt.Errorf("%w: %w", ErrEnded, err))
	default:
		l.finishGoal(c, fmt.Errorf("the change was granted, but its node was not told: %w", err))
	}
	l.advanceUpdates(c)
}

func (u *containerUpdates) limitToGranted() {
	u.inForce.Resource = smallerOfEach(u.inForce.Resource, u.granted.Resource)
	u.inForce.Opportunistic = u.inForce.Opportunistic || u.granted.Opportunistic
}

// forgetUnusedToken goes back to what the node knows, which is all that a restarted resource manager does.
func (u *containerUpdates) forgetUnusedToken() {
	if u.granted.Token.IsZero() {
		return
	}
	if u.granted, u.stepBack = u.inForce, true; u.goal != nil {
		u.goal.reached = false
	}
}

// restartUpdates asks a restarted resource manager again.
func (l *ledger) restartUpdates(c *Container) {
	if u := c.updates; u != nil {
		u.asked = ""
		if u.forgetUnusedToken(); u.goal != nil {
			u.goal.tokenRefused = false
		}
		l.advanceUpdates(c)
	}
}

// inheritUpdates takes the resource manager's word for containers that an earlier attempt changed.
// That attempt may have died with a token that their nodes still need.
func (l *ledger) inheritUpdates(survivors []records.Container) {
	for _, survivor := range survivors {
		c := l.held[survivor.ID]
		if c == nil || survivor.Version == 0 || survivor.ID.Attempt == l.attempt || c.updates != nil && survivor.Version <= c.updates.granted.Version {
			continue
		}
		u := c.trackUpdates()
		u.granted, u.inForce = survivor, survivor
		if u.inForce.Token = (records.Token{}); !survivor.Token.IsZero() && !u.tellingNode && c.phase == phaseRunning {
			l.tellNode(c)
		}
	}
}

// updateReasons says which containers wait for room to grow.
func (l *ledger) updateReasons() (reasons []string) {
	if l.updates.goals == 0 {
		return nil
	}
	for _, c := range slices.DeleteFunc(l.sortedContainers(), func(c *Container) bool { return c.updates == nil || c.updates.goal == nil }) {
		switch u := c.updates; {
		case u.asked == records.Increase:
			reasons = append(reasons, fmt.Sprintf("%s waits for room on %s to grow to %s.", c.ID, c.Node, u.goal.size))
		case u.asked == records.Promote:
			reasons = append(reasons, fmt.Sprintf("%s waits for room on %s to be promoted.", c.ID, c.Node))
		case u.paused:
			reasons = append(reasons, fmt.Sprintf("%s cannot change until its node has reported it to the resource manager.", c.ID))
		}
	}
	return reasons
}

// learnScheduler takes from the first registration what the scheduler can grant.
func (l *ledger) learnScheduler(registration records.Registration) {
	l.maximum, l.updates.ignoresVCores = registration.Maximum, registration.IgnoresVCores
}
