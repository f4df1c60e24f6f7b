package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

type pool struct {
	rank
	name     string
	min, max vector
	weight   float64
	order    Order

	apps []*app // in order of arrival, with removed ones that still hold grants
	line line[*app]

	used, masters, pending vector
	waiting                int          // containers asked for and not granted
	keptFor                *reservation // all room under max is kept for this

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

// rerank moves an application and its pool to their places in line, after a
// change in what the application holds or wants.
func (s *Scheduler) rerank(a *app) {
	p := a.pool
	a.usage = 0
	if p.order == Fair {
		a.usage = a.used.dominant(s.capacity)
	}
	p.line.set(a, len(a.asks) > 0)

	ofMin := p.used.dominant(p.min)
	if p.belowMin = ofMin < 1 && !p.min.isZero(); p.belowMin {
		p.usage = ofMin
	} else {
		p.usage = p.used.dominant(s.capacity) / p.weight
	}
	s.line.set(p, len(p.line) > 0)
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

// entitlements divides the cluster among the pools as things stand.
func (s *Scheduler) entitlements() map[*pool]*claimant {
	claimants := make([]*claimant, len(s.pools))
	byPool := make(map[*pool]*claimant, len(s.pools))
	for i, p := range s.pools {
		claimants[i] = &claimant{demand: p.used.plus(p.pending, 1), min: p.min, max: p.max, weight: p.weight}
		byPool[p] = claimants[i]
	}
	divide(s.capacity, claimants)
	return byPool
}

func without[T comparable](list []T, member T) []T {
	if i := slices.Index(list, member); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
