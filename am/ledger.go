package am

import (
	"maps"
	"slices"

	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/internal/logs/containerlist"
	"github.com/bobbin/bobbin/records"
)

// ledger is the master's account of what it wants and holds. It is
// deterministic: it never blocks, starts no goroutine and calls no server, so
// a simulation can replay it. The Master's lock guards it.
type ledger struct {
	attempt records.AttemptID
	// owner is handed to futures, so that they can call back.
	owner  *Master
	notify callbacks.Handler
	// unlisted holds the starts and ends that the Master has yet to add to the container list.
	unlisted []containerlist.Entry
	// closed is why the master ended.
	closed error

	maximum records.Resource
	// joined is the most that nodes have brought since maximum was given. YARN
	// raises its limit for them without saying so.
	joined   records.Resource
	headroom records.Resource
	progress float64
	rackOf   map[string]string
	// needsRacks means that a request names a host whose rack is unknown.
	needsRacks bool

	groups       map[groupKey]*requestGroup
	groupsByID   map[int64]*requestGroup
	lastGroupID  int64
	cancelQueues map[cancelKey]*requestQueue
	pending      int

	held map[records.ContainerID]*Container
	// unconfirmed holds the abandoned containers that may be running, until
	// their completion. A restarted resource manager must be told again.
	unconfirmed map[records.ContainerID]struct{}
	ended       containerSet
	// leaving counts the held containers that were stopped or released.
	leaving   int
	blacklist map[string]struct{}

	responseID int32
	unsent     changes
	inFlight   changes
	// groupLimit narrows heartbeats while hunting a shape that gets them rejected.
	groupLimit int
}

func newLedger(attempt records.AttemptID, notify callbacks.Handler) *ledger {
	return &ledger{
		attempt:      attempt,
		notify:       notify,
		rackOf:       map[string]string{},
		groups:       map[groupKey]*requestGroup{},
		groupsByID:   map[int64]*requestGroup{},
		cancelQueues: map[cancelKey]*requestQueue{},
		held:         map[records.ContainerID]*Container{},
		unconfirmed:  map[records.ContainerID]struct{}{},
		ended:        containerSet{},
		blacklist:    map[string]struct{}{},
		groupLimit:   groupsPerHeartbeat,
	}
}

// awaiting reports whether the owner is waiting on the resource manager.
func (l *ledger) awaiting() bool { return l.pending > 0 || l.leaving > 0 }

func (l *ledger) sortedGroups() []*requestGroup {
	groups := make([]*requestGroup, 0, len(l.groupsByID))
	for _, id := range slices.Sorted(maps.Keys(l.groupsByID)) {
		groups = append(groups, l.groupsByID[id])
	}
	return groups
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
	for _, c := range l.held {
		c.phase = phaseEnded
		c.launched.fail(cause)
		c.stopped.fail(cause)
		c.exit.fail(cause)
	}
	clear(l.held)
	l.leaving = 0
	return true
}

// containerSet spends a bit on each id, as an attempt's ids are consecutive.
// That makes it cheap to remember every container that ever ended.
type containerSet map[records.ContainerID]uint64

func bitOf(id records.ContainerID) (word records.ContainerID, bit uint64) {
	bit = 1 << (id.Number & 63)
	id.Number >>= 6
	return id, bit
}

func (s containerSet) add(id records.ContainerID) {
	word, bit := bitOf(id)
	s[word] |= bit
}

func (s containerSet) has(id records.ContainerID) bool {
	word, bit := bitOf(id)
	return s[word]&bit != 0
}
