package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/page"
)

func (c *cli) uiCommand() *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use:   "ui APP",
		Short: "Serve an application's full status page on this machine",
		Long: `Serve an application's page, with its failures, logs, tasks, spec and stored
values. It works while the application waits for a master, and after its end for
as long as the logs last.`,
		Args:              argumentCount(1, 1),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: func(cmd *cobra.Command, args []string) error {
			app, err := c.ownedApplication(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			server, err := page.Listen(address, app)
			if err != nil {
				return err
			}
			fmt.Fprintf(c.stderr, "Log in with any user name and the password %s. Ctrl-C stops serving.\n", server.Password)
			fmt.Fprintln(c.stdout, server.URL)
			return server.Serve(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:0", "loopback `ADDRESS` to serve on; port 0 picks a free one")
	return cmd
}

func (c *cli) ownedApplication(ctx context.Context, name string) (app page.Owned, err error) {
	id, err := c.resolve(ctx, name)
	if err != nil {
		return app, err
	}
	rm, err := c.connect()
	if err != nil {
		return app, err
	}
	app.Application = c.historyOf(rm, id)
	if app.Report, err = app.Logs.Report(ctx); err != nil || app.Report.State.Ended() {
		return app, err
	}
	// The page says that it waits for the master, and asks again by itself.
	app.Master, err = c.masterWith(ctx, rm, id, client.Options{Patience: time.Nanosecond})
	return app, err
}
