package transport

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

// ChangeKind is what a node is asked to do with a running container. It is the last part of the
// embedded cluster's route.
type ChangeKind string

// The kinds of change. CheckUpgrade changes nothing and waits for nothing: it fails with
// records.ErrNotUpgraded if the last upgrade was rolled back.
const (
	Signal       ChangeKind = "signal"
	Restart      ChangeKind = "restart"
	Upgrade      ChangeKind = "upgrade"
	Commit       ChangeKind = "commit"
	Rollback     ChangeKind = "rollback"
	CheckUpgrade ChangeKind = "check"
)

// Change is one call about a running container.
type Change struct {
	Kind      ChangeKind
	Container records.Container
	// Signal and Launch are set for the kinds Signal and Upgrade.
	Signal records.Signal
	Launch records.Launch
	// RetryFor is how long the node may be out of reach at a time.
	RetryFor time.Duration
	// Stage, which may be nil, is that of nmclient.Options.Stager.
	Stage func(ctx context.Context, name string, content []byte) (file records.LaunchFile, remove func(), err error)
}

// Persist repeats one step of the change while the node is out of reach, for up to RetryFor.
func (c Change) Persist(ctx context.Context, step func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, c.RetryFor)
	defer cancel()
	policy := retry.Policy{First: 50 * time.Millisecond, Longest: 2 * time.Second, While: retry.Is(records.ErrUnavailable)}
	err := policy.Do(limited, func() error { return step(limited) })
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		// The cause is not wrapped, or the caller would take it for the end of its own context.
		return fmt.Errorf("%w for %s: %s", records.ErrUnavailable, c.RetryFor, err.Error())
	}
	return err
}
