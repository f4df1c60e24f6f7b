package am

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/records"
)

// This is the simulation's part in constraints, opportunistic containers and updates.

// watchedChange is one call of Resize, Promote or Demote.
type watchedChange struct {
	container *Container
	change    Change
	size      records.Resource
	future    *Future[struct{}]
}

// tokenCall is a new token on its way to a node, or the node's answer on its way back.
type tokenCall struct {
	nodeUpdate
	applied bool
	err     error
}

func (s *simulation) placeAtRandom(request *records.Request) {
	tag := pick(s, []string{"p", "q"})
	switch s.random.IntN(5) {
	case 0:
		request.AllocationTags = []string{tag}
	case 1:
		request.AllocationTags, request.Constraints = []string{tag}, []records.Constraint{records.AntiAffinity(records.NodeScope, tag)}
	case 2:
		request.Constraints = []records.Constraint{records.AttributeIs("disk", "ssd")}
	case 3:
		request.Constraints = []records.Constraint{records.Affinity(records.RackScope, tag)}
	default:
		request.Opportunistic = true
	}
}

func (s *simulation) changeAtRandom(c *Container) {
	watched := watchedChange{container: c, change: pick(s, []Change{ChangeResize, ChangeResize, ChangeResize, ChangePromote, ChangeDemote})}
	if watched.change == ChangeResize {
		watched.size = records.Resource{MemoryMiB: pick(s, []int64{0, 50, 128, 300, 900, 2000}), VCores: s.random.IntN(3)}
	}
	watched.future = s.ledger.update(c, watched.change, watched.size)
	s.watch.changes = append(s.watch.changes, watched)
	s.watch.changesMade++
}

func (s *simulation) moveTokenCall(faulty bool) {
	if s.polled != nil {
		return // The master makes these calls itself.
	}
	for _, update := range s.ledger.updates.forNodes {
		s.tokenCalls = append(s.tokenCalls, &tokenCall{nodeUpdate: update})
	}
	if s.ledger.updates.forNodes = nil; len(s.tokenCalls) == 0 {
		return
	}
	call := pick(s, s.tokenCalls)
	if faulty && s.oneIn(10) {
		call.applied, call.err = true, records.ErrUnavailable
	}
	if !call.applied {
		if _, call.err = s.core.Reach(string(call.granted.Node)); call.err == nil {
			call.err = s.core.UpdateContainer(s.ledger.attempt, call.granted.Node, call.granted)
		}
		call.applied = true
		return
	}
	s.tokenCalls = slices.DeleteFunc(s.tokenCalls, func(other *tokenCall) bool { return other == call })
	if errors.Is(call.err, records.ErrUnavailable) || errors.Is(call.err, records.ErrInvalidContainer) {
		s.watch.inDoubt[call.granted.ID] = true
	}
	s.ledger.updateAnswered(call.nodeUpdate, call.err)
}

// moveScheduling takes one step towards rest, and reports false if none is left.
func (s *simulation) moveScheduling() (bool, error) {
	l := s.ledger
	switch {
	case len(s.tokenCalls)+len(l.updates.forNodes) > 0:
		s.moveTokenCall(false)
		return true, nil
	case len(l.updates.paused)+len(l.placements.paused) > 0:
		s.runCluster(time.Second)
		return true, s.moveHeartbeat(false)
	case s.polled != nil && s.polled.callsNodes():
		s.runCluster(30 * time.Second)
		return true, nil
	}
	return false, nil
}

// checkUpdates looks at a heartbeat as it arrives. The embedded resource manager takes an update while
// an increase waits, but on YARN that can stop the scheduler.
func (s *simulation) checkUpdates() {
	for _, update := range s.request.Updates {
		why, _ := s.core.Explain(s.ledger.attempt.Application)
		s.watch.expect(!waitsToGrow(why, update.ID), "%s is sent a %s while it waits to grow", update.ID, update.Type)
	}
}

func waitsToGrow(why records.Explanation, id records.ContainerID) bool {
	return slices.ContainsFunc(why.Reasons, func(reason string) bool { return strings.HasPrefix(reason, id.String()) })
}

// checkChanges holds each change that has just succeeded to what was asked.
func (w *watch) checkChanges() {
	w.changes = slices.DeleteFunc(w.changes, func(watched watchedChange) bool {
		c, err := watched.container, errOf(watched.future)
		if errors.Is(err, errPending) {
			w.expect(c.phase != phaseEnded, "%s has ended, and the call to %s it has not settled", c.ID, watched.change)
			return false
		}
		// A later change may have been made within the same step.
		isLast := !slices.ContainsFunc(w.changes, func(other watchedChange) bool { return other.container == c && other.future != watched.future })
		if now := c.present(); err == nil && isLast {
			w.expect(watched.size.FitsIn(now.Resource), "%s was resized to %s, not %s", c.ID, now.Resource, watched.size)
			w.expect(watched.size.MemoryMiB == 0 || now.Resource.MemoryMiB < watched.size.MemoryMiB+256, "%s has kept %s, and asked for %s", c.ID, now.Resource, watched.size)
			w.expect(now.Opportunistic == (watched.change == ChangeDemote), "%s is opportunistic: %t, after a %s", c.ID, now.Opportunistic, watched.change)
		}
		return true
	})
	w.expect(w.changesMade == w.changesReported+len(w.changes), "of %d changes, %d had a callback and %d are unsettled", w.changesMade, w.changesReported, len(w.changes))
}

func (w *watch) checkPlacement(request records.Request, c *Container) {
	w.expect(c.Opportunistic == request.Opportunistic && slices.Equal(c.AllocationTags, request.AllocationTags), "%+v does not match %+v", c.Container, request)
	needsDisk := slices.ContainsFunc(request.Constraints, func(c records.Constraint) bool { return c.Attribute != "" })
	w.expect(!needsDisk || c.Node.Host() == "b", "%s lacks the attribute that was asked for", c.Node)
}

// compareUpdates checks, at rest, that the master never counts on more than the resource manager has
// granted, that the two agree unless a node could not be told, and that a change which waits is known there.
func (s *simulation) compareUpdates(holdings rm.Holdings) error {
	var w watch
	why, err := s.core.Explain(s.ledger.attempt.Application)
	for _, report := range holdings.Containers {
		theirs, c := report.Container, s.ledger.held[report.Container.ID]
		if c == nil {
			continue
		}
		ours := c.present()
		w.expect(ours.Resource.FitsIn(theirs.Resource) && (ours.Opportunistic || !theirs.Opportunistic), "the master counts on %+v, and has %+v", ours, theirs)
		waits := waitsToGrow(why, c.ID)
		wanted := c.updates != nil && c.updates.goal != nil
		w.expect(waits == wanted, "%s waits to grow at the resource manager: %t, and at the master: %t", c.ID, waits, wanted)
		w.expect(wanted || s.watch.inDoubt[c.ID] || ours.Resource.Equal(theirs.Resource) && ours.Opportunistic == theirs.Opportunistic,
			"the master has %+v, and the resource manager %+v", ours, theirs)
	}
	return errors.Join(err, errors.Join(w.problems...))
}
