package scheduler

import (
	"cmp"
	"fmt"
	"time"

	"github.com/bobbin/bobbin/records"
)

// Config is the scheduler's policy. The zero value is ready to use: any pool
// name is accepted, pools share equally, and nothing is preempted.
type Config struct {
	// Pools, if it has any entry, lists the only pools besides DefaultPool. A name with dots is a
	// path, and RootQueue is the parent of all. A name that ends in Wildcard allows any other
	// pool under that parent, and gives its settings.
	Pools      map[string]PoolConfig
	Preemption Preemption
	// MasterShare is the most of the cluster, and of any pool's maximum, that
	// masters may hold, once there is more than one. The default is a half.
	MasterShare float64
	// ReserveAfter is how long a request may be overtaken by smaller ones before
	// room is kept for it. The default is 5s.
	ReserveAfter time.Duration
	LocalityWait LocalityWait
	// MemoryReserve is the MiB on each node that are never granted.
	MemoryReserve int64
	NodeFailures  NodeFailures
}

// Order is how a pool chooses among its applications.
type Order string

// The orders. Fair is the default.
const (
	Fair Order = "fair" // lowest dominant share first
	FIFO Order = "fifo" // earliest submitted first
)

// Values for the settings in which zero means something else.
const (
	// ZeroWeight is the Weight of a pool that has no share beyond its minimum. It is served last.
	ZeroWeight = -1
	// AnyMasterShare is the MasterShare of a pool whose masters have no limit.
	AnyMasterShare = -1
)

// PoolConfig is one pool's settings. A parent's apply to its children together.
type PoolConfig struct {
	// A resource that Min leaves at zero has no minimum. One that Max leaves at zero has the
	// maximum in MaxPercent, or none. A maximum below the minimum is raised to it.
	Min, Max records.Resource
	// MaxPercent has maximums as percentages of the cluster, by "memory", "vcores" or a named
	// resource, with Wildcard for the other named ones. It is also how a maximum of zero is given.
	MaxPercent map[string]float64
	// MaxContainer limits the size of one container. If it is all zero, the parent's applies.
	MaxContainer records.Resource
	Weight       float64 // default 1
	Order        Order   // among a leaf's applications
	// MemoryOnly compares the pool's children or applications by memory, not by dominant share.
	MemoryOnly bool
	// MaxApplications is how many applications may run at once. Nil means any number.
	MaxApplications *int
	// MasterShare, if set on a leaf, is the part of its share that masters may hold. It replaces
	// the limits that come from Config.MasterShare.
	MasterShare *float64
	Preemption  PoolPreemption
}

// PoolPreemption is one pool's part in preemption. What it leaves out is inherited from its parent,
// and by the root from Config.Preemption.
type PoolPreemption struct {
	BelowMin, BelowShare *time.Duration
	Threshold            *float64
	// Exempt keeps the pool's containers from being preempted.
	Exempt bool
}

func (p PoolPreemption) inheriting(parent PoolPreemption) PoolPreemption {
	return PoolPreemption{
		BelowMin: cmp.Or(p.BelowMin, parent.BelowMin), BelowShare: cmp.Or(p.BelowShare, parent.BelowShare),
		Threshold: cmp.Or(p.Threshold, parent.Threshold), Exempt: p.Exempt || parent.Exempt,
	}
}

// Parents returns the names that have pools under them, RootQueue among them.
func (c Config) Parents() map[string]bool {
	parents := map[string]bool{}
	for name := range c.Pools {
		parents[RootQueue] = true
		for above := range ancestors(name) {
			parents[above] = true
		}
	}
	return parents
}

// unlisted returns the settings of the nearest Wildcard above a pool, if there is one.
func (c Config) unlisted(name string) (PoolConfig, bool) {
	for above := range ancestors(name) {
		if settings, found := c.Pools[ChildName(above, Wildcard)]; found {
			return settings, true
		}
	}
	return PoolConfig{}, false
}

// Check reports an error if the pool's minimum of any resource is over its maximum.
func (p PoolConfig) Check() error {
	amounts := Scheduler{names: []string{"memory", "vcores"}}
	least, most := amounts.vectorOf(p.Min), amounts.vectorOf(p.Max)
	if dim := most.exceeds(nil, least); dim >= 0 {
		return fmt.Errorf("its min of %s is over its max of %s", amounts.amount(dim, least[dim]), amounts.amount(dim, most[dim]))
	}
	return nil
}

// Preemption says when a starved pool may take containers from others.
type Preemption struct {
	// BelowMin and BelowShare are how long a pool must be starved below its
	// minimum or its fair share. Nil means it never preempts for that reason.
	BelowMin, BelowShare *time.Duration
	// Threshold, if set, is the fraction of its nominal share that a pool must be below as well,
	// to count as starved of its share.
	Threshold *float64
	// Notice is the time between warning a master and ending its container.
	// The default is 5s.
	Notice time.Duration
	// Cooldown is the least time between two rounds of preemption for one pool. The default is
	// 10s.
	Cooldown time.Duration
}

// LocalityWait is how long a relaxed request holds out for the hosts it named,
// and then for their racks.
type LocalityWait struct{ Node, Rack time.Duration }

// NodeFailures says when masters' reports of failures blacklist a node. It is "strikes" in the
// config file.
type NodeFailures struct {
	Limit  int           // distinct applications that must report; default 3
	Window time.Duration // how long a report counts; default 10m
}

func (c Config) withDefaults() Config {
	c.MasterShare = cmp.Or(c.MasterShare, 0.5)
	c.ReserveAfter = cmp.Or(c.ReserveAfter, 5*time.Second)
	c.Preemption.Notice = cmp.Or(c.Preemption.Notice, 5*time.Second)
	c.Preemption.Cooldown = cmp.Or(c.Preemption.Cooldown, 10*time.Second)
	c.NodeFailures.Limit = cmp.Or(c.NodeFailures.Limit, 3)
	c.NodeFailures.Window = cmp.Or(c.NodeFailures.Window, 10*time.Minute)
	return c
}
