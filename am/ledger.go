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

	shapes      map[shapeKey]*shape
	shapesByID  map[int64]*shape
	lastShapeID int64
	lanes       map[laneKey]*lane
	pending     int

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
	// shapeLimit narrows heartbeats while hunting a shape that gets them rejected.
	shapeLimit int
}

func newLedger(attempt records.AttemptID, notify callbacks.Handler) *ledger {
	return &ledger{
		attempt:     attempt,
		notify:      notify,
		rackOf:      map[string]string{},
		shapes:      map[shapeKey]*shape{},
		shapesByID:  map[int64]*shape{},
		lanes:       map[laneKey]*lane{},
		held:        map[records.ContainerID]*Container{},
		unconfirmed: map[records.ContainerID]struct{}{},
		ended:       containerSet{},
		blacklist:   map[string]struct{}{},
		shapeLimit:  shapesPerHeartbeat,
	}
}

// awaiting reports whether the owner is waiting on the resource manager.
func (l *ledger) awaiting() bool { return l.pending > 0 || l.leaving > 0 }

func (l *ledger) sortedShapes() []*shape {
	shapes := make([]*shape, 0, len(l.shapesByID))
	for _, id := range slices.Sorted(maps.Keys(l.shapesByID)) {
		shapes = append(shapes, l.shapesByID[id])
	}
	return shapes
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
	for _, s := range l.sortedShapes() {
		for s.queue.live > 0 {
			l.withdraw(s.queue.oldest(), cause)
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
