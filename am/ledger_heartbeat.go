package am

import (
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/records"
)

// A heartbeat carries at most this many groups and releases, to stay well inside servers' size
// limits. Whatever is left goes in the next heartbeat, which follows at once.
const groupsPerHeartbeat, releasesPerHeartbeat = 2048, 16384

// changes holds what the resource manager has to be told.
type changes struct {
	groups       []*requestGroup
	releases     []records.ContainerID
	blacklist    []string
	nodeFailures []records.NodeFailure
	updates      []*Container
	trackingURL  bool
	// oversized holds the groups that it will not hear of until a large enough node is back.
	oversized map[*requestGroup]*oversized
}

func (c *changes) empty() bool {
	return len(c.groups)+len(c.releases)+len(c.blacklist)+len(c.nodeFailures)+len(c.updates) == 0 && !c.trackingURL
}

func takeFront[T any](queue *[]T, limit int) []T {
	front := *queue
	if len(front) <= limit {
		*queue = slices.Grow([]T(nil), len(front)) // A busy master has about as many again by the next heartbeat.
		return front
	}
	*queue = front[limit:]
	return front[:limit:limit]
}

// takeGroups takes the first unsent group, and those of the same kind. YARN's Capacity scheduler
// drops asks with constraints if others come with them. And when it refuses a heartbeat, the
// opportunistic containers that it has just granted are lost.
func (l *ledger) takeGroups() []*requestGroup {
	unsent := l.unsent.groups
	if !slices.ContainsFunc(unsent, func(g *requestGroup) bool { return g.kind != unsent[0].kind }) {
		return takeFront(&l.unsent.groups, l.groupLimit)
	}
	var taken, left []*requestGroup
	for _, g := range unsent {
		if g.kind == unsent[0].kind && len(taken) < l.groupLimit {
			taken = append(taken, g)
		} else {
			left = append(left, g)
		}
	}
	l.unsent.groups = left
	return taken
}

// takeTurn takes the groups for a heartbeat, and says whether updates go in it. Updates and asks with
// constraints take turns, because YARN can refuse such an ask after it has acted on the updates, and
// would then refuse them as repeats.
func (l *ledger) takeTurn() (groups []*requestGroup, withUpdates bool) {
	withUpdates = len(l.unsent.updates) > 0
	if l.stream.next == noCounts {
		return nil, withUpdates
	}
	mustChoose := withUpdates && len(l.unsent.groups) > 0 && l.unsent.groups[0].kind == constrainedGroup
	if mustChoose {
		withUpdates = !l.updates.wentLast
	}
	if l.updates.wentLast = withUpdates; mustChoose && withUpdates {
		return nil, true
	}
	return l.takeGroups(), withUpdates
}

// heartbeat moves unsent changes into the next request. The caller sends that same request until it
// has an answer, and passes the answer to accepted, rejected or registered before it calls
// heartbeat again.
func (l *ledger) heartbeat() records.AllocateRequest {
	groups, withUpdates := l.takeTurn()
	var releases []records.ContainerID
	if l.stream.next != noReleases {
		releases = takeFront(&l.unsent.releases, releasesPerHeartbeat)
	}
	l.inFlight = changes{
		groups:       groups,
		releases:     releases,
		blacklist:    sortedSet(l.unsent.blacklist),
		nodeFailures: l.unsent.nodeFailures,
		trackingURL:  l.unsent.trackingURL,
	}
	l.unsent.blacklist, l.unsent.nodeFailures, l.unsent.trackingURL = nil, nil, false
	l.placements.blacklistChanges += len(l.inFlight.blacklist)
	request := records.AllocateRequest{
		ResponseID: l.responseID, Progress: l.progress,
		Release: l.inFlight.releases, NodeFailures: l.inFlight.nodeFailures,
	}
	for _, g := range l.inFlight.groups {
		if g.dirty = false; g.kind == constrainedGroup {
			request.Asks = l.appendBatches(request.Asks, g)
		} else {
			request.Asks = g.appendAsks(request.Asks, l.rackOf)
		}
	}
	if withUpdates {
		request.Updates, l.inFlight.updates = l.takeUpdates()
	}
	if l.inFlight.trackingURL {
		request.TrackingURL = l.trackingURL
	}
	for _, name := range l.inFlight.blacklist {
		if _, listed := l.blacklist[name]; listed {
			request.BlacklistAdd = append(request.BlacklistAdd, name)
		} else {
			request.BlacklistRemove = append(request.BlacklistRemove, name)
		}
	}
	return request
}

// accepted applies a heartbeat's reply.
func (l *ledger) accepted(now time.Time, response records.AllocateResponse) {
	if l.closed != nil {
		return
	}
	l.responseID, l.headroom, l.nodeCount = response.ResponseID, response.Headroom, response.NodeCount
	updated := l.inFlight.updates
	for _, g := range l.inFlight.groups {
		if delete(l.unsent.oversized, g); g.queue.live == 0 && !g.dirty {
			l.forget(g)
		}
	}
	if l.inFlight = (changes{}); len(l.unsent.groups) == 0 {
		l.groupLimit = groupsPerHeartbeat
	}
	if len(response.UpdatedNodes) > 0 {
		_, largest := largestNodes(response.UpdatedNodes)
		l.countNodes(largest)
		// A maximum that has shrunk because a node left is ignored, since the node may come back.
		l.maximum = largerOfEach(l.maximum, response.Maximum)
		l.updateRacks(response.UpdatedNodes)
		l.notify.NodesUpdated(response.UpdatedNodes)
	} else if !response.Maximum.IsZero() {
		l.maximum = response.Maximum
	}
	l.reviewOversized(now, len(response.UpdatedNodes) > 0)
	l.adoptLate(response.Previous)
	l.placementsHeard(now, response)
	// Completions come first, so that a grant that has already ended uses up no request.
	for _, status := range response.Completed {
		l.complete(now, status)
	}
	for _, granted := range response.Granted {
		if b := l.placements.batches[granted.RequestID]; b != nil {
			l.grantPlaced(now, b, granted)
		} else {
			l.grant(granted)
		}
	}
	l.updatesHeard(now, updated, response)
	l.reviewMissing(now)
	l.preemptionHeard(response.Preemption)
	l.stream.heard(len(response.Granted), l.pending)
}

func largerOfEach(a, b records.Resource) records.Resource {
	named := maps.Clone(a.Named)
	for name, amount := range b.Named {
		if named == nil {
			named = map[string]int64{}
		}
		named[name] = max(named[name], amount)
	}
	return records.Resource{MemoryMiB: max(a.MemoryMiB, b.MemoryMiB), VCores: max(a.VCores, b.VCores), Named: named}
}

func (l *ledger) adoptLate(survivors []records.Container) {
	for _, c := range l.adopt(survivors) {
		l.notify.Adopted(c)
	}
	l.inheritUpdates(survivors)
}

// rejected handles a heartbeat that was refused because one of its asks is invalid or unsupported.
// Nothing in that heartbeat took effect, and the error does not say which ask is to blame. So the groups are sent
// again, half as many at a time, until one is refused alone. It reports false if the heartbeat had
// no asks.
func (l *ledger) rejected(cause error) bool {
	suspects := l.inFlight.groups
	if len(suspects) == 0 {
		return false
	}
	l.inFlight.groups = nil
	l.takeBackInFlight()
	if suspects[0].kind != opportunisticGroup {
		l.resendOpportunistic()
	}
	switch only := suspects[0]; {
	case len(suspects) > 1:
		l.groupLimit = len(suspects) / 2
		for _, g := range suspects {
			l.markDirty(g)
		}
	case only.refused:
		l.forget(only)
	case only.queue.live > 0 && only.kind == plainGroup && nodesMayMend(cause, only.request.Resource):
		l.awaitNode(only, cause)
	default:
		l.refuse(only, cause)
	}
	return true
}

// resendOpportunistic follows a refused heartbeat, in which YARN may have granted some that were
// waiting. It counts them as granted, but the master never hears of them.
func (l *ledger) resendOpportunistic() {
	if l.opportunisticGroups == 0 {
		return
	}
	for _, g := range l.sortedGroups() {
		if g.kind == opportunisticGroup {
			l.markDirty(g)
		}
	}
}

// takeBackInFlight marks the changes of the last heartbeat as unsent again.
func (l *ledger) takeBackInFlight() {
	for _, g := range l.inFlight.groups {
		l.markDirty(g)
	}
	l.unsent.releases = append(l.inFlight.releases, l.unsent.releases...)
	l.unsent.blacklist = append(l.unsent.blacklist, l.inFlight.blacklist...)
	l.unsent.nodeFailures = append(l.inFlight.nodeFailures, l.unsent.nodeFailures...)
	l.unsent.trackingURL = l.unsent.trackingURL || l.inFlight.trackingURL
	l.takeBackBatches()
	l.takeBackUpdates(l.inFlight.updates)
	l.inFlight, l.stream.next = changes{}, anyChange
}

// registered queues everything that a restarted resource manager must be told again, since it knows
// only the containers that nodes report as running. It returns the containers that the master
// believes to be running.
func (l *ledger) registered(now time.Time, registration records.Registration) (running []*Container) {
	if l.closed != nil {
		return nil
	}
	l.responseID = 0
	l.takeBackInFlight()
	for _, g := range l.sortedGroups() {
		l.forgetBatches(g)
		l.markDirty(g)
	}
	l.unsent.trackingURL = l.trackingURL != ""
	l.unsent.blacklist = append(l.unsent.blacklist, l.blacklisted()...)
	l.unsent.releases = slices.SortedFunc(maps.Keys(l.unconfirmed), records.ContainerID.Compare)
	for _, c := range l.sortedContainers() {
		if c.phase == phaseGranted {
			l.abandon(now, c, records.ExitAborted, "the resource manager restarted before the container was launched")
			continue
		}
		running = append(running, c)
		l.restartUpdates(c)
		l.withdrawNotice(c)
		if c.releaseAsked {
			l.unsent.releases = append(l.unsent.releases, c.ID)
		}
	}
	// The resource manager's limit follows its largest node, and nodes are still reconnecting, so a
	// smaller limit than before is ignored.
	if l.maximum.FitsIn(registration.Maximum) {
		l.maximum = registration.Maximum
	}
	l.adoptLate(registration.Previous)
	return running
}

// survivorChecked applies a node's answer about a container that was running when the resource
// manager restarted. An error means that the node is unreachable or does not know the container,
// which is then lost.
func (l *ledger) survivorChecked(now time.Time, c *Container, status records.ContainerStatus, err error) {
	switch {
	case c.phase != phaseRunning:
	case err != nil:
		l.abandon(now, c, records.ExitAborted, "lost while the resource manager restarted: "+err.Error())
	case status.State == records.ContainerComplete:
		l.abandon(now, c, status.ExitStatus, status.Diagnostics)
	}
}
