package reconcile

import (
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/records"
)

// A Phase says roughly how far an instance has got.
type Phase string

// The phases. An instance that is Blocked waits for other services, and one that is Placed has a container.
const (
	Blocked   Phase = "blocked"
	Unplaced  Phase = "unplaced"
	Placed    Phase = "placed"
	Succeeded Phase = "succeeded"
	Failed    Phase = "failed"
	Stopped   Phase = "stopped"
)

// Instance describes one of a service's instances.
type Instance struct {
	Service string
	Index   int
	// Name is as in web_0.
	Name  string
	Phase Phase
	// Container is zero if it has none.
	Container api.Container
}

// Departures tell those who keep something for an instance or a container that it has gone.
type Departures struct {
	// Instances have finished, have been removed, or have had a container run and end. In the last
	// case another container may follow under the same name.
	Instances []Instance
	// Containers have ended, whether they were a service's or an ad-hoc request's.
	Containers []records.ContainerID
}

// TakeDepartures returns what has gone since its last call. The next Reconcile journals those changes.
func (r *Reconciler) TakeDepartures() (departures Departures) {
	departures, r.departures = r.departures, Departures{}
	return departures
}

// noteDeparture takes the view of the instance's last container, or a zero one.
func (r *Reconciler) noteDeparture(in *instance, phase Phase, last api.Container) {
	if in.group.request == nil {
		r.departures.Instances = append(r.departures.Instances, Instance{in.group.key, in.index, in.name(), phase, last})
	}
}

func phaseAfter(ended api.Container) Phase {
	switch ended.State {
	case api.ContainerSucceeded:
		return Succeeded
	case api.ContainerStopped:
		return Stopped
	}
	return Failed
}

// viewOf describes an instance that has not finished.
func (r *Reconciler) viewOf(in *instance) Instance {
	g := in.group
	view := Instance{Service: g.key, Index: in.index, Name: in.name(), Phase: Unplaced}
	if in.container != nil {
		view.Phase, view.Container = Placed, in.container.view()
	} else if !g.dependenciesMet && !r.mayStart(g) {
		view.Phase = Blocked
	}
	return view
}

// Instances lists a service's unfinished instances, by index.
func (r *Reconciler) Instances(service string) ([]Instance, error) {
	g, err := r.findService(service)
	if err != nil {
		return nil, err
	}
	var views []Instance
	for _, in := range g.activeByIndex() {
		views = append(views, r.viewOf(in))
	}
	return views, nil
}

// HasUnfinishedInstances reports whether any service has one.
func (r *Reconciler) HasUnfinishedInstances() bool { return r.active > r.requestCounts.active() }

// IsUnfinished reports whether a service has an unfinished instance with an index. It is an error if it
// has never had one.
func (r *Reconciler) IsUnfinished(service string, index int) (bool, error) {
	g, err := r.findService(service)
	if err != nil {
		return false, err
	}
	if index < 0 || index >= g.indexes {
		return false, records.Refusal(records.ErrNotFound, "the service %s has never had an instance %d", service, index)
	}
	return g.instances[index] != nil && g.instances[index].state <= ready, nil
}

// AddInstance scales a service up by one instance, whose containers get env on top of the service's.
func (r *Reconciler) AddInstance(service string, env spec.Env) (Instance, error) {
	g, err := r.findService(service)
	if err != nil {
		return Instance{}, err
	}
	if g.Remove || g.restartsTogether() {
		return Instance{}, records.Refusal(records.ErrInvalid, "the service %s is being removed, or is a gang that is scaled only as a whole", service)
	}
	if err := r.admit(1); err != nil {
		return Instance{}, err
	}
	in := r.grow(g, 1)
	in.env = env
	r.setWanted(g, len(g.instances))
	return r.viewOf(in), nil
}

// renumber gives an instance another index, which must be free, or leaves it with its own.
func (r *Reconciler) renumber(in *instance, index int) {
	if g := in.group; index != in.index {
		delete(g.instances, in.index)
		r.unsaved.instance(&instance{group: g, index: in.index}) // This removes the old index from the journal.
		in.index, g.instances[index], g.indexes = index, in, max(g.indexes, index+1)
		r.unsaved.instance(in)
		r.unsaved.group(g)
	}
}
