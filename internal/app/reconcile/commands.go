package reconcile

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// Scale sets how many instances of a service are active, that is, have not
// finished. It withdraws requests before it gives back containers, and gives
// back the newest first.
func (r *Reconciler) Scale(service string, instances int) error {
	g, err := r.findService(service)
	if err != nil {
		return err
	}
	if instances < 0 {
		return records.Refusal(records.ErrInvalid, "cannot scale to %d instances", instances)
	}
	delta := instances - g.counts.active()
	if err := r.admit(delta); err != nil {
		return err
	}
	r.setWanted(g, len(g.instances)+delta)
	if delta >= 0 {
		r.grow(g, delta)
		return nil
	}
	r.shrink(g, -delta, ready)
	r.noteEmptied(g)
	return nil
}

func (r *Reconciler) setWanted(g *group, instances int) {
	g.wanted = instances
	r.unsaved.group(g)
}

// shrink removes n instances, from among those that have got no further than limit.
func (r *Reconciler) shrink(g *group, n int, limit state) {
	victims := g.newestFirst(backingOff, limit)
	// Running instances rank alike, ready or not, so that age alone decides among them.
	slices.SortStableFunc(victims, func(a, b *instance) int { return cmp.Compare(min(a.state, assigned), min(b.state, assigned)) })
	for _, in := range victims[:n] {
		r.retire(in, removed)
	}
}

// noteEmptied keeps the application alive when a user has taken away all of a
// service, since they may scale it up again.
func (r *Reconciler) noteEmptied(g *group) {
	if len(g.instances) == 0 {
		r.summary.Done = false
	}
}

// admit checks that more instances may be added.
func (r *Reconciler) admit(more int) error {
	if r.ending() {
		return records.Refusal(records.ErrEnding, "the application is ending")
	}
	if more > 0 && more > api.MaxContainers-r.active {
		return records.Refusal(records.ErrTooLarge, "%d more containers, on top of %d, would pass the limit of %d",
			more, r.active, api.MaxContainers)
	}
	r.nodes.changed = r.nodes.changed || len(r.nodes.failingHosts) > 0 // The newcomers may need a blacklisted host.
	return nil
}

func (r *Reconciler) findService(name string) (*group, error) {
	if r.spec.Services[name] != nil {
		return r.groups[name], nil
	}
	if len(r.services) == 0 {
		return nil, records.Refusal(records.ErrNotFound, "no service %q: the application has none", name)
	}
	return nil, records.Refusal(records.ErrNotFound, "no service %q: the application has %s", name, strings.Join(r.spec.ServiceNames(), ", "))
}

// Stop has the containers' nodes stop them. See Release.
func (r *Reconciler) Stop(removal api.Removal) error { return r.remove(removal, r.stop) }

// Release gives containers back. A service loses their instances, unless they
// are to be replaced. Containers that have ended are passed over. One that the
// application never had, or that cannot be replaced, refuses the whole call.
func (r *Reconciler) Release(removal api.Removal) error { return r.remove(removal, r.release) }

func (r *Reconciler) remove(removal api.Removal, end func(*container)) error {
	if len(removal.Containers) == 0 {
		return records.Refusal(records.ErrInvalid, "name at least one container")
	}
	var victims []*container
	for _, name := range removal.Containers {
		c, err := r.findContainer(name)
		if err != nil {
			return err
		}
		if c == nil && removal.Replace && !r.wasReplaced(name) {
			return records.Refusal(records.ErrInvalid, "%s has ended for good, so there is nothing to replace; scale adds instances", name)
		} else if c == nil {
			continue
		}
		if removal.Replace && c.instance.group.request != nil {
			return records.Refusal(records.ErrInvalid, "%s belongs to no service, so it cannot be replaced; request another", name)
		}
		victims = append(victims, c)
	}
	for _, c := range victims {
		in := c.instance
		if c.stopping {
			continue
		}
		end(c)
		if removal.Replace {
			// The replacement waits for the exit, since it may need the same port or files.
			r.move(in, replacing)
			r.unsaved.instance(in)
		} else if in.group.request != nil {
			r.retire(in, dismissed)
		} else {
			if in.group.tasks == nil { // A worker's tasks are left to the others.
				in.group.stopped = append(in.group.stopped, in.index)
			}
			r.retire(in, removed)
			r.setWanted(in.group, len(in.group.instances))
			r.noteEmptied(in.group)
		}
	}
	return nil
}

// wasReplaced reports whether a name is the id of an ended container whose instance has gone on
// without it, or one that is no longer remembered. A repeated call may then pass over it.
func (r *Reconciler) wasReplaced(name string) bool {
	id, err := records.ParseContainerID(name)
	if err != nil {
		return false
	}
	ended := slices.IndexFunc(r.history, func(view api.Container) bool { return view.ID == id.String() })
	if ended < 0 {
		return true
	}
	g, index := r.parseName(r.history[ended].Name)
	return g != nil && g.instances[index] != nil && g.instances[index].state <= ready
}

// findContainer takes an id, an instance's name or a launch's. It returns nil for a
// container that has ended.
func (r *Reconciler) findContainer(name string) (*container, error) {
	if id, err := records.ParseContainerID(name); err == nil {
		if c := r.containers[id]; c != nil || r.mayHaveHad(id) {
			return c, nil
		}
	}
	if c := r.named[name]; c != nil {
		return c, nil
	}
	g, index := r.parseName(name)
	if g == nil && slices.ContainsFunc(r.history, func(ended api.Container) bool { return ended.Name == name }) {
		return nil, nil
	} else if g == nil {
		return nil, records.Refusal(records.ErrNotFound, "the application has no container %q", name)
	}
	switch in := g.instances[index]; {
	case in == nil:
		return nil, nil
	case in.state <= pending:
		return nil, records.Refusal(records.ErrNotFound, "%s has no container at present", name)
	default:
		return in.container, nil
	}
}

// mayHaveHad reports whether a container could have been this application's. Ended containers are
// not all remembered, but ids only grow, so any up to the newest grant could have been.
func (r *Reconciler) mayHaveHad(id records.ContainerID) bool {
	newest := r.summary.Newest
	return id.Attempt.Application == newest.Attempt.Application && id.Compare(newest) <= 0
}

// parseName finds the group and index in a name such as web_0. The group is nil if it has never
// had an instance with that index.
func (r *Reconciler) parseName(name string) (*group, int) {
	cut := strings.LastIndexByte(name, '_') + 1
	key, number := strings.TrimSuffix(name[:cut], "_"), name[cut:]
	if name[:cut] == requestPrefix {
		key, number, _ = strings.Cut("#"+number, ".")
	}
	index, err := strconv.Atoi(number)
	if g := r.groups[key]; g != nil && err == nil && 0 <= index && index < g.indexes {
		return g, index
	}
	return nil, 0
}
