package reconcile

import (
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/records"
)

// launchName matches the names that a user may give to a launch. They go in paths and in tables.
var launchName = lazyregexp.New(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// Launch runs a command in a container that an ad-hoc request holds. The command is not journalled:
// only the attempt that was granted a container can launch it.
func (r *Reconciler) Launch(name string, launch api.Launch) (api.Container, error) {
	if err := (records.Launch{Command: launch.Command, Env: launch.Env}).Validate(); err != nil {
		return api.Container{}, err
	}
	if r.ending() {
		return api.Container{}, records.Refusal(records.ErrEnding, "the application is ending")
	}
	c, err := r.findHeld(name)
	if err != nil {
		return api.Container{}, err
	}
	if launch.Name != "" {
		if err := r.checkName(launch.Name); err != nil {
			return api.Container{}, err
		}
		c.name, r.named[launch.Name] = launch.Name, c
	}
	in := c.instance
	c.launch = new(*in.group.spec)
	c.launch.Command, c.launch.Env = launch.Command, spec.LiteralEnv(launch.Env)
	r.assign(in)
	return c.view(), nil
}

// findHeld returns a container in which a command may be launched, or says why none may.
func (r *Reconciler) findHeld(name string) (*container, error) {
	c, err := r.findContainer(name)
	switch {
	case err != nil:
		return nil, err
	case c == nil:
		if ended, err := r.Container(name); err == nil && ended.ExitStatus != nil {
			return nil, records.Refusal(records.ErrInvalidContainer, "%s %s; request another", name, ended.Diagnostics)
		}
		return nil, records.Refusal(records.ErrInvalidContainer, "%s has ended, or is being given back; request another", name)
	case c.instance.group.request == nil:
		return nil, records.Refusal(records.ErrInvalid, "%s belongs to the service %s, which launches its own containers", name, c.instance.group.key)
	case c.isOrphan():
		return nil, records.Refusal(records.ErrInvalidContainer, "%s is being given back, since the master that held it has died; request another", name)
	case c.stopping:
		return nil, records.Refusal(records.ErrInvalidContainer, "%s is being given back; request another", name)
	case c.instance.state != held || c.instance.group.runs():
		return nil, records.Refusal(records.ErrAlreadyStarted, "%s has been launched already, and a container runs only one command", name)
	}
	return c, nil
}

// isOrphan reports whether an ad-hoc request's container is being given back only because the attempt
// that could launch it has died.
func (c *container) isOrphan() bool {
	in := c.instance
	return in.group.request != nil && in.container == c && in.state == replacing
}

// checkName refuses a launch's name that commands could take for something else.
func (r *Reconciler) checkName(name string) error {
	service := name[:max(0, strings.LastIndexByte(name, '_'))]
	switch {
	case !launchName().MatchString(name):
		return records.Refusal(records.ErrInvalid,
			"a name has up to 64 letters, digits, dots, dashes and underscores, and begins with a letter or digit; %.80q does not", name)
	case r.spec.Services[name] != nil || r.spec.Services[service] != nil:
		return records.Refusal(records.ErrInvalid, "the name %s would be taken for a service, or for one of its instances", name)
	case name == "master" || strings.HasPrefix(name, requestPrefix) || strings.HasPrefix(name, "container_"):
		return records.Refusal(records.ErrInvalid, "the name %s is reserved, as are master and all that begin with request_ or container_", name)
	case r.named[name] != nil:
		return records.Refusal(records.ErrInvalid, "the name %s is taken until %s has ended", name, r.named[name].id)
	}
	return nil
}

// Container describes one container, by id or by name. If no present container has the name, it means
// the last that had.
func (r *Reconciler) Container(name string) (api.Container, error) {
	c, err := r.findContainer(name)
	if c != nil {
		return c.view(), nil
	}
	ofRequest := strings.HasPrefix(name, requestPrefix)
	answersTo := func(view api.Container) bool {
		return view.ID == name || view.Name == name || ofRequest && requestName(view.Request, view.Index) == name
	}
	if _, notAnID := records.ParseContainerID(name); notAnID != nil && err == nil {
		for _, stopping := range slices.Backward(r.sortedContainers()) {
			if stopping.stopping && answersTo(stopping.view()) {
				return stopping.view(), nil
			}
		}
	}
	for _, id := range sortedIDs(r.leaving) {
		if answersTo(r.leaving[id]) {
			return r.leaving[id], nil
		}
	}
	for _, view := range slices.Backward(r.history) {
		if answersTo(view) {
			return view, nil
		}
	}
	if err == nil {
		err = records.Refusal(records.ErrNotFound, "%s is not among the containers that the master holds or remembers", name)
	}
	return api.Container{}, err
}
