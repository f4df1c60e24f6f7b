package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// A pool is a group of applications that has one share of the cluster. YARN calls it a queue.
type pool struct {
	rank
	name     string
	min, max vector
	weight   float64
	order    Order

	apps        []*app // in order of joining, with removed ones that still hold grants
	waitingApps rankHeap[*app]

	used, masters, pending vector
	waiting                int          // containers asked for and not granted
	reservation            *reservation // if set, all room under max is kept for this

	// These run while the pool wants containers and is below its minimum, or below its fair
	// share.
	underMin, underShare stopwatch
	lastPreempted        stopwatch
}

// A stopwatch is either stopped or has run since some time.
type stopwatch struct {
	running bool
	since   time.Time
}

// set starts the stopwatch unless it is running already, or stops it.
func (w *stopwatch) set(run bool, now time.Time) {
	if run && !w.running {
		w.since = now
	}
	w.running = run
}

func (w *stopwatch) reached(limit time.Duration, now time.Time) bool {
	return w.running && now.Sub(w.since) >= limit
}

// CheckPool returns an error wrapping ErrUnknownPool if AddApp would refuse the
// name.
func (s *Scheduler) CheckPool(name string) error {
	if len(s.config.Pools) == 0 || s.permanent(cmp.Or(name, DefaultPool)) {
		return nil
	}
	known := append(slices.Collect(maps.Keys(s.config.Pools)), DefaultPool)
	slices.Sort(known)
	return fmt.Errorf("%w %q; the pools are %s", ErrUnknownPool, name, strings.Join(slices.Compact(known), ", "))
}

func (s *Scheduler) permanent(pool string) bool {
	_, configured := s.config.Pools[pool]
	return configured || pool == DefaultPool
}

func (s *Scheduler) poolNamed(name string) *pool {
	p := s.poolsByName[name]
	if p == nil {
		p = &pool{name: name, rank: rank{arrival: s.arrival()}}
		s.configurePool(p)
		s.poolsByName[name] = p
		s.pools = append(s.pools, p)
	}
	return p
}

func (s *Scheduler) configurePool(p *pool) {
	config := s.config.Pools[p.name]
	p.min, p.max = s.vectorOf(config.Min), s.vectorOf(config.Max)
	p.weight, p.order = cmp.Or(config.Weight, 1), cmp.Or(config.Order, Fair)
}

func (s *Scheduler) dropPoolIfUnused(p *pool) {
	if len(p.apps) == 0 && !s.permanent(p.name) {
		delete(s.poolsByName, p.name)
		s.pools = without(s.pools, p)
	}
}

// count adds what an application holds and wants to the pool's totals, or with a sign of -1 takes
// it out.
func (p *pool) count(a *app, sign int) {
	p.used.add(a.used, int64(sign))
	p.masters.add(a.master, int64(sign))
	for _, k := range a.asks {
		p.pending.add(k.size, int64(sign*k.count))
		p.waiting += sign * k.count
	}
	if p.waiting == 0 {
		p.underMin, p.underShare = stopwatch{}, stopwatch{}
	}
}

// rerank updates the ranks of an application and its pool, after a change in what the
// application holds or wants.
func (s *Scheduler) rerank(a *app) {
	p := a.pool
	a.usage = 0
	if p.order == Fair {
		a.usage = a.used.dominant(s.capacity)
	}
	p.waitingApps.set(a, len(a.asks) > 0)
	s.rerankPool(p)
}

func (s *Scheduler) rerankPool(p *pool) {
	ofMin := p.used.dominant(p.min)
	if p.belowMin = ofMin < 1 && !p.min.isZero(); p.belowMin {
		p.usage = ofMin
	} else {
		p.usage = p.used.dominant(s.capacity) / p.weight
	}
	s.waitingPools.set(p, len(p.waitingApps) > 0)
}

func (s *Scheduler) refreshRanks() {
	if !s.staleRanks {
		return
	}
	s.staleRanks = false
	for _, p := range s.pools {
		for _, a := range p.apps {
			s.rerank(a)
		}
	}
}

// entitlements works out each pool's fair share, given the present capacity and demand.
func (s *Scheduler) entitlements() map[*pool]*entitlement {
	entitlements := make([]*entitlement, len(s.pools))
	byPool := make(map[*pool]*entitlement, len(s.pools))
	for i, p := range s.pools {
		entitlements[i] = &entitlement{demand: p.used.plus(p.pending, 1), min: p.min, max: p.max, weight: p.weight}
		byPool[p] = entitlements[i]
	}
	divide(s.capacity, entitlements)
	return byPool
}

func without[T comparable](list []T, member T) []T {
	if i := slices.Index(list, member); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
