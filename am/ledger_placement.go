package am

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/records"
)

// YARN has two handlers for asks with constraints, and does not say which it runs. One takes a count
// for the total, as with any ask, and keeps it until it is met. The other adds each count to the last,
// cannot withdraw one, and soon gives up on what it cannot place. So a group with constraints is asked
// for in batches. Each has a request id of its own, whose count is sent once and can only be set to
// zero. That means the same to both handlers.

const (
	// placementRetry is the pause before asking again for what the resource manager gave up on.
	placementRetry = time.Second
	// withdrawnKept is how many of a group's withdrawn batches can still bring it a container.
	withdrawnKept = 8
	// A batch's id has its attempt's number above this many bits, because YARN's placement processor
	// can hand an attempt what it placed for the one before.
	batchNumberBits = 40
)

type batch struct {
	id    int64
	group *requestGroup
	// open counts the containers that the resource manager still owes it.
	open int
	// blacklist is placements.blacklistChanges as it was sent.
	blacklist int
}

// placement is the state of a group with constraints or allocation tags.
type placement struct {
	open, withdrawn []*batch
	// toZero holds the withdrawn batches that the resource manager has yet to hear of.
	toZero []*batch
	// resume is set while the group pauses.
	resume time.Time
	// obstacle is a sentence on why the last try failed.
	obstacle string
	// extra is how many containers to ask for beyond those wanted. The placement processor ignores the
	// blacklist and tries nodes in the same order each time, so only asking for more gets past one.
	extra int
}

// placements is the ledger's state for all such groups.
type placements struct {
	batches          map[int64]*batch
	lastBatch        int64
	paused           []*requestGroup
	blacklistChanges int
	// added and zeroed are the batches in the heartbeat that is in flight.
	added, zeroed []*batch
}

// appendBatches writes the asks that bring a group's open batches to its count.
func (l *ledger) appendBatches(rows []records.Ask, g *requestGroup) []records.Ask {
	p, all := g.placement, &l.placements
	missing := g.queue.live
	if missing == 0 {
		p.extra = 0
	}
	missing += p.extra
	for _, b := range p.open {
		missing -= b.open
	}
	for missing < 0 {
		newest := p.open[len(p.open)-1]
		missing += newest.open
		l.withdrawBatch(newest)
	}
	row := records.Ask{
		Priority: g.key.priority, Location: records.AnyLocation, Resource: g.request.Resource, Label: g.request.Label,
		AllocationTags: g.request.AllocationTags, Constraints: g.request.Constraints,
	}
	for _, b := range p.toZero {
		row.RequestID = b.id
		rows = append(rows, row)
	}
	all.zeroed, p.toZero = append(all.zeroed, p.toZero...), nil
	if missing == 0 || !p.resume.IsZero() {
		return rows
	}
	all.lastBatch++
	b := &batch{id: int64(l.attempt.Number)<<batchNumberBits + all.lastBatch, group: g, open: missing, blacklist: all.blacklistChanges}
	all.batches[b.id], all.added, p.open = b, append(all.added, b), append(p.open, b)
	row.RequestID, row.Count = b.id, b.open
	return append(rows, row)
}

// withdrawBatch stops counting on a batch. A grant for it that is on its way is still used.
func (l *ledger) withdrawBatch(b *batch) {
	p := b.group.placement
	p.open = slices.DeleteFunc(p.open, func(other *batch) bool { return other == b })
	b.open, p.toZero = 0, append(p.toZero, b)
	if p.withdrawn = append(p.withdrawn, b); len(p.withdrawn) > withdrawnKept {
		delete(l.placements.batches, p.withdrawn[0].id)
		p.withdrawn = slices.Delete(p.withdrawn, 0, 1)
	}
}

// takeBackBatches follows a heartbeat that was refused. YARN may have taken the asks before the one
// to blame, so its new batches are withdrawn, and not just forgotten.
func (l *ledger) takeBackBatches() {
	all := &l.placements
	for _, b := range all.zeroed {
		b.group.placement.toZero = append(b.group.placement.toZero, b)
	}
	for _, b := range all.added {
		l.withdrawBatch(b)
	}
	all.added, all.zeroed = nil, nil
}

// forgetBatches is for a group that is gone, or that a restarted resource manager has forgotten.
func (l *ledger) forgetBatches(g *requestGroup) {
	if p := g.placement; p != nil {
		for _, b := range slices.Concat(p.open, p.withdrawn) {
			delete(l.placements.batches, b.id)
		}
		p.open, p.withdrawn, p.toZero = nil, nil, nil
	}
}

// settleBatch notes that the resource manager has granted, or given up on, some of a batch.
func (l *ledger) settleBatch(b *batch, count int) {
	if b.open == 0 {
		return
	}
	if b.open -= min(max(count, 0), b.open); b.open == 0 {
		p := b.group.placement
		p.open = slices.DeleteFunc(p.open, func(other *batch) bool { return other == b })
		delete(l.placements.batches, b.id)
	}
}

// placementsHeard applies what a reply says of batches, apart from its grants. It must come before
// the reply's completions are applied.
func (l *ledger) placementsHeard(now time.Time, response records.AllocateResponse) {
	all := &l.placements
	all.added, all.zeroed = nil, nil
	if len(all.batches)+len(all.paused) == 0 {
		return
	}
	all.paused = slices.DeleteFunc(all.paused, func(g *requestGroup) bool {
		if now.Before(g.placement.resume) {
			return false
		}
		if g.placement.resume = (time.Time{}); g.queue.live > 0 {
			l.markDirty(g)
		}
		return true
	})
	for _, unplaced := range response.Unplaced {
		if b := all.batches[unplaced.RequestID]; b != nil && b.open > 0 {
			obstacle := "The resource manager found no node that has room and meets its constraints."
			if unplaced.FoundNode {
				obstacle = "The resource manager found it a node, but its queue or that node had no room."
			}
			l.settleBatch(b, unplaced.Count)
			l.pauseGroup(now, b.group, obstacle)
		}
	}
	// If a container ends before its master has heard of it, YARN asks again for the master, but not
	// for an ask with constraints. Nothing says whose it was, so every batch is replaced.
	if slices.ContainsFunc(response.Completed, func(status records.ContainerStatus) bool {
		return status.ID.Attempt == l.attempt && !l.knows(status.ID) && !strings.HasPrefix(status.Diagnostics, releasedByMaster)
	}) {
		l.replaceBatches()
	}
}

// releasedByMaster starts the diagnostics of the stand-in containers that YARN makes for updates.
const releasedByMaster = "Container released by application"

func (l *ledger) replaceBatches() {
	for _, g := range l.sortedGroups() {
		for g.placement != nil && len(g.placement.open) > 0 {
			l.withdrawBatch(g.placement.open[0])
			l.markDirty(g)
		}
	}
}

func (l *ledger) pauseGroup(now time.Time, g *requestGroup, obstacle string) {
	p := g.placement
	if p.obstacle = obstacle; p.resume.IsZero() {
		p.resume, l.placements.paused = now.Add(placementRetry), append(l.placements.paused, g)
	}
}

// grantPlaced is grant for a container that a batch brought. YARN neither refuses such an ask for its
// size, nor always heeds the blacklist, so a container that will not do goes back.
func (l *ledger) grantPlaced(now time.Time, b *batch, granted records.Container) {
	g, host := b.group, granted.Node.Host()
	l.settleBatch(b, 1)
	_, hostListed := l.blacklist[host]
	_, rackListed := l.blacklist[l.rackOf[host]]
	switch {
	case l.knows(granted.ID) || g.queue.live == 0:
	case granted.Resource.MemoryMiB < g.request.Resource.MemoryMiB:
		l.pauseGroup(now, g, fmt.Sprintf("It was offered only %s, and waits for a node that is large enough.", granted.Resource))
		l.giveBack(granted.ID)
	case hostListed || rackListed:
		if b.blacklist == l.placements.blacklistChanges && len(l.unsent.blacklist) == 0 {
			g.placement.extra = min(g.placement.extra+1, max(l.nodeCount, 1))
		}
		l.pauseGroup(now, g, fmt.Sprintf("It was offered %s, which this application has blacklisted.", host))
		l.giveBack(granted.ID)
	default:
		g.placement.extra, g.placement.obstacle = 0, ""
	}
	granted.RequestID = g.id
	l.grant(granted)
}

// placementReasons says what a group with constraints needs, and what last stood in its way.
func placementReasons(g *requestGroup) (reasons []string) {
	p := g.placement
	for _, constraint := range g.request.Constraints {
		reasons = append(reasons, fmt.Sprintf("It needs %s.", constraint))
	}
	if g.request.Label != "" {
		reasons = append(reasons, fmt.Sprintf("It needs a node with the label %q.", g.request.Label))
	}
	if p.obstacle != "" {
		reasons = append(reasons, p.obstacle+" The master keeps asking.")
	}
	return reasons
}
