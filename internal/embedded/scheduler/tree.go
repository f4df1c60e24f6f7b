package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A poolTree is all the pools. A pool's name is its path, so "eng.batch" is a child of "eng".
// Applications are in the leaves, and a parent's totals are those of its children together.
//
// A leaf and a parent are told apart even if they have one name. That happens when a reload gives
// children to a pool that still has applications, and when no pools are listed.
type poolTree struct {
	root        *pool
	parents     map[string]*pool // by name, without the root
	pools       []*pool          // the leaves, in order of arrival
	poolsByName map[string]*pool

	listedParents map[string]bool  // the names that the settings give children to
	preempts      bool             // whether the settings let any pool preempt
	heldBack      []*app           // the applications that are not admitted, in order of arrival
	placesFreed   bool             // whether some of those may now be admitted
	nominal       map[*pool]vector // the result of nominalShares, or nil if it must be worked out again
}

func newPoolTree() poolTree {
	return poolTree{root: &pool{name: RootQueue}, parents: map[string]*pool{}, poolsByName: map[string]*pool{}}
}

// configurePools makes the tree follow s.config.
func (s *Scheduler) configurePools() {
	s.config.Pools = maps.Clone(s.config.Pools)
	s.listedParents = s.config.Parents()
	s.preempts = s.config.Preemption.BelowMin != nil || s.config.Preemption.BelowShare != nil
	for _, settings := range s.config.Pools {
		s.preempts = s.preempts || settings.Preemption.BelowMin != nil || settings.Preemption.BelowShare != nil
	}
	for _, name := range append([]string{DefaultPool}, slices.Sorted(maps.Keys(s.config.Pools))...) {
		if s.permanent(name) {
			s.poolNamed(name)
		}
	}
	for _, p := range slices.Clone(s.pools) {
		s.dropPoolIfUnused(p)
	}
	s.root.walk(s.configurePool)
	s.placesFreed = true
}

// walk visits p and all the pools under it, each parent before its children.
func (p *pool) walk(visit func(*pool)) {
	visit(p)
	for _, child := range p.children {
		child.walk(visit)
	}
}

// within reports whether p is other, or is under it.
func (p *pool) within(other *pool) bool {
	for p != nil && p != other {
		p = p.parent
	}
	return p != nil
}

// CheckPool returns an error wrapping ErrUnknownPool if AddApp would refuse the name.
func (s *Scheduler) CheckPool(name string) error {
	name = cmp.Or(name, DefaultPool)
	switch {
	case Depth(name) > MaxDepth:
		return fmt.Errorf("%w %.100q: pools are nested at most %d deep", ErrUnknownPool, name, MaxDepth)
	case len(s.config.Pools) == 0 || s.permanent(name):
		return nil
	case s.listedParents[name]:
		return fmt.Errorf("%w %q: it is a parent, which holds only other pools; %s", ErrUnknownPool, name, s.listPools())
	}
	for above := range ancestors(name) {
		if s.permanent(above) {
			return fmt.Errorf("%w %q: %s is not a parent; %s", ErrUnknownPool, name, above, s.listPools())
		}
	}
	if _, allowed := s.config.unlisted(name); allowed && !isPattern(name) {
		return nil
	}
	return fmt.Errorf("%w %q; %s", ErrUnknownPool, name, s.listPools())
}

func (s *Scheduler) listPools() string {
	known := append(slices.Collect(maps.Keys(s.config.Pools)), DefaultPool)
	known = slices.DeleteFunc(known, func(name string) bool { return s.listedParents[name] })
	slices.Sort(known)
	return "the pools are " + strings.Join(slices.Compact(known), ", ")
}

// permanent reports whether the settings have a leaf of this name, which stays while it is unused.
func (s *Scheduler) permanent(name string) bool {
	_, listed := s.config.Pools[name]
	return (listed || name == DefaultPool) && !s.listedParents[name] && !isPattern(name)
}

// poolNamed returns a leaf, which it creates if need be.
func (s *Scheduler) poolNamed(name string) *pool {
	p := s.poolsByName[name]
	if p == nil {
		p = s.newPool(name, true)
		s.poolsByName[name] = p
		s.pools = append(s.pools, p)
	}
	return p
}

func (s *Scheduler) newPool(name string, leaf bool) *pool {
	parent := s.root
	if above := ParentName(name); above != RootQueue {
		if s.parents[above] == nil {
			s.parents[above] = s.newPool(above, false)
		}
		parent = s.parents[above]
	}
	p := &pool{name: name, leaf: leaf, parent: parent, rank: rank{arrival: s.arrival()}}
	parent.children = append(parent.children, p)
	s.configurePool(p)
	return p
}

// dropPoolIfUnused removes a leaf that has no reason to stay, and the parents that this leaves empty.
func (s *Scheduler) dropPoolIfUnused(p *pool) {
	if len(p.apps) > 0 || s.permanent(p.name) {
		return
	}
	delete(s.poolsByName, p.name)
	s.pools = without(s.pools, p)
	for ; p != s.root && len(p.children) == 0; p = p.parent {
		p.parent.children = without(p.parent.children, p)
		if !p.leaf {
			delete(s.parents, p.name)
		}
	}
}

// nextApp returns the application to serve next, or nil if none waits. At each level it is in the
// child that ranks first.
func (t *poolTree) nextApp() *app {
	p := t.root
	for len(p.waitingChildren) > 0 {
		p = p.waitingChildren[0]
	}
	if len(p.waitingApps) == 0 {
		return nil
	}
	return p.waitingApps[0]
}

// skipApp hides an application from nextApp until it is ranked again.
func (t *poolTree) skipApp(a *app) {
	a.pool.waitingApps.set(a, false)
	for p := a.pool; p != t.root && !p.wants(); p = p.parent {
		p.parent.waitingChildren.set(p, false)
	}
}

func (p *pool) wants() bool { return len(p.waitingApps) > 0 || len(p.waitingChildren) > 0 }

// waitingLeaves lists the leaves under p that want containers, in the order in which they are served.
func (p *pool) waitingLeaves() (leaves []*pool) {
	if p.leaf {
		return []*pool{p}
	}
	for _, child := range slices.SortedFunc(slices.Values(p.waitingChildren), func(a, b *pool) int { return a.compare(&b.rank) }) {
		leaves = append(leaves, child.waitingLeaves()...)
	}
	return leaves
}
