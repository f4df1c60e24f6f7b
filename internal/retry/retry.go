// Package retry repeats a call that has failed, pausing a little longer each time.
package retry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/bobbin/bobbin/internal/clock"
)

// Outage is how long a part of the cluster may be away before the fault counts as final. Hadoop's
// own clients wait as long for a resource manager.
const Outage = 15 * time.Minute

// Policy says which failures are worth another try, how soon, and for how long.
type Policy struct {
	// The pause starts at First and doubles up to Longest.
	First, Longest time.Duration
	// Jitter is the fraction by which each pause varies at random, either way. It keeps many
	// callers from returning to a server at the same instant.
	Jitter float64
	// For is how long tries go on after the first failure; the last is made when it has passed.
	// Zero leaves that to the context, and a negative value allows one try.
	For time.Duration
	// While reports whether an error may pass. Nil means that any may.
	While func(error) bool
	// Notify, if set, hears of each failure that will be tried again.
	Notify func(error)
}

// Is returns a Policy.While that accepts the errors of one kind.
func Is(kind error) func(error) bool {
	return func(err error) bool { return errors.Is(err, kind) }
}

// Do calls try until it succeeds, fails for good or has had its time, and returns its last error.
// If ctx ends during a pause, the error wraps the context's cause as well.
func (p Policy) Do(ctx context.Context, try func() error) error {
	pauses := backoff.ExponentialBackOff{InitialInterval: min(p.First, p.Longest), MaxInterval: p.Longest, Multiplier: 2, RandomizationFactor: p.Jitter}
	var giveUp time.Time
	for {
		err := try()
		if err == nil || p.While != nil && !p.While(err) {
			return err
		}
		pause := pauses.NextBackOff()
		if p.For != 0 {
			if giveUp.IsZero() {
				giveUp = time.Now().Add(p.For)
			}
			if pause = min(pause, time.Until(giveUp)); pause <= 0 {
				return err
			}
		}
		if p.Notify != nil && ctx.Err() == nil {
			p.Notify(err)
		}
		if cause := clock.Sleep(ctx, pause); cause != nil {
			return fmt.Errorf("%w: %w", cause, err)
		}
	}
}

// WaitOut returns the policy for reading or writing files through an outage. MayPass is its While.
func WaitOut(mayPass func(error) bool) Policy {
	return Policy{First: 250 * time.Millisecond, Longest: 4 * time.Second, For: Outage, While: mayPass}
}
