package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/bobbin/bobbin/records"
)

// An app is one application: what it asks for and what it holds.
type app struct {
	rank
	id          records.ApplicationID
	pool        *pool
	asks        []*ask // in order of service; each wants at least one container
	blacklisted blacklist
	tags        []string
	used        vector
	master      vector // the part of used that is its master's own container
	grants      int
	removed     bool
	admitted    bool // it counts among the applications that its pool lets run

	// While the current pass has the number in pass, the asks before cursor have been tried and
	// could not be granted.
	pass   uint64
	cursor int
}

// A blacklist is a set of host and rack names.
type blacklist map[string]bool

func (b blacklist) covers(n *node) bool { return len(b) > 0 && (b[n.host] || b[n.rack]) }

// AddApp puts an application in a pool; an empty name means DefaultPool.
func (s *Scheduler) AddApp(id records.ApplicationID, pool string) error {
	if s.apps[id] != nil {
		return fmt.Errorf("application %s is %w", id, ErrDuplicate)
	}
	if err := s.CheckPool(pool); err != nil {
		return err
	}
	a := &app{id: id, pool: s.poolNamed(cmp.Or(pool, DefaultPool)), blacklisted: blacklist{}}
	a.arrival = s.arrival()
	a.pool.apps = append(a.pool.apps, a)
	s.apps[id] = a
	s.enter(a)
	return nil
}

// MoveApp puts an application in another pool, with its grants and asks. Containers keep running
// even if they take that pool past its maximum.
func (s *Scheduler) MoveApp(id records.ApplicationID, pool string) error {
	a := s.apps[id]
	if a == nil {
		return fmt.Errorf("%w %s", ErrUnknownApp, id)
	}
	if err := s.CheckPool(pool); err != nil {
		return err
	}
	from, to := a.pool, s.poolNamed(cmp.Or(pool, DefaultPool))
	if from == to {
		return nil
	}
	for _, k := range a.asks {
		s.trimReservations(k, 0) // The room was kept because of the old pool's standing.
	}
	s.leave(a)
	from.count(a, -1)
	from.apps = without(from.apps, a)
	from.waitingApps.set(a, false)
	s.rerankPool(from)
	s.dropPoolIfUnused(from)

	a.pool, to.apps = to, append(to.apps, a)
	to.count(a, 1)
	s.enter(a)
	s.rerank(a)
	return nil
}

// SetPriority places an application ahead of those in its pool that have a lower number,
// whatever the pool's order. It starts at zero.
func (s *Scheduler) SetPriority(id records.ApplicationID, priority int32) {
	if a := s.apps[id]; a != nil {
		a.priority = priority
		s.rerank(a)
	}
}

// RemoveApp forgets an application and its asks. Its grants count against its
// pool and their nodes until each is released, since their processes may take a
// while to end.
func (s *Scheduler) RemoveApp(id records.ApplicationID) {
	a := s.apps[id]
	if a == nil {
		return
	}
	for _, k := range slices.Backward(a.asks) {
		s.setCount(k, 0)
	}
	a.removed = true
	delete(s.apps, id)
	s.leave(a)
	s.rerank(a)
	s.dropAppIfDone(a)
}

func (s *Scheduler) dropAppIfDone(a *app) {
	if a.removed && a.grants == 0 {
		a.pool.apps = without(a.pool.apps, a)
		s.dropPoolIfUnused(a.pool)
	}
}

// ClearAsks forgets what an application's master asked for. It is called when an attempt ends or
// the resource manager restarts. The application's grants and blacklist stay, and so does an ask
// made with AskMaster.
func (s *Scheduler) ClearAsks(id records.ApplicationID) {
	a := s.apps[id]
	if a == nil {
		return
	}
	for _, k := range slices.Backward(a.asks) {
		if !k.master {
			s.setCount(k, 0)
		}
	}
	s.rerank(a)
}

// Blacklisted returns, sorted, the hosts and racks on which an application wants no containers.
func (s *Scheduler) Blacklisted(id records.ApplicationID) []string {
	if a := s.apps[id]; a != nil {
		return slices.Sorted(maps.Keys(a.blacklisted))
	}
	return nil
}

// ClearBlacklist lets an application have containers on any node again.
func (s *Scheduler) ClearBlacklist(id records.ApplicationID) {
	if a := s.apps[id]; a != nil {
		clear(a.blacklisted)
	}
}

// Blacklist changes the hosts and racks on which an application wants no
// containers. Its master may still be placed there.
func (s *Scheduler) Blacklist(id records.ApplicationID, add, remove []string) {
	a := s.apps[id]
	if a == nil {
		return
	}
	for _, name := range add {
		a.blacklisted[name] = true
	}
	for _, name := range remove {
		delete(a.blacklisted, name)
	}
}
