package reconcile

import (
	"cmp"
	"container/list"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/operations"
	"github.com/bobbin/bobbin/records"
)

// state is how far an instance has got. The order matters: scaling down takes
// the least advanced first.
type state uint8

const (
	resting   state = iota // backing off before it asks again
	waiting                // free to ask, once its group's rules allow
	pending                // asked for
	held                   // has a container, and no leave to launch
	replacing              // its container is stopping; another will follow
	assigned               // will launch once the journal has it
	starting               // launched, or adopted and not yet confirmed
	running                // and yet to pass its ready check
	ready
	succeeded
	failed
	dismissed // of an ad-hoc request: stopped or released by the user
	removed   // from its group; counted nowhere
)

type counts [removed]int

func (c *counts) sum(from, to state) (n int) {
	for _, count := range c[from : to+1] {
		n += count
	}
	return n
}

func (c *counts) active() int { return c.sum(resting, ready) }

// unplaced counts the instances that have no container.
func (c *counts) unplaced() int { return c.sum(resting, pending) }

type group struct {
	// key is a service's name, or "#" and a request's id.
	key        string
	spec       *spec.Service
	request    *adHoc // nil for a service
	dependents []*group

	instances map[int]*instance
	counts    counts
	waiting   list.List // of *instance
	held      list.List // of *instance
	// hosts counts the group's containers on each host, if it has anti-affinity.
	hosts map[string]int
	// spread is the one outstanding ask of a group with anti-affinity.
	spread *ask

	dirty   bool
	unsaved bool
	// released means that its dependencies have been met. It is never undone.
	released bool
	// indexes is one more than the highest index ever used.
	indexes  int
	restarts int
	// failedAt holds the failures within failure_window, if that is set.
	failedAt []time.Time
	// setback is why the group last lost a container that it had not finished with.
	setback string

	gang    gang
	overdue bool
	tasks   *api.TaskProgress
	// failedTasks names the tasks that failed, once all are settled.
	failedTasks string
}

type instance struct {
	group *group
	index int
	// order ranks instances by when they were made or last given a container.
	order     int64
	state     state
	unsaved   bool
	container *container
	// grant is the one container that an instance of an ad-hoc request ever has.
	grant records.ContainerID

	// queue and place say where it stands in group.waiting, group.held or an ask.
	queue *list.List
	place *list.Element
	ask   *ask

	// since is when it became free to ask for the container that it lacks.
	since time.Time
	// rested and resume are when it last began to rest, and when that ends.
	rested, resume time.Time
	lastHost       string
	// relaxed means that it no longer holds out for a preferred host.
	relaxed bool
	// setbacks counts its containers in a row that did not run for long.
	setbacks int
}

type container struct {
	id       records.ContainerID
	node     records.NodeID
	resource records.Resource
	// instance is who it was granted to, even after that has let go of it.
	instance *instance
	granted  time.Time
	started  time.Time
	// stopping means that the master has stopped or released it.
	stopping bool
	// fault, if set, is why the master stopped it as a failure.
	fault string
	// unanswered means that its node has yet to answer its launch.
	unanswered bool
	// missing means that only the journal has told of it so far.
	missing bool
}

func (g *group) service() string {
	if g.request != nil {
		return ""
	}
	return g.key
}

func (g *group) resource() records.Resource { return g.spec.Resources.Resource() }

// runs reports whether the group's containers are launched, not only held.
func (g *group) runs() bool { return g.spec.Script != "" || len(g.spec.Command) > 0 }

// newestFirst returns the instances in states from and to and between them.
func (g *group) newestFirst(from, to state) []*instance {
	found := make([]*instance, 0, g.counts.sum(from, to))
	for _, in := range g.instances {
		if from <= in.state && in.state <= to {
			found = append(found, in)
		}
	}
	slices.SortFunc(found, func(a, b *instance) int { return cmp.Compare(b.order, a.order) })
	return found
}

func (in *instance) name() string {
	if request := in.group.request; request != nil {
		return requestPrefix + strconv.Itoa(request.ID) + "." + strconv.Itoa(in.index)
	}
	return in.group.key + "_" + strconv.Itoa(in.index)
}

func (in *instance) join(queue *list.List) { in.queue, in.place = queue, queue.PushBack(in) }

func front(queue *list.List) *instance { return queue.Front().Value.(*instance) }

func (r *Reconciler) addGroup(key string, service *spec.Service) *group {
	g := &group{key: key, spec: service, instances: map[int]*instance{}}
	if service.AntiAffinity {
		g.hosts = map[string]int{}
	}
	r.groups[key] = g
	r.touch(g)
	return g
}

// touch has the next Reconcile review the group.
func (r *Reconciler) touch(g *group) {
	if !g.dirty {
		g.dirty = true
		r.dirty = append(r.dirty, g)
	}
}

func (r *Reconciler) nextOrder() int64 {
	r.summary.LastOrder++
	return r.summary.LastOrder
}

// grow adds n instances, at the lowest free indexes.
func (r *Reconciler) grow(g *group, n int) {
	for index := 0; n > 0; index++ {
		if g.instances[index] == nil {
			r.unsaved.instance(r.addInstance(g, index, r.nextOrder()))
			n--
		}
	}
	r.unsaved.group(g)
}

func (r *Reconciler) addInstance(g *group, index int, order int64) *instance {
	in := &instance{group: g, index: index, order: order, state: removed}
	g.instances[index] = in
	g.indexes = max(g.indexes, index+1)
	r.move(in, waiting)
	return in
}

// move changes an instance's state, and keeps every count and queue in step.
func (r *Reconciler) move(in *instance, to state) {
	g := in.group
	if in.queue != nil {
		in.queue.Remove(in.place)
		in.queue, in.place, in.ask = nil, nil, nil
	}
	r.count(g, in.state, -1)
	r.count(g, to, +1)
	in.state = to
	switch to {
	case waiting:
		in.join(&g.waiting)
	case held:
		in.join(&g.held)
	case removed:
		delete(g.instances, in.index)
	}
	r.touch(g)
}

func (r *Reconciler) count(g *group, s state, delta int) {
	if s == removed {
		return
	}
	g.counts[s] += delta
	if g.request != nil {
		r.requestCounts[s] += delta
	}
	if s <= ready {
		r.wanted += delta
	}
}

// rest keeps an instance from asking until the given time.
func (r *Reconciler) rest(in *instance, now, until time.Time) {
	r.move(in, resting)
	in.rested, in.resume = now, until
	r.at(until, func(time.Time) {
		if in.state == resting && in.resume.Equal(until) {
			r.move(in, waiting)
		}
	})
}

// settle takes an instance out of play for good, as failed or removed: its
// request is withdrawn, or its container given back.
func (r *Reconciler) settle(in *instance, to state) {
	if in.state == pending {
		r.withdraw(in)
	}
	if in.container != nil {
		r.release(in.container)
		in.container = nil
	}
	r.move(in, to)
	r.unsaved.instance(in)
}

func (r *Reconciler) attach(in *instance, c *container) {
	in.container, c.instance = c, in
	r.containers[c.id] = c
	if in.group.hosts != nil {
		in.group.hosts[c.node.Host()]++
	}
}

// release gives a container back, unless it is on its way out already.
func (r *Reconciler) release(c *container) {
	if !c.stopping {
		c.stopping = true
		if !c.missing {
			r.giveBack(c.id)
		}
	}
}

func (r *Reconciler) giveBack(id records.ContainerID) { r.emit(operations.Release{Container: id}) }

// stop ends a container through its node, which is quicker than a release.
func (r *Reconciler) stop(c *container) {
	if c.stopping || c.missing || c.started.IsZero() {
		r.release(c)
		return
	}
	c.stopping = true
	r.effects.Stops = append(r.effects.Stops, c.id)
}

func (r *Reconciler) sortedContainers() []*container {
	return slices.SortedFunc(maps.Values(r.containers), func(a, b *container) int { return a.id.Compare(b.id) })
}
