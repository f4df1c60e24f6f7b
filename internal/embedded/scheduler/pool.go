package scheduler

import (
	"cmp"
	"slices"
	"time"
)

// A pool is a group of applications, or of other pools, that has one share of the cluster. YARN
// calls it a queue.
type pool struct {
	rank
	name   string
	leaf   bool
	parent *pool // nil for the root

	settings   PoolConfig
	preemption PoolPreemption // with what it inherits
	min, max   vector
	weight     float64
	order      Order

	// These count what is under a parent, too.
	used, masters vector
	admitted      int          // applications that may run
	promised      vector       // what preemption is making room for
	reservation   *reservation // if set, all room under max is kept for this

	// These are for a parent.
	children        []*pool // in order of arrival
	waitingChildren rankHeap[*pool]

	// The rest are for a leaf.
	apps        []*app // in order of joining, with removed ones that still hold grants
	waitingApps rankHeap[*app]
	pending     vector
	waiting     int // containers asked for and not granted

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

// settingsOf returns the settings of the leaf or the parent that has this name.
func (s *Scheduler) settingsOf(name string, leaf bool) PoolConfig {
	if settings, listed := s.config.Pools[name]; listed && leaf != s.listedParents[name] {
		return settings
	}
	if !leaf && s.listedParents[name] {
		return PoolConfig{}
	}
	settings, _ := s.config.unlisted(name)
	return settings
}

// configurePool applies the settings to a pool, whose parent must have its own already.
func (s *Scheduler) configurePool(p *pool) {
	p.settings = s.settingsOf(p.name, p.leaf)
	p.min, p.max = s.vectorOf(p.settings.Min), s.maximum(p.settings, s.capacity)
	p.weight, p.order = max(0, cmp.Or(p.settings.Weight, 1)), cmp.Or(p.settings.Order, Fair)
	all := s.config.Preemption
	inherited := PoolPreemption{BelowMin: all.BelowMin, BelowShare: all.BelowShare, Threshold: all.Threshold}
	if p.parent != nil {
		inherited = p.parent.preemption
	}
	p.preemption, s.nominal = p.settings.Preemption.inheriting(inherited), nil
}

// maximum returns a pool's maximum on a cluster of this capacity, as a limit.
func (s *Scheduler) maximum(settings PoolConfig, capacity vector) vector {
	most, least := s.vectorOf(settings.Max), s.vectorOf(settings.Min)
	if len(settings.MaxPercent) > 0 {
		most = append(most, make(vector, len(s.names)-len(most))...)
	}
	for dim := range most {
		percent, limited := settings.MaxPercent[s.names[dim]]
		if !limited && dim > vcoresDim {
			percent, limited = settings.MaxPercent[Wildcard]
		}
		if limited && most[dim] == 0 && (percent == 0 || capacity.at(dim) > 0) {
			most[dim] = cmp.Or(int64(percent/100*float64(capacity.at(dim))), nothing)
		}
		if most[dim] != 0 && least.at(dim) > 0 {
			most[dim] = max(most[dim], least[dim])
		}
	}
	return most
}

// compared returns the part of v by which the pool compares its children or its applications.
func (p *pool) compared(v vector) vector {
	if p.settings.MemoryOnly {
		return v[:min(len(v), memoryDim+1)]
	}
	return v
}

// hold adds a container to what a leaf and its parents hold, or with a sign of -1 takes it out.
func (p *pool) hold(size vector, sign int64) {
	for ; p != nil; p = p.parent {
		p.used.add(size, sign)
	}
}

// holdMaster does the same for the part that masters hold.
func (p *pool) holdMaster(size vector, sign int64) {
	for ; p != nil; p = p.parent {
		p.masters.add(size, sign)
	}
}

// count adds what an application holds and wants to the pool's totals, or with a sign of -1 takes
// it out.
func (p *pool) count(a *app, sign int) {
	p.hold(a.used, int64(sign))
	p.holdMaster(a.master, int64(sign))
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
		a.usage = a.used.dominant(p.compared(s.capacity))
	}
	p.waitingApps.set(a, len(a.asks) > 0)
	s.rerankPool(p)
}

// rerankPool updates the rank of a leaf among its siblings, and that of each parent among its own.
func (s *Scheduler) rerankPool(p *pool) {
	for ; p != s.root; p = p.parent {
		least := p.parent.compared(p.min)
		ofMin := p.used.dominant(least)
		p.belowMin, p.priority = ofMin < 1 && !least.isZero(), 0
		switch ofCluster := p.used.dominant(p.parent.compared(s.capacity)); {
		case p.belowMin:
			p.usage = ofMin
		case p.weight == 0:
			p.usage, p.priority = ofCluster, -1
		default:
			p.usage = ofCluster / p.weight
		}
		p.parent.waitingChildren.set(p, p.wants())
	}
}

// refreshRanks catches up with a change of capacity or settings, and with applications that left.
func (s *Scheduler) refreshRanks() {
	s.admitHeldBack()
	if !s.staleRanks {
		return
	}
	s.staleRanks = false
	s.root.walk(s.configurePool) // A maximum may be a percentage of the capacity.
	for _, p := range s.pools {
		for _, a := range p.apps {
			s.rerank(a)
		}
	}
}

func without[T comparable](list []T, member T) []T {
	if i := slices.Index(list, member); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
