package scheduler

import "slices"

func (a *audit) isWaiting(p *pool) bool { return slices.Contains(p.parent.waitingChildren, p) }

// checkTree compares each parent's totals with its children's, and the tree with the lists of pools.
func (a *audit) checkTree() {
	for _, r := range a.reservations {
		for p := r.ask.app.pool; p != nil && r.preempting; p = p.parent {
			a.add(&p.promised, r.size, 1)
		}
	}
	inTree := 0
	a.root.walk(func(p *pool) {
		inTree++
		admitted := 0
		for _, member := range p.apps {
			if member.admitted {
				admitted++
			}
			a.require(slices.Contains(a.heldBack, member) == (!member.admitted && !member.removed), "%s is held back wrongly", member.id)
		}
		for _, child := range p.children {
			admitted += child.admitted
			a.add(&p.used, child.used, 1)
			a.add(&p.masters, child.masters, 1)
			a.require(a.isWaiting(child) == child.wants(), "pool %s is in the heap with no asks, or out of it with some", child.name)
		}
		a.require(admitted == p.admitted, "pool %s counts %d applications as admitted, but has %d", p.name, p.admitted, admitted)
		a.require(p.reservation == nil || slices.Contains(a.reservations, p.reservation), "pool %s keeps a reservation that has ended", p.name)
		a.compare(p.name, "use", &p.used)
		a.compare(p.name, "masters", &p.masters)
		a.compare(p.name, "promised room", &p.promised)
	})
	a.require(inTree == 1+len(a.parents)+len(a.pools), "the tree has %d pools, but %d are listed", inTree, 1+len(a.parents)+len(a.pools))
}
