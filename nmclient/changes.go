package nmclient

import (
	"context"
	"errors"
	"fmt"

	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/records"
)

// Signal waits until the container's command runs, and until the node has sent the signal to its
// process group. Like Restart, Upgrade, Commit and Rollback, it fails with records.ErrNotFound if the
// container was never started or has ended, and it takes effect once even if a reply is lost. Make
// one such call at a time for any one container.
func (c *Client) Signal(ctx context.Context, container records.Container, signal records.Signal) error {
	if err := signal.Validate(); err != nil {
		return err
	}
	return c.change(ctx, transport.Change{Kind: transport.Signal, Container: container, Signal: signal})
}

// Restart ends the container's processes as a stop would, and returns when the node has started the
// same launch again.
func (c *Client) Restart(ctx context.Context, container records.Container) error {
	return c.change(ctx, transport.Change{Kind: transport.Restart, Container: container})
}

// Upgrade has the node fetch the files of a new launch, and then restart the container with it. Until
// Commit, the node goes back to the earlier launch if the new command fails. If a file cannot be
// fetched, the old command runs on, and the error is a records.ErrNotUpgraded.
func (c *Client) Upgrade(ctx context.Context, container records.Container, launch records.Launch) error {
	if err := launch.Validate(); err != nil {
		return err
	}
	return c.change(ctx, transport.Change{Kind: transport.Upgrade, Container: container, Launch: launch})
}

// Commit makes the last upgrade final, if it is not yet. It fails with records.ErrNotUpgraded if that
// upgrade was rolled back.
func (c *Client) Commit(ctx context.Context, container records.Container) error {
	return c.change(ctx, transport.Change{Kind: transport.Commit, Container: container})
}

// Rollback restarts the container with the launch that it had before its last upgrade, unless it is
// back on that already. It fails with records.ErrInvalid if the upgrade was committed, or there was none.
func (c *Client) Rollback(ctx context.Context, container records.Container) error {
	return c.change(ctx, transport.Change{Kind: transport.Rollback, Container: container})
}

// CheckUpgrade fails with records.ErrNotUpgraded, and the reason, if the container's last upgrade
// was rolled back. It does not wait.
func (c *Client) CheckUpgrade(ctx context.Context, container records.Container) error {
	return c.change(ctx, transport.Change{Kind: transport.CheckUpgrade, Container: container})
}

func (c *Client) change(ctx context.Context, change transport.Change) error {
	if change.RetryFor = c.retryFor; c.stager != nil {
		change.Stage = c.stager.Stage
	}
	// A node can take long over its files, but one that has lost them says nothing at all.
	limited, cancel := context.WithTimeout(ctx, retry.Outage)
	defer cancel()
	defer context.AfterFunc(c.starts.ctx, cancel)() // That context ends at Close.
	switch err := c.nm.Change(limited, change); {
	case err == nil || limited.Err() == nil:
		return onNode(change.Container.Node, err)
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(limited.Err(), context.Canceled):
		return ErrClosed
	}
	return fmt.Errorf("node %s is %w: it has not finished the %s in %s", change.Container.Node, records.ErrUnavailable, change.Kind, retry.Outage)
}
