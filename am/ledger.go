package am

import (
	"cmp"
	"maps"
	"slices"

	"github.com/bobbin/bobbin/internal/logs/containerlist"
	"github.com/bobbin/bobbin/records"
)

// ledger is the master's record of the containers that it wants and holds, and of what the resource
// manager has yet to be told. It never blocks, starts no goroutine, does no I/O and is given the
// time, so a simulation can replay it exactly. The Master's lock guards it.
type ledger struct {
	attempt records.AttemptID
	// owner is put in each Pending and Container, whose methods need the Master. The ledger never
	// calls it.
	owner *Master
	// notify queues the callbacks.
	notify notifier
	// unlisted holds the starts and ends that the Master has yet to add to the container list.
	unlisted []containerlist.Entry
	records  containerRecords
	// closed is why the master ended, or nil while it runs.
	closed error
	// leftRunning holds the launched containers that had not ended when the master did.
	leftRunning []*Container

	// maximum is the largest container that the resource manager grants, or would once its absent
	// nodes were back.
	maximum records.Resource
	// joined is the most of each resource that any node has been seen to have.
	joined    records.Resource
	headroom  records.Resource
	nodeCount int
	progress  float64
	// trackingURL is empty unless it has been changed since the first registration.
	trackingURL string
	rackOf      map[string]string
	// needsNodes means that the nodes must be listed: a request names a host whose rack is unknown,
	// or was refused for its size.
	needsNodes bool

	groups      map[groupKey]*requestGroup
	groupsByID  map[int64]*requestGroup
	lastGroupID int64
	// opportunisticGroups counts those of groupsByID that are of that kind.
	opportunisticGroups int
	// These two list the pending requests, so that a cancel need not search for them.
	byPriority map[int]*requestQueue
	byTag      map[taggedKey]*requestQueue
	pending    int

	held map[records.ContainerID]*Container
	// unconfirmed holds the containers that the master has given up on and released, but that may
	// still be running. If the resource manager restarts before it reports their end, they must be
	// released again.
	unconfirmed map[records.ContainerID]struct{}
	// ended lets the ledger ignore a grant or a completion that the resource manager repeats.
	ended containerSet
	// leaving counts the held containers that were stopped or released, and have not ended yet.
	leaving   int
	blacklist map[string]struct{}
	// hiddenBlacklist means that earlier attempts may have left entries which are not in blacklist.
	hiddenBlacklist bool

	placements placements
	updates    updateQueues

	responseID int32
	unsent     changes
	inFlight   changes
	stream     grantStream
	// groupLimit is how many groups one heartbeat may carry. It is lowered during the search for a
	// group that makes the resource manager reject heartbeats.
	groupLimit int
}

func newLedger(attempt records.AttemptID, notify notifier) *ledger {
	return &ledger{
		attempt:     attempt,
		notify:      notify,
		rackOf:      map[string]string{},
		groups:      map[groupKey]*requestGroup{},
		groupsByID:  map[int64]*requestGroup{},
		byPriority:  map[int]*requestQueue{},
		byTag:       map[taggedKey]*requestQueue{},
		held:        map[records.ContainerID]*Container{},
		unconfirmed: map[records.ContainerID]struct{}{},
		ended:       containerSet{},
		blacklist:   map[string]struct{}{},
		placements:  placements{batches: map[int64]*batch{}},
		updates:     updateQueues{nodeSizes: map[records.NodeID]records.Resource{}},
		groupLimit:  groupsPerHeartbeat,
	}
}

// awaiting reports whether the master is waiting for a grant or an update, or for the end of a
// container that it stopped or released.
func (l *ledger) awaiting() bool { return l.pending > 0 || l.leaving > 0 || l.updates.goals > 0 }

func (l *ledger) sortedGroups() []*requestGroup {
	return slices.SortedFunc(maps.Values(l.groupsByID), func(a, b *requestGroup) int { return cmp.Compare(a.id, b.id) })
}

func (l *ledger) sortedContainers() []*Container {
	return slices.SortedFunc(maps.Values(l.held), func(a, b *Container) int { return a.ID.Compare(b.ID) })
}

// close settles every future with cause. It reports false if the ledger was closed already.
func (l *ledger) close(cause error) bool {
	if l.closed != nil {
		return false
	}
	l.closed = cause
	for _, g := range l.sortedGroups() {
		for g.queue.live > 0 {
			l.withdraw(g.queue.oldest(), cause)
		}
	}
	for _, c := range l.sortedContainers() {
		if c.isListed() {
			l.leftRunning = append(l.leftRunning, c)
		}
		c.phase = phaseEnded
		l.failUpdates(c, cause)
		l.endChanges(c, cause, false)
		c.launched.fail(cause)
		c.stopped.fail(cause)
		c.exit.fail(cause)
	}
	clear(l.held)
	clear(l.records.missing)
	l.leaving = 0
	return true
}

// containerSet is a set of ids, kept as bitmaps of 64. An attempt's ids are consecutive, so each
// costs about a bit, and the master can afford to remember every container that ever ended.
type containerSet map[bitmapKey]uint64

// A bitmapKey has no padding between its fields, and so is hashed in one step.
type bitmapKey struct {
	clusterTime, word    int64
	application, attempt int32
}

func bitOf(id records.ContainerID) (word bitmapKey, bit uint64) {
	application := id.Attempt.Application
	return bitmapKey{application.ClusterTime, id.Number >> 6, application.Sequence, id.Attempt.Number}, 1 << (id.Number & 63)
}

func (s containerSet) add(id records.ContainerID) {
	word, bit := bitOf(id)
	s[word] |= bit
}

func (s containerSet) has(id records.ContainerID) bool {
	word, bit := bitOf(id)
	return s[word]&bit != 0
}
