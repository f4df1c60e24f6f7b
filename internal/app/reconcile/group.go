package reconcile

import (
	"cmp"
	"container/list"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/tasks"
	"github.com/bobbin/bobbin/records"
)

// state is how far an instance has got. The order matters: scaling down takes
// the least advanced first.
type state uint8

const (
	backingOff state = iota // It waits a while before it asks for a container again.
	waiting                 // It may ask for a container, once its group's rules allow.
	pending                 // It has asked for a container.
	held                    // It has a container, but may not launch yet, or has no command.
	replacing               // Its container is stopping, and another will follow.
	assigned                // Its launch is queued behind others on the same node.
	starting                // It was launched or adopted, and its node has not confirmed that it runs.
	running                 // It runs, and has yet to pass its ready check.
	ready
	succeeded
	failed
	dismissed // It belongs to an ad-hoc request, and the user stopped or released it.
	removed   // It has left its group, and is counted nowhere.
)

// counts holds the number of instances in each state.
type counts [removed]int

func (c *counts) sum(from, to state) (n int) {
	for _, count := range c[from : to+1] {
		n += count
	}
	return n
}

func (c *counts) active() int { return c.sum(backingOff, ready) }

// unplaced counts the instances that have no container.
func (c *counts) unplaced() int { return c.sum(backingOff, pending) }

type group struct {
	// key is a service's name, or "#" and a request's id.
	key        string
	spec       *spec.Service
	request    *adHoc // nil for a service
	dependents []*group

	// wanted is how many instances the spec or the user last asked a service to have, counting
	// those that have finished. A service with too few tasks for them all has fewer.
	wanted    int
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
	// dependenciesMet stays true even if a dependency restarts later.
	dependenciesMet bool
	// indexes is one more than the highest index ever used.
	indexes  int
	restarts int
	// failedAt holds the failures within failure_window, if that is set.
	failedAt []time.Time
	// stopped holds the indexes of the instances that a user stopped or released before they had
	// finished, and that no instance has taken since.
	stopped []int
	// lastFailure describes the exit that caused the latest back-off.
	lastFailure string

	gang gang
	// overdue means that GiveUp is yet to be called for it.
	overdue bool
	// tasks is nil unless the service has tasks. Its instances are then their workers.
	tasks *tasks.Queue
	// tasksNoted means that the end of the last task has been acted on.
	tasksNoted bool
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
	since                    time.Time
	backOffStart, backOffEnd time.Time
	lastHost                 string
	// relaxed means that it no longer holds out for a preferred host.
	relaxed bool
	// quickFailures counts its containers in a row that failed before stableAfter.
	quickFailures int
}

type container struct {
	id          records.ContainerID
	node        records.NodeID
	nodeAddress string
	resource    records.Resource
	// name is the one that a user's launch gave it, if any. That launch is kept only until it is sent.
	name   string
	launch *spec.Service
	notice notice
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
	// missing means that the journal names it, but the cluster has not mentioned it to this attempt.
	missing bool
}

func (g *group) service() string {
	if g.request != nil {
		return ""
	}
	return g.key
}

// requestID is 0 for a service.
func (g *group) requestID() int {
	if g.request == nil {
		return 0
	}
	return g.request.ID
}

func (g *group) resource() records.Resource { return g.spec.Resources.Resource() }

// runs reports whether the group's containers are launched, not only held.
func (g *group) runs() bool { return g.spec.Script != "" || len(g.spec.Command) > 0 }

// describeStopped names the first instances that were stopped before they had finished.
func (g *group) describeStopped() string {
	const most = 10
	var names []string
	for _, index := range g.stopped[:min(most, len(g.stopped))] {
		names = append(names, (&instance{group: g, index: index}).name())
	}
	text := fmt.Sprintf("Service %s: stopped before finishing: %s", g.key, strings.Join(names, ", "))
	if len(g.stopped) > most {
		text += fmt.Sprintf(" and %d more", len(g.stopped)-most)
	}
	return text
}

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
		return requestName(request.ID, in.index)
	}
	return in.group.key + "_" + strconv.Itoa(in.index)
}

func (in *instance) join(queue *list.List) { in.queue, in.place = queue, queue.PushBack(in) }

func front(queue *list.List) *instance { return queue.Front().Value.(*instance) }

func (r *Reconciler) addGroup(key string, service *spec.Service) *group {
	g := &group{key: key, spec: service, wanted: service.Instances, instances: map[int]*instance{}}
	if service.AntiAffinity {
		g.hosts = map[string]int{}
	}
	r.groups[key] = g
	r.markForReview(g)
	return g
}

// markForReview has the next Reconcile review the group.
func (r *Reconciler) markForReview(g *group) {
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
	g.stopped = slices.DeleteFunc(g.stopped, func(index int) bool { return g.instances[index] != nil })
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
	r.markForReview(g)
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
		r.active += delta
	}
}

// delayRequest keeps an instance from asking for a container until the given time.
func (r *Reconciler) delayRequest(in *instance, now, until time.Time) {
	r.move(in, backingOff)
	in.backOffStart, in.backOffEnd = now, until
	r.at(until, func(time.Time) {
		if in.state == backingOff && in.backOffEnd.Equal(until) {
			r.move(in, waiting)
		}
	})
}

// retire gives an instance a final state. Its request is withdrawn, or its container given back.
func (r *Reconciler) retire(in *instance, to state) {
	if in.state == pending {
		r.withdraw(in)
	}
	if c := in.container; c != nil && in.group.tasks != nil {
		// A release is reported before the processes have ended, so the task would run twice at once.
		r.stop(c)
	} else if c != nil {
		r.release(c)
	}
	r.letGo(in)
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

func (r *Reconciler) giveBack(id records.ContainerID) {
	r.effects.Releases = append(r.effects.Releases, id)
}

// stop ends a container through its node, which is quicker than a release.
func (r *Reconciler) stop(c *container) {
	if c.stopping || c.missing || c.started.IsZero() {
		r.release(c)
		return
	}
	c.stopping = true
	r.effects.Stops = append(r.effects.Stops, c.id)
}

func sortedIDs[T any](byID map[records.ContainerID]T) []records.ContainerID {
	return slices.SortedFunc(maps.Keys(byID), records.ContainerID.Compare)
}

func (r *Reconciler) sortedContainers() []*container {
	return slices.SortedFunc(maps.Values(r.containers), func(a, b *container) int { return a.id.Compare(b.id) })
}
