package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/plaintext"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

func (c *cli) moveCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "move APP QUEUE",
		Short:             "Move an application to another queue, with its containers",
		Args:              argumentCount(2, 2),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: c.onApplication(func(ctx context.Context, rm *rmclient.Client, app records.ApplicationReport, args []string) error {
			if err := rm.Move(ctx, app.ID, args[0]); err != nil {
				return err
			}
			fmt.Fprintf(c.stderr, "Moved %s to %s.\n", app.ID, plaintext.Printable(args[0]))
			return nil
		}),
	}
}
