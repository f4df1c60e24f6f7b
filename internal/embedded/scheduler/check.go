package scheduler

import (
	"errors"
	"fmt"
	"slices"
)

// Check recomputes every running total and index from the grants, asks and
// reservations, and reports each that differs. It visits the whole state, so it
// is for tests.
func (s *Scheduler) Check() error {
	a := audit{Scheduler: s, totals: map[*vector]vector{}, grants: map[*app]int{}, held: map[*ask]int{}}
	a.sumGrants()
	a.checkTags()
	for _, r := range s.reservations {
		a.held[r.ask]++
		a.require(r.ask.count >= a.held[r.ask], "%s has more reservations than it wants containers", r.ask.app.id)
		if r.node != nil {
			a.add(&r.node.reserved, r.size, 1)
			a.require(s.nodesByID[r.node.id] == r.node, "a reservation outlived node %s", r.node.id)
		}
	}
	for _, n := range s.nodes {
		a.checkNode(n)
	}
	waiting := 0
	for _, p := range s.pools {
		a.checkPool(p)
		waiting += p.waiting
	}
	a.checkTree()
	a.require(waiting == s.waiting, "%d containers are pending, but the total is %d", waiting, s.waiting)
	a.compare("the cluster", "capacity", &s.capacity)
	a.compare("the cluster", "free room", &s.free)
	a.compare("the cluster", "masters", &s.masters)
	return errors.Join(a.problems...)
}

type audit struct {
	*Scheduler
	totals   map[*vector]vector // what each running total should be
	grants   map[*app]int
	held     map[*ask]int
	problems []error
}

func (a *audit) require(ok bool, format string, args ...any) {
	if !ok {
		a.problems = append(a.problems, fmt.Errorf(format, args...))
	}
}

func (a *audit) add(total *vector, size vector, times int) {
	a.totals[total] = a.totals[total].plus(size, int64(times))
}

func (a *audit) compare(owner any, what string, total *vector) {
	a.require(total.equal(a.totals[total]), "%v counts %s of %v, but it adds up to %v", owner, what, *total, a.totals[total])
}

func (a *audit) sumGrants() {
	for _, n := range a.nodes {
		for indexOnNode, g := range n.grants {
			a.require(g.node == n && g.indexOnNode == indexOnNode, "node %s lists a grant that is not there", n.id)
			a.grants[g.app]++
			totals := []*vector{&n.used, &g.app.used, &g.app.pool.used}
			if g.Master {
				totals = append(totals, &n.masters, &g.app.master, &g.app.pool.masters, &a.masters)
			}
			if g.notice != nil {
				totals = append(totals, &n.underNotice)
			}
			for _, total := range totals {
				a.add(total, g.size, 1)
			}
		}
	}
}

func (a *audit) checkNode(n *node) {
	a.compare(n.id, "use", &n.used)
	a.compare(n.id, "masters", &n.masters)
	a.compare(n.id, "reservations", &n.reserved)
	a.compare(n.id, "victims", &n.underNotice)
	a.require(n.capacity.holds(n.used), "node %s is overcommitted: %v of %v", n.id, n.used, n.capacity)
	room := n.free().plus(n.reserved, -1)
	for dim := range room {
		room[dim] = max(0, room[dim])
	}
	a.require(room.equal(n.room), "node %s has room of %v, but counts %v", n.id, room, n.room)
	a.add(&a.capacity, n.offer, 1)
	a.add(&a.free, n.room, 1)
	for _, x := range n.indexes {
		leaf := x.leaves + n.leaf[x.scope]
		a.require(x.nodes[n.leaf[x.scope]] == n && x.vertex(leaf)[0] == n.load && n.room.equal(x.vertex(leaf)[1:]), "node %s is indexed wrongly", n.id)
		a.require(x.vertex(1)[0] <= n.load && vector(x.vertex(1)[1:]).holds(n.room), "an index hides node %s", n.id)
	}
}

func (a *audit) checkPool(p *pool) {
	waiting := 0
	for _, member := range p.apps {
		a.compare(member.id, "use", &member.used)
		a.compare(member.id, "its master", &member.master)
		a.require(member.grants == a.grants[member], "%s counts %d grants, but has %d", member.id, member.grants, a.grants[member])
		a.require(slices.Contains(p.waitingApps, member) == (len(member.asks) > 0), "%s is in the heap with no asks, or out of it with some", member.id)
		for _, k := range member.asks {
			a.require(k.count > 0 && k.reserved == a.held[k], "%s keeps a stale ask", member.id)
			a.require(k.size.holds(a.smallest), "%s asks for less than the smallest size known", member.id)
			a.add(&p.pending, k.size, k.count)
			waiting += k.count
		}
	}
	a.require(waiting == p.waiting, "pool %s counts %d pending, but has %d", p.name, p.waiting, waiting)
	a.require(a.isWaiting(p) == (waiting > 0), "pool %s is in the heap with no asks, or out of it with some", p.name)
	a.compare(p.name, "use", &p.used)
	a.compare(p.name, "masters", &p.masters)
	a.compare(p.name, "pending", &p.pending)
}
