package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/spec"
)

var errTimedOut = errors.New("timed out")

func timeoutFlag(cmd *cobra.Command, into *time.Duration, usage string) {
	cmd.Flags().Func("timeout", usage+": a `DURATION` such as 30s or 2h", func(text string) error {
		var timeout spec.Duration
		err := timeout.UnmarshalText([]byte(text))
		*into = timeout.Duration
		return err
	})
}

// within bounds ctx by a --timeout. Zero is no bound.
func within(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w after %s", errTimedOut, timeout))
}

// explainEnd replaces the error of a call that ctx cut short with why, and what it was doing.
func explainEnd(ctx context.Context, err error, doing string) error {
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w %s", context.Cause(ctx), doing)
	}
	return err
}
