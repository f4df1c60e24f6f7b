package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/units"
)

var errTimedOut = errors.New("timed out")

// timeoutValue is the value of a --timeout flag.
type timeoutValue struct{ into *time.Duration }

func (v timeoutValue) String() string { return "" }
func (v timeoutValue) Type() string   { return "func" }

func (v timeoutValue) Set(text string) (err error) {
	*v.into, err = units.ParseDuration(text)
	return err
}

func timeoutFlag(cmd *cobra.Command, into *time.Duration, usage string) {
	cmd.Flags().Var(timeoutValue{into}, "timeout", usage+": a `DURATION` such as 30s or 2h")
}

// timeoutOf returns a command's --timeout, or zero if it has none.
func timeoutOf(cmd *cobra.Command) time.Duration {
	if flag := cmd.Flags().Lookup("timeout"); flag != nil {
		if value, is := flag.Value.(timeoutValue); is {
			return *value.into
		}
	}
	return 0
}

func timedOut(timeout time.Duration) error { return fmt.Errorf("%w after %s", errTimedOut, timeout) }

// withTimeout is context.WithTimeout with a cause that says how long the wait was. A timeout of
// zero means none.
func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, timeout, timedOut(timeout))
}

// explainEnd rewords the error of a call that failed because ctx ended. The new one says why
// ctx ended and what was being done, as in "timed out after 5s waiting for the key".
func explainEnd(ctx context.Context, err error, doing string) error {
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w %s", context.Cause(ctx), doing)
	}
	return err
}
