package nm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/records"
)

// rememberedChanges is how many of a container's changes a node would know again, if they were repeated.
const rememberedChanges = 16

// ErrPending means that a change's context ended before the change was over. The caller may repeat it.
var ErrPending = errors.New("the change is not over yet")

// A Change is a call about a running container. Its methods wait for the command to run, and then for
// their effect. They fail with records.ErrNotFound if the container does not live to see it.
type Change struct {
	node *Node
	id   records.ContainerID
	key  string
}

// Change prepares a call. Of several calls with one key only the first acts, and all have its result.
func (n *Node) Change(id records.ContainerID, key string) Change { return Change{n, id, key} }

// A change is what a node remembers of a Change.
type change struct {
	key  string
	over bool
	err  error
}

// A replacement ends a container's run in order to start another.
type replacement struct {
	*change
	launch records.Launch
	// begun means that the old run is over.
	begun bool
	// stopFetching is set for an upgrade on a Machine.
	stopFetching context.CancelFunc
}

func (c *container) endReplacement(err error) {
	if c.replacement.stopFetching != nil {
		c.replacement.stopFetching()
	}
	c.replacement.over, c.replacement.err = true, err
	c.replacement = nil
	c.announce()
}

// apply calls act, with mu held, unless the key is known. If act starts no replacement, it is the
// whole change.
func (call Change) apply(ctx context.Context, act func(*container, *change) error) error {
	n := call.node
	n.mu.Lock()
	defer n.unlock()
	c := n.live[call.id]
	if c == nil {
		if made := call.findIn(n.ended[call.id].changes); made != nil {
			return made.err
		}
		return n.notRunning(call.id)
	}
	isFree := func() bool { return c.runs() && c.replacement == nil && c.ending == nil }
	if !n.await(ctx, c, func() bool { return call.findIn(c.changes) != nil || !n.isLive(c) || isFree() }) {
		return ErrPending
	}
	made := call.findIn(c.changes)
	if made == nil {
		if !n.isLive(c) {
			return n.notRunning(call.id)
		}
		made = &change{key: call.key, over: true}
		c.changes = append(c.changes[max(0, len(c.changes)+1-rememberedChanges):], made)
		if err := act(c, made); err != nil {
			made.err = err
		}
	}
	if !n.await(ctx, c, func() bool { return made.over }) {
		return ErrPending
	}
	return made.err
}

func (call Change) findIn(changes []*change) *change {
	if i := slices.IndexFunc(changes, func(made *change) bool { return made.key == call.key }); i >= 0 {
		return changes[i]
	}
	return nil
}

// Signal signals the command's process group.
func (call Change) Signal(ctx context.Context, signal records.Signal) error {
	if err := signal.Validate(); err != nil {
		return err
	}
	return call.apply(ctx, func(c *container, _ *change) error {
		c.run.hadTerm = c.run.hadTerm || signal == records.SignalTerm
		if c.place == nil {
			call.node.playSignal(c, signal)
		} else {
			c.run.process.Signal(signal)
		}
		return nil
	})
}

// Restart runs the present launch again. An uncommitted upgrade stays so.
func (call Change) Restart(ctx context.Context) error {
	return call.apply(ctx, func(c *container, made *change) error {
		c.beginReplacement(made, c.request.Launch)
		call.node.interrupt(c, outcome{replaced: true})
		return nil
	})
}

func (c *container) beginReplacement(made *change, launch records.Launch) {
	made.over = false
	c.replacement = &replacement{change: made, launch: launch}
}

// Upgrade fetches a launch's files while the old command runs on, and then runs that launch.
func (call Change) Upgrade(ctx context.Context, launch records.Launch) error {
	if err := CheckLaunch(launch); err != nil {
		return err
	}
	n := call.node
	return call.apply(ctx, func(c *container, made *change) error {
		c.beginReplacement(made, launch)
		switch {
		case c.failFetches:
			n.fetched(c, errors.New("a test made the fetch fail"))
		case c.place == nil:
			n.fetched(c, nil)
		default:
			fetching, stop := context.WithCancel(context.Background())
			c.replacement.stopFetching = stop
			n.processes.Go(func() {
				err := c.place.fetch(fetching, launch.Files)
				n.mu.Lock()
				defer n.unlock()
				if n.isLive(c) {
					n.fetched(c, err)
				}
			})
		}
		return nil
	})
}

func (n *Node) fetched(c *container, err error) {
	if err != nil {
		c.earlier, c.notUpgraded = nil, "the node could not fetch a file: "+err.Error()
		c.endReplacement(c.upgradeError())
		return
	}
	c.earlier, c.notUpgraded = new(c.request.Launch), ""
	n.interrupt(c, outcome{replaced: true})
}

func (c *container) upgradeError() error {
	if c.notUpgraded == "" {
		return nil
	}
	return fmt.Errorf("%w: %s", records.ErrNotUpgraded, c.notUpgraded)
}

// Commit forgets the launch from before the last upgrade.
func (call Change) Commit(ctx context.Context) error {
	return call.apply(ctx, func(c *container, _ *change) error {
		c.earlier = nil
		return c.upgradeError()
	})
}

// Rollback runs the launch from before the last upgrade, unless that runs already.
func (call Change) Rollback(ctx context.Context) error {
	return call.apply(ctx, func(c *container, made *change) error {
		if c.notUpgraded != "" {
			return nil
		} else if c.earlier == nil {
			return fmt.Errorf("%w: %s has no uncommitted upgrade to roll back", records.ErrInvalid, call.id)
		}
		c.beginReplacement(made, *c.earlier)
		c.earlier, c.notUpgraded = nil, "it was rolled back"
		call.node.interrupt(c, outcome{replaced: true})
		return nil
	})
}

// CheckUpgrade fails with records.ErrNotUpgraded if a container's last upgrade did not hold.
func (n *Node) CheckUpgrade(id records.ContainerID) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if c := n.live[id]; c != nil {
		return c.upgradeError()
	}
	return n.notRunning(id)
}
