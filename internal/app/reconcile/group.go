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

	"github.com/bobbin/bobbin/internal/app/api"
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
	unready                 // It has been ready, and is not at present.
	ready
	succeeded
	failed
	dismissed // It was stopped for good, by the user of an ad-hoc request or because its gang failed.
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

	// target is what a service is at present. During a rollout, next is what it becomes when its turn
	// comes, and fallback what it goes back to if the rollout fails.
	target
	next, fallback *target
	// rolling means that its turn has come and is not over.
	rolling bool
	// trialFrom, if set, is the first order of the containers whose failure is that of the rollout.
	trialFrom int64
	progress  map[*instance]progress
	// wake is the last time for which roll set a timer.
	wake time.Time

	// containers holds all of the group's, even those that their instances have let go of, and
	// revisions counts them by revision.
	containers map[records.ContainerID]*container
	revisions  map[int]int
	// endpoints is nil if the group has changed since they were listed.
	endpoints *api.EndpointList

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

	gang       gang
	generation generation
	// overdue means that GiveUp is yet to be called for it.
	overdue bool
	// tasks is nil unless the service has tasks. Its instances are then their workers.
	tasks *tasks.Queue
	// tasksNoted means that the end of the last task has been acted on.
	tasksNoted bool
	// workersDue is the last time for which reviewWorkers set a timer.
	workersDue time.Time
}

type instance struct {
	group *group
	index int
	// order ranks instances by when they were made or last given a container.
	order     int64
	state     state
	unsaved   bool
	container *container
	// env is set only by AddInstance.
	env spec.Env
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
	// spec is its group's as it was when it was granted, which has the given revision.
	spec     *spec.Service
	revision int
	agent    agentState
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
	stage    stopStage
	// fault, if set, is why the master stopped it as a failure.
	fault string
	// unfit means that it is a worker, and was stopped for failing tasks that others could run.
	unfit bool
	// unanswered means that its node has yet to answer its launch.
	unanswered bool
	// survivor means that an earlier attempt was granted it.
	survivor bool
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

func (g *group) activeByIndex() []*instance {
	found := slices.DeleteFunc(slices.Collect(maps.Values(g.instances)), func(in *instance) bool { return in.state > ready })
	slices.SortFunc(found, func(a, b *instance) int { return cmp.Compare(a.index, b.index) })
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
	g.containers, g.revisions = map[records.ContainerID]*container{}, map[int]int{}
	if service.AntiAffinity {
		g.hosts = map[string]int{}
	}
	r.groups[key] = g
	r.markForReview(g)
	return g
}

// addService must be followed by linkServices.
func (r *Reconciler) addService(name string, service *spec.Service, present target) *group {
	g := r.addGroup(name, service)
	g.target = present
	r.services = append(r.services, g)
	return g
}

// linkServices sorts the services, and tells each which depend on it.
func (r *Reconciler) linkServices() {
	r.services = slices.SortedFunc(slices.Values(r.services), func(a, b *group) int { return cmp.Compare(a.key, b.key) })
	for _, g := range r.services {
		g.dependents = nil
	}
	for _, g := range r.services {
		for _, needed := range r.dependencies(g) {
			needed.dependents = append(needed.dependents, g)
		}
	}
}

func (r *Reconciler) dependencies(g *group) (found []*group) {
	for _, name := range g.spec.Awaited() {
		if needed := r.groups[name]; needed != nil {
			found = append(found, needed)
		}
	}
	return found
}

// markForReview has the next Reconcile review the group.
func (r *Reconciler) markForReview(g *group) {
	g.endpoints = nil
	if !g.dirty {
		g.dirty = true
		r.dirty = append(r.dirty, g)
	}
}

func (r *Reconciler) nextOrder() int64 {
	r.summary.LastOrder++
	return r.summary.LastOrder
}

// grow adds n instances, at the lowest free indexes that the service's rules allow, and returns the last.
func (r *Reconciler) grow(g *group, n int) (last *instance) {
	for index := g.spec.InstanceRules().LowestNewIndex(g.indexes); n > 0; index++ {
		if g.instances[index] == nil {
			last = r.addInstance(g, index, r.nextOrder())
			r.unsaved.instance(last)
			n--
		}
	}
	g.stopped = slices.DeleteFunc(g.stopped, func(index int) bool { return g.instances[index] != nil })
	r.unsaved.group(g)
	return last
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
		r.summary.MostInstances = max(r.summary.MostInstances, r.active)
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
	if to == failed {
		r.noteDeparture(in, Failed, r.viewOf(in).Container)
	} else if in.state <= ready {
		r.noteDeparture(in, Stopped, r.viewOf(in).Container)
	}
	if in.state == pending {
		r.withdraw(in)
	}
	if c := in.container; c != nil && (in.group.tasks != nil || in.group.Remove || c.stopsGracefully()) {
		// A release is reported before the processes have ended. A worker's task would then run twice at
		// once, and a service that is removed would outlive those that it depends on.
		r.stop(c)
	} else if c != nil {
		r.release(c)
	}
	r.letGo(in)
	r.move(in, to)
	r.unsaved.instance(in)
}

func (r *Reconciler) attach(in *instance, c *container) {
	g := in.group
	in.container, c.instance = c, in
	r.containers[c.id], g.containers[c.id] = c, c
	g.countRevision(c.revision, +1)
	if g.hosts != nil {
		g.hosts[c.node.Host()]++
	}
}

func (r *Reconciler) giveBack(id records.ContainerID) {
	r.effects.Releases = append(r.effects.Releases, id)
}

func sortedIDs[T any](byID map[records.ContainerID]T) []records.ContainerID {
	return slices.SortedFunc(maps.Keys(byID), records.ContainerID.Compare)
}

func (r *Reconciler) sortedContainers() []*container {
	return slices.SortedFunc(maps.Values(r.containers), compareIDs)
}

func compareIDs(a, b *container) int { return a.id.Compare(b.id) }
