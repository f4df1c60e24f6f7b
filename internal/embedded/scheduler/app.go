package scheduler

import (
	"cmp"
	"fmt"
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
	used        vector
	grants      int
	removed     bool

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
	return nil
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
	s.rerank(a)
	s.dropAppIfDone(a)
}

func (s *Scheduler) dropAppIfDone(a *app) {
	if a.removed && a.grants == 0 {
		a.pool.apps = without(a.pool.apps, a)
		s.dropPoolIfUnused(a.pool)
	}
}

// ClearAsks forgets what an application's master asked for and blacklisted. It is called when
// an attempt ends or the resource manager restarts. The application's grants stay, and so does
// an ask made with AskMaster.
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
	clear(a.blacklisted)
	s.rerank(a)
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

// Headroom is how much more an application could be granted now, if it were the
// only one asking.
func (s *Scheduler) Headroom(id records.ApplicationID) records.Resource {
	a := s.apps[id]
	if a == nil {
		return records.Resource{}
	}
	room := slices.Clone(s.free)
	for dim := range room {
		if limit := a.pool.max.at(dim); limit > 0 {
			room[dim] = min(room[dim], limit-a.pool.used.at(dim))
		}
	}
	return s.resourceOf(room)
}
