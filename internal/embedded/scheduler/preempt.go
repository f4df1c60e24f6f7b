package scheduler

import (
	"cmp"
	"slices"
	"time"
)

const (
	// reviewEvery is how often shares are compared with use while asks wait.
	reviewEvery = 250 * time.Millisecond
	// In one round, a pool makes room for at most maxPerRound containers, and gives up after
	// maxFailedSearches asks for which no room can be made.
	maxPerRound, maxFailedSearches = 256, 16
)

// reviewStarvation starts preemption for each pool that has been starved for too long. A pool
// is starved while it wants containers and holds less than its minimum or its fair share.
func (s *Scheduler) reviewStarvation() {
	now := s.pass.now
	if s.waiting == 0 || !s.preempts {
		return
	}
	if !now.Before(s.nextReview) {
		s.nextReview = now.Add(reviewEvery)
		s.review(now)
	}
	s.pass.wakeAt(s.nextReview)
}

func (s *Scheduler) review(now time.Time) {
	r := round{Scheduler: s, due: s.entitlements()}
	for _, p := range s.root.waitingLeaves() {
		due, policy := r.due[p], p.preemption
		p.underMin.set(due.belowMin(p.used), now)
		p.underShare.set(due.starvedOfShare(p.used), now)
		r.forMin = policy.BelowMin != nil && p.underMin.reached(*policy.BelowMin, now)
		r.forShare = policy.BelowShare != nil && p.underShare.reached(*policy.BelowShare, now)
		coolingDown := p.lastPreempted.running && !p.lastPreempted.reached(s.config.Preemption.Cooldown, now)
		if (r.forMin || r.forShare) && !coolingDown && r.preemptFor(p) {
			p.lastPreempted = stopwatch{running: true, since: now}
		}
	}
}

// A round is the state of one review's search for victims, which are the containers to preempt.
type round struct {
	*Scheduler
	due              map[*pool]*entitlement
	forMin, forShare bool // whether the current pool may preempt to reach its minimum, or its share

	candidates []*Grant         // in the order they would be taken
	expected   map[*pool]vector // what each pool will hold once the preemptions under way have finished
}

// prepare lists the containers of pools that are over their share. The newest come first, since
// they lose the least work, and masters come last.
func (r *round) prepare() {
	r.expected = map[*pool]vector{}
	r.root.walk(func(p *pool) { r.expected[p] = slices.Clone(p.used) })
	for _, g := range r.victims {
		r.expect(g.app.pool, g.size, -1)
	}
	for _, kept := range r.reservations {
		if kept.preempting {
			r.expect(kept.ask.app.pool, kept.size, 1)
		}
	}
	for _, n := range r.nodes {
		for _, g := range n.grants {
			if p := g.app.pool; g.notice == nil && !p.preemption.Exempt && r.due[p].aboveShare(r.expected[p]) {
				r.candidates = append(r.candidates, g)
			}
		}
	}
	slices.SortFunc(r.candidates, func(a, b *Grant) int {
		switch {
		case a.Master && !b.Master:
			return 1
		case b.Master && !a.Master:
			return -1
		}
		return cmp.Compare(b.arrival, a.arrival)
	})
}

func (r *round) expect(p *pool, size vector, times int64) {
	for ; p != nil; p = p.parent {
		r.expected[p] = r.expected[p].plus(size, times)
	}
}

// preemptFor makes room for a starved pool's asks, in the order in which it would serve them,
// until it would no longer be starved. It reports whether it made any room.
func (r *round) preemptFor(p *pool) bool {
	if r.expected == nil {
		r.prepare()
	}
	made, failedSearches := 0, 0
	for _, a := range slices.SortedFunc(slices.Values(p.waitingApps), func(a, b *app) int { return a.compare(&b.rank) }) {
		for _, k := range a.asks {
			for r.preemptingFor(k) < k.count && r.preemptionCouldHelp(k) && p.max.exceeds(r.expected[p], k.size) < 0 {
				toMin := r.forMin && r.due[p].belowMin(r.expected[p])
				toShare := r.forShare && r.due[p].starvedOfShare(r.expected[p])
				if !toMin && !toShare || made == maxPerRound || failedSearches == maxFailedSearches {
					return made > 0
				}
				if !r.makeRoom(k, toMin) {
					failedSearches++
					break
				}
				made++
			}
		}
	}
	return made > 0
}

// preemptingFor counts the containers of an ask that preemption is making room for.
func (s *Scheduler) preemptingFor(k *ask) int {
	count := 0
	for i := 0; i < len(s.reservations) && k.reserved > 0; i++ {
		if r := s.reservations[i]; r.ask == k && r.preempting {
			count++
		}
	}
	return count
}

// makeRoom finds victims whose end lets one container of k fit, under its parents' maximums and on
// some node. It gives them notice, and reserves the room for k.
func (r *round) makeRoom(k *ask, toMin bool) bool {
	victims, enough := r.planUnderParents(k, toMin)
	if !enough {
		return false
	}
	n, more := r.plan(k, toMin, victims)
	if n == nil {
		return false
	}
	victims = append(victims, more...)
	deadline := r.pass.now.Add(r.config.Preemption.Notice)
	for _, g := range victims {
		g.notice = &notice{deadline: deadline}
		g.node.underNotice.add(g.size, 1)
		announce(g, &r.pass.Noticed, &r.pass.Spared)
		r.expect(g.app.pool, g.size, -1)
	}
	r.victims = append(r.victims, victims...)
	r.pass.wakeAt(deadline)
	r.dropReservations(k, func(old *reservation) bool { return !old.preempting })
	r.reserve(&reservation{ask: k, node: n, size: k.size, preempting: true})
	r.expect(k.app.pool, k.size, 1)
	return true
}

// planUnderParents chooses victims, on any nodes, in each parent whose maximum has no room for k.
// It reports whether they would make enough.
func (r *round) planUnderParents(k *ask, toMin bool) (victims []*Grant, enough bool) {
	for p := k.app.pool.parent; p != nil; p = p.parent {
		held := slices.Clone(r.expected[p])
		for _, g := range victims {
			held.add(g.size, -1)
		}
		for _, g := range r.candidates {
			short := p.max.exceeds(held, k.size)
			if short < 0 {
				break
			}
			if g.size.at(short) > 0 && g.app.pool.within(p) && couldTake(g, k, victims) && !r.leavesWorkers(g, victims) && r.expendable(g, victims, toMin) {
				victims = append(victims, g)
				held.add(g.size, -1)
			}
		}
		if p.max.exceeds(held, k.size) >= 0 {
			return nil, false
		}
	}
	return victims, true
}

// leavesWorkers reports whether g is a master whose other containers would outlast the victims. It
// may be small enough to take where they are not, but its application would then hold room that it
// cannot use.
func (r *round) leavesWorkers(g *Grant, taken []*Grant) bool {
	if !g.Master {
		return false
	}
	left := g.app.grants - 1
	for _, victim := range slices.Concat(taken, r.victims) {
		if victim.app == g.app {
			left--
		}
	}
	return left > 0
}

func couldTake(g *Grant, k *ask, taken []*Grant) bool {
	return g.notice == nil && g.app.pool != k.app.pool && !slices.Contains(taken, g)
}

// plan chooses a node, and the victims on it besides those that are taken already. It goes through
// the candidates in order, collecting them by node, and stops as soon as those of one node would
// free enough room for k.
func (r *round) plan(k *ask, toMin bool, taken []*Grant) (*node, []*Grant) {
	if n := r.nodeWithRoom(k, taken); n != nil {
		return n, nil
	}
	chosen := map[*node][]*Grant{}
	for _, g := range r.candidates {
		n := g.node
		if !couldTake(g, k, taken) || !k.couldUse(n) {
			continue
		}
		others := slices.Concat(taken, chosen[n])
		room := n.roomWithout(others, k)
		if !relieves(g.size, room, k.size) || !r.expendable(g, others, toMin) {
			continue
		}
		chosen[n] = append(chosen[n], g)
		if room.add(g.size, 1); room.holds(k.size) {
			return n, fewest(chosen[n], room, k.size)
		}
	}
	return nil, nil
}

// nodeWithRoom returns a node on which k needs no more victims. An earlier preemption may be freeing
// more room than it needs, or k may have lacked room only under a parent's maximum.
func (r *round) nodeWithRoom(k *ask, taken []*Grant) *node {
	hasRoom := func(n *node) bool { return k.couldUse(n) && n.roomWithout(taken, k).holds(k.size) }
	for _, g := range slices.Concat(taken, r.victims) {
		if hasRoom(g.node) {
			return g.node
		}
	}
	if len(taken) > 0 {
		if i := slices.IndexFunc(r.nodes, hasRoom); i >= 0 {
			return r.nodes[i]
		}
	}
	return nil
}

// roomWithout is roomAfterPreemption if these grants were victims too.
func (n *node) roomWithout(grants []*Grant, k *ask) vector {
	room := n.roomAfterPreemption(k)
	for _, g := range grants {
		if g.node == n {
			room.add(g.size, 1)
		}
	}
	return room
}

// roomAfterPreemption is the room that k could have on the node once its victims are gone.
func (n *node) roomAfterPreemption(k *ask) vector {
	room := n.free()
	room.add(n.underNotice, 1)
	room.add(n.reserved, -1)
	if k.reserved > 0 && k.lastReservedOn == n {
		// The room that k has reserved here already counts as its own.
		room.add(k.size, 1)
	}
	return room
}

// relieves reports whether freed includes a resource of which room has too little for size.
func relieves(freed, room, size vector) bool {
	for dim, amount := range size {
		if amount > 0 && amount > room.at(dim) && freed.at(dim) > 0 {
			return true
		}
	}
	return false
}

// expendable reports whether g's pool can lose g in addition to others. The pool must be over
// its share now. Afterwards it must still have its share or, if the room is needed for another
// pool's minimum, its own minimum. Otherwise it would be starved in turn, and preempt the room
// back.
func (r *round) expendable(g *Grant, others []*Grant, toMin bool) bool {
	p := g.app.pool
	due, left := r.due[p], slices.Clone(r.expected[p])
	for _, other := range others {
		if other.app.pool == p {
			left.add(other.size, -1)
		}
	}
	after := left.plus(g.size, -1)
	return due.aboveShare(left) && !due.belowMin(after) && (toMin || !due.belowShare(after))
}

// fewest spares each victim that size would fit without, starting with the last chosen. The
// room passed in is what the node would have with all the victims gone.
func fewest(victims []*Grant, room, size vector) []*Grant {
	for i, g := range slices.Backward(victims) {
		if less := room.plus(g.size, -1); less.holds(size) {
			room, victims = less, slices.Delete(victims, i, i+1)
		}
	}
	return victims
}

// enforceNotices spares the victims that are no longer needed, and preempts
// those whose time is up.
func (s *Scheduler) enforceNotices() {
	var due map[*pool]*entitlement
	for _, g := range slices.Backward(slices.Clone(s.victims)) {
		n, p := g.node, g.app.pool
		if g.notice.enforced {
			continue
		}
		roomWithout := n.free().plus(n.underNotice, 1).plus(g.size, -1)
		spare := roomWithout.holds(n.reserved) && !s.neededUnderParent(g)
		if !spare && s.pass.now.Before(g.notice.deadline) {
			s.pass.wakeAt(g.notice.deadline)
			continue
		}
		if !spare && due == nil {
			due = s.entitlements()
		}
		if spare || !due[p].aboveShare(p.used) {
			s.withdrawNotice(g)
			announce(g, &s.pass.Spared, &s.pass.Noticed)
			s.dropHopelessReservations(n)
			continue
		}
		g.notice.enforced = true
		s.pass.Preempted = append(s.pass.Preempted, g)
	}
}

// neededUnderParent reports whether a victim must go for promised room to fit under the maximum of
// one of its parents.
func (s *Scheduler) neededUnderParent(victim *Grant) bool {
	for p := victim.app.pool.parent; p != nil; p = p.parent {
		if p.max.exceeds(p.used, p.promised) < 0 {
			continue
		}
		held := slices.Clone(p.used)
		for _, g := range s.victims {
			if g != victim && g.app.pool.within(p) {
				held.add(g.size, -1)
			}
		}
		if p.max.exceeds(held, p.promised) >= 0 {
			return true
		}
	}
	return false
}

// dropHopelessReservations ends a node's preempting reservations, newest first, until its
// remaining victims will free enough room for the rest.
func (s *Scheduler) dropHopelessReservations(n *node) {
	for _, r := range slices.Backward(slices.Clone(s.reservations)) {
		if r.node == n && r.preempting && !n.free().plus(n.underNotice, 1).holds(n.reserved) {
			s.unreserve(r)
		}
	}
}

func (s *Scheduler) withdrawNotice(g *Grant) {
	g.notice = nil
	g.node.underNotice.add(g.size, -1)
	s.victims = without(s.victims, g)
}
