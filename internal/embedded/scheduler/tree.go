package scheduler

import (
	"maps"
	"slices"
)

// A poolTree is all the pools.
type poolTree struct {
	pools       []*pool // in order of arrival
	poolsByName map[string]*pool
	// waitingPools holds the pools that want containers, with the next to be served first.
	waitingPools rankHeap[*pool]
}

func newPoolTree() poolTree { return poolTree{poolsByName: map[string]*pool{}} }

func (s *Scheduler) configurePools() {
	s.config.Pools = maps.Clone(s.config.Pools)
	s.poolNamed(DefaultPool)
	for _, name := range slices.Sorted(maps.Keys(s.config.Pools)) {
		s.poolNamed(name)
	}
	for _, p := range slices.Clone(s.pools) {
		s.configurePool(p)
		s.dropPoolIfUnused(p)
	}
}

// nextApp returns the application to serve next, or nil if none waits.
func (t *poolTree) nextApp() *app {
	if len(t.waitingPools) == 0 {
		return nil
	}
	return t.waitingPools[0].waitingApps[0]
}

// skipApp hides an application from nextApp until it is ranked again.
func (t *poolTree) skipApp(a *app) {
	a.pool.waitingApps.set(a, false)
	t.waitingPools.set(a.pool, len(a.pool.waitingApps) > 0)
}

func (t *poolTree) isWaiting(p *pool) bool { return slices.Contains(t.waitingPools, p) }

func (p *pool) hold(size vector, sign int64)       { p.used.add(size, sign) }
func (p *pool) holdMaster(size vector, sign int64) { p.masters.add(size, sign) }

func (a *audit) checkTree() {
	a.require(len(a.pools) == len(a.poolsByName), "%d pools are listed, but %d have names", len(a.pools), len(a.poolsByName))
}
