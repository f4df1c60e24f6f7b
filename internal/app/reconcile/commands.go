package reconcile

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// Scale sets how many instances of a service are active, that is, have not finished. The instances that
// it names go first. It then withdraws requests before it gives back containers, and the service's rules
// say which. A gang that restarts together keeps the lowest numbers instead, since those are its members' ranks.
func (r *Reconciler) Scale(service string, scale api.Scale) error {
	g, err := r.findService(service)
	if err != nil {
		return err
	}
	named, err := r.findInstances(g, scale.Remove)
	if err != nil {
		return err
	}
	left := g.counts.active() - len(named)
	instances := *cmp.Or(scale.Instances, &left)
	switch {
	case scale.Instances == nil && len(named) == 0:
		return records.Refusal(records.ErrInvalid, "instances is required")
	case g.Remove:
		return records.Refusal(records.ErrInvalid, "the service %s is being removed", service)
	case instances < 0:
		return records.Refusal(records.ErrInvalid, "cannot scale to %d instances", instances)
	case len(named) > 0 && instances > left:
		return records.Refusal(records.ErrInvalid, "cannot scale to %d instances, since those named leave %d", instances, left)
	case len(named) > 0 && g.restartsTogether():
		return refuseGap(g)
	}
	if err := r.admit(instances - g.counts.active()); err != nil {
		return err
	}
	for _, in := range named {
		r.retire(in, removed)
	}
	switch {
	case g.restartsTogether():
		r.resize(g, instances)
	case instances >= left:
		r.grow(g, instances-left)
	default:
		r.shrink(g, left-instances, ready)
	}
	if scale.Instances == nil {
		r.lowerWanted(g, len(named))
	} else {
		r.setWanted(g, len(g.instances))
	}
	if instances < left+len(named) {
		r.noteEmptied(g)
	}
	return nil
}

func refuseGap(g *group) error {
	return records.Refusal(records.ErrInvalid, "the members of %s are numbered with no gaps, so none can be taken out; replace one, or scale the gang", g.key)
}

// findInstances returns the active instances of a service that have the given names, or containers with those ids.
func (r *Reconciler) findInstances(g *group, names []string) ([]*instance, error) {
	found := map[int]*instance{}
	for _, name := range names {
		var in *instance
		if id, err := records.ParseContainerID(name); err == nil {
			in = r.holder(id)
		} else if of, index := r.parseName(name); of != nil {
			in = of.instances[index]
		}
		if in == nil || in.group != g || in.state > ready {
			return nil, records.Refusal(records.ErrNotFound, "the service %s has no unfinished instance %q", g.key, name)
		}
		found[in.index] = in
	}
	return slices.SortedFunc(maps.Values(found), func(a, b *instance) int { return cmp.Compare(a.index, b.index) }), nil
}

// dropHighest removes the n active instances with the highest numbers.
func (r *Reconciler) dropHighest(g *group, n int) {
	active := g.activeByIndex()
	for _, in := range active[len(active)-n:] {
		r.retire(in, removed)
	}
}

func (r *Reconciler) dropFinished(g *group) {
	for _, in := range g.newestFirst(succeeded, dismissed) {
		r.retire(in, removed)
	}
}

func (r *Reconciler) setWanted(g *group, instances int) {
	g.wanted = instances
	r.unsaved.group(g)
}

// lowerWanted follows a user's removal of n instances.
func (r *Reconciler) lowerWanted(g *group, n int) {
	if g.isElastic() { // It may have had fewer than were wanted.
		r.setWanted(g, max(g.wanted-n, 0))
	} else {
		r.setWanted(g, len(g.instances))
	}
}

// shrink removes n instances, from among those that have got no further than limit.
func (r *Reconciler) shrink(g *group, n int, limit state) {
	victims := g.newestFirst(backingOff, limit)
	// Running instances rank alike, ready or not, so that age alone decides among them.
	slices.SortFunc(victims, func(a, b *instance) int {
		return cmp.Or(cmp.Compare(min(a.state, assigned), min(b.state, assigned)), g.spec.InstanceRules().CompareForRemoval(a.order, b.order))
	})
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
	if g := r.groups[name]; g != nil && g.request == nil {
		return g, nil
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
	for _, name := range r.expandServices(removal.Containers) {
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
		if !removal.Replace && !c.stopping && c.instance.group.restartsTogether() {
			return refuseGap(c.instance.group)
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
			r.replace(in)
		} else if in.group.request != nil {
			r.retire(in, dismissed)
		} else {
			if in.group.tasks == nil { // A worker's tasks are left to the others.
				in.group.stopped = append(in.group.stopped, in.index)
			}
			r.retire(in, removed)
			r.lowerWanted(in.group, 1)
			r.noteEmptied(in.group)
		}
	}
	return nil
}

// expandServices puts the ids of a service's containers in the place of its name, unless an instance has that name too.
func (r *Reconciler) expandServices(names []string) (expanded []string) {
	seen := map[*group]bool{}
	for _, name := range names {
		g, err := r.findService(name)
		if other, _ := r.parseName(name); err != nil || other != nil {
			expanded = append(expanded, name)
		} else if !seen[g] {
			seen[g] = true
			for _, id := range sortedIDs(g.containers) {
				expanded = append(expanded, id.String())
			}
		}
	}
	return expanded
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
