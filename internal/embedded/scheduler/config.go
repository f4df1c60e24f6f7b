package scheduler

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/bobbin/bobbin/records"
)

// DefaultPool is the pool of applications that name none. It always exists.
const DefaultPool = "default"

// RootQueue is what YARN calls the parent of all its queues.
const RootQueue = "root"

// PoolName returns the pool that a queue's name or path means: "root.batch" is "batch", and no
// name is DefaultPool. The scheduler's methods and Config take only such names.
func PoolName(queue string) string {
	for found := true; found; {
		queue, found = strings.CutPrefix(queue, RootQueue+".")
	}
	return cmp.Or(queue, DefaultPool)
}

// Config is the scheduler's policy. The zero value is ready to use: any pool
// name is accepted, pools share equally, and nothing is preempted.
type Config struct {
	// Pools, if it has any entry, lists the only pools besides DefaultPool.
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

// PoolConfig is one pool's settings. A resource that Min or Max leaves at zero
// has no minimum or no maximum.
type PoolConfig struct {
	Min, Max records.Resource
	Weight   float64 // default 1
	Order    Order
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
