package am

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/bobbin/bobbin/records"
)

// updateRetry is the pause before an update is sent again for a container that the resource manager
// does not know. After a restart it knows none until its node has reported it.
const updateRetry = time.Second

// takeUpdates makes the updates for a heartbeat, and also returns the containers that they are for.
func (l *ledger) takeUpdates() (updates []records.ContainerUpdate, sent []*Container) {
	for _, c := range takeFront(&l.unsent.updates, groupsPerHeartbeat) {
		u := c.updates
		u.dirty = false
		if u.goal != nil && !u.tellingNode {
			if step := u.step(); step.Type != "" {
				u.asked, updates, sent = step.Type, append(updates, step), append(sent, c)
			}
		}
		l.advanceUpdates(c)
	}
	return updates, sent
}

// takeBackUpdates sends again the updates of a heartbeat that had no effect.
func (l *ledger) takeBackUpdates(sent []*Container) {
	for _, c := range sent {
		c.updates.asked = ""
		l.advanceUpdates(c)
	}
}

// updatesHeard applies what a reply says of updates, given the containers that its request had one for.
func (l *ledger) updatesHeard(now time.Time, sent []*Container, response records.AllocateResponse) {
	if len(sent)+len(response.Updated)+len(response.RefusedUpdates)+len(l.updates.paused) == 0 {
		return
	}
	// Refusals are noted first, so that a decrease which came unasked is not taken for an answer.
	refusals, changed := map[*Container]records.RefusedUpdate{}, map[*Container]bool{}
	for _, refusal := range response.RefusedUpdates {
		if c := l.held[refusal.ID]; c != nil && c.updates != nil && c.updates.asked != "" {
			c.updates.asked, refusals[c] = "", refusal
			sent = append(sent, c)
		}
	}
	for _, updated := range response.Updated {
		if c := l.held[updated.Container.ID]; c != nil {
			c.trackUpdates().heard(updated)
			changed[c], sent = true, append(sent, c)
		}
	}
	if !now.Before(l.updates.resume) {
		for _, c := range l.updates.paused {
			c.updates.paused, sent = false, append(sent, c)
		}
		l.updates.paused = nil
	}
	for _, c := range sent {
		if refusal, refused := refusals[c]; refused {
			l.updateRefused(now, c, refusal, changed[c])
			delete(refusals, c)
		}
		l.noteSilence(now, c)
		l.advanceUpdates(c)
	}
}

func (u *containerUpdates) heard(updated records.UpdatedContainer) {
	u.granted = updated.Container
	u.limitToGranted()
	asked := u.asked
	if updated.Type != asked {
		if updated.Type == records.Decrease && asked == records.Increase {
			u.asked = "" // An unused increase has expired, which also withdraws the one that waits.
		}
		if u.goal != nil {
			u.goal.reached = false
		}
		return
	}
	u.asked, u.stepBack = "", false
	// The resource manager rounds sizes up, so what it answers is as near to the goal as can be.
	u.goal.reached = asked == records.Increase
	if asked == records.Decrease {
		u.goal.size = largerOfEach(u.goal.size, u.granted.Resource)
	}
}

// noteSilence deals with a decrease or a demotion that its own heartbeat did not answer.
func (l *ledger) noteSilence(now time.Time, c *Container) {
	switch u := c.updates; u.asked {
	case records.Demote: // It was opportunistic already.
		u.asked, u.stepBack, u.granted.Opportunistic = "", false, true
		u.limitToGranted()
	case records.Decrease: // It has just ended, or else this is worth another try.
		u.asked = ""
		l.pauseUpdates(now, c)
	}
}

func (l *ledger) pauseUpdates(now time.Time, c *Container) {
	if len(l.updates.paused) == 0 {
		l.updates.resume = now.Add(updateRetry)
	}
	c.updates.paused, l.updates.paused = true, append(l.updates.paused, c)
}

// updateRefused fails the goal, unless asking again can help. Crossed means that the same reply
// changed the container, so that the update was out of date when it arrived.
func (l *ledger) updateRefused(now time.Time, c *Container, refusal records.RefusedUpdate, crossed bool) {
	u, words := c.updates, cmp.Or(refusal.Message, "the resource manager answered "+string(refusal.Reason))
	switch {
	case refusal.Reason == records.UpdateUnknownContainer:
		l.pauseUpdates(now, c)
	case refusal.Reason == records.UpdateWrongVersion:
		if refusal.Version != u.granted.Version {
			// An answer was lost in a restart, so what this version holds is not known.
			u.granted, u.stepBack = u.inForce, true
			u.granted.Version = refusal.Version
		}
	case crossed:
	case refusal.Reason == records.UpdateUnsupported:
		l.finishGoal(c, records.Refusal(errors.ErrUnsupported, "%s", words))
	case refusal.Reason == records.UpdateOutOfRange:
		l.finishGoal(c, fmt.Errorf("%w: %s is not within the limits of its queue and the cluster's live nodes: %s", records.ErrInvalidResource, u.goal.size, words))
	default:
		l.finishGoal(c, records.Refusal(records.ErrInvalid, "%s", words))
	}
}
