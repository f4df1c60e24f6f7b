package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/embedded/scheduler"
)

// maxNameLength bounds a queue's path, which is repeated in the name of each queue under it.
const maxNameLength = 1000

// A queue is what the file says of one queue. As in Hadoop, it may say so in several elements.
type queue struct {
	element     *element // the first of those
	settings    []*element
	hasChildren bool
	typedParent bool // it has type="parent"
}

func (r *allocationReader) queueNamed(name string, e *element) *queue {
	if r.queues[name] == nil {
		r.queues[name] = &queue{element: e}
	}
	return r.queues[name]
}

// collectQueue notes a queue and all that is inside it.
func (r *allocationReader) collectQueue(e *element, parent string) {
	at, written := place{e, parent}, e.attribute("name")
	name := scheduler.ChildName(parent, written)
	if parent == scheduler.RootQueue {
		name = strings.TrimPrefix(name, scheduler.RootQueue+".")
	}
	parts := strings.Split(name, ".")
	switch {
	case written == "":
		r.fail(at, "needs a name")
	case slices.Contains(parts, "") || slices.Contains(parts, scheduler.Wildcard):
		r.fail(at, "needs a name whose parts are neither empty nor %q", scheduler.Wildcard)
	case parts[0] == scheduler.RootQueue:
		r.fail(at, "cannot be told from the root queue, whose child it is")
	case len(parts) > scheduler.MaxDepth || len(name) > maxNameLength:
		r.fail(at, "has a path of more than %d queues or %d bytes", scheduler.MaxDepth, maxNameLength)
	case len(r.queues) > maxPools && r.queues[name] == nil:
		if len(r.problems) == 0 {
			r.fail(at, "is past the limit of %d queues", maxPools)
		}
	default:
		if strings.Contains(written, ".") {
			r.warn(place{e, name}, "has a dot in its name, which is read as a path; %s", hadoopRefuses)
		}
		for child := name; child != scheduler.RootQueue; child = scheduler.ParentName(child) {
			r.queueNamed(child, e)
			r.queueNamed(scheduler.ParentName(child), e).hasChildren = true
		}
		r.collectContent(e, name)
	}
}

func (r *allocationReader) collectContent(e *element, name string) {
	r.checkContainer(place{e, name}, "name", "type")
	q := r.queues[name]
	q.typedParent = q.typedParent || e.attribute("type") == "parent"
	for _, child := range e.children {
		if child.name == "queue" || child.name == "pool" {
			r.collectQueue(child, name)
		} else {
			q.settings = append(q.settings, child)
		}
	}
}

// makePools turns each queue into a pool. It comes last, since a default may follow the queues
// that it applies to.
func (r *allocationReader) makePools() {
	r.file.Policy.Pools = map[string]scheduler.PoolConfig{}
	if !r.createsAnywhere && r.queues[scheduler.DefaultPool] == nil {
		r.file.Policy.Pools[scheduler.DefaultPool] = r.defaults
	}
	// Each parent comes before its children.
	r.makePool(scheduler.RootQueue, r.queues[scheduler.RootQueue])
	for _, name := range slices.Sorted(maps.Keys(r.queues)) {
		if name != scheduler.RootQueue {
			r.makePool(name, r.queues[name])
		}
	}
}

func (r *allocationReader) makePool(name string, q *queue) {
	pools, at := r.file.Policy.Pools, place{q.element, name}
	isParent := q.hasChildren || q.typedParent || name == scheduler.RootQueue
	pool, created := r.defaults, r.defaults
	if isParent {
		pool.Order, pool.MasterShare = "", nil
	}
	r.readSettings(name, q.settings, r.queueSettings(&pool, &created, isParent))
	if err := pool.Check(); err != nil {
		r.warn(at, "has its maximum raised to its minimum, as in Hadoop: %v", err)
	}
	if !pool.MemoryOnly && pools[scheduler.ParentName(name)].MemoryOnly {
		r.warn(at, "has the policy drf under a parent whose policy is fair; that is honoured, but Hadoop would not create the queue")
	}
	pools[name] = pool
	if isParent && (r.createsAnywhere || name != scheduler.RootQueue && (r.createsInParents || !q.hasChildren)) {
		pools[scheduler.ChildName(name, scheduler.Wildcard)] = created
	}
}

// queueSettings lists what a queue may set, for its pool and for those that are created under it.
func (r *allocationReader) queueSettings(pool, created *scheduler.PoolConfig, isParent bool) []setting {
	unused := func(reason string) valueReader {
		return func(at place, _ string) error {
			r.warn(at, "has no effect: %s", reason)
			return nil
		}
	}
	masterShare, childMaximum := readMasterShare(&pool.MasterShare), unused("the queue is not a parent")
	if isParent {
		masterShare, childMaximum = unused("it applies only to a queue without children"), r.readMaximum(created)
	}
	return []setting{
		{"weight", r.readWeight(&pool.Weight)},
		{"minResources", r.readAmounts(&pool.Min)},
		{"maxResources", r.readMaximum(pool)},
		{"maxChildResources", childMaximum},
		{"maxContainerAllocation", r.readAmounts(&pool.MaxContainer)},
		{"maxRunningApps", readCount(&pool.MaxApplications)},
		{"maxAMShare", masterShare},
		{"schedulingPolicy", func(at place, text string) error {
			if r.setPolicy(pool, at, text); isParent && pool.Order == scheduler.FIFO {
				pool.Order, pool.MemoryOnly = "", r.defaults.MemoryOnly
				r.warn(at, "is not honoured: fifo is only for a queue without children, and Hadoop would not create these")
			}
			return nil
		}},
		{"minSharePreemptionTimeout", r.readTimeout(&pool.Preemption.BelowMin)},
		{"fairSharePreemptionTimeout", r.readTimeout(&pool.Preemption.BelowShare)},
		{"fairSharePreemptionThreshold", readThreshold(&pool.Preemption.Threshold)},
		{"allowPreemptionFrom", r.readExemption(&pool.Preemption.Exempt)},
	}
}
