package cli

import (
	"context"
	"fmt"
	"io"
	"math"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/page"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

func (c *cli) uiCommand() *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use:               "ui APP",
		Short:             "Serve an application's full status page on this machine",
		Args:              argumentCount(1, 1),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: c.onApplication(func(ctx context.Context, rm *rmclient.Client, app records.ApplicationReport, _ []string) error {
			master, err := c.masterOf(ctx, rm, app)
			if err != nil {
				return err
			}
			source, err := c.openLogs(rm, app.ID)
			if err != nil {
				return err
			}
			server, err := page.Listen(address, master, func(ctx context.Context, w io.Writer, container, file string, limit int64) error {
				id, err := records.ParseContainerID(container)
				if err != nil {
					return err
				}
				end, err := source.Tail(ctx, id, file, math.MaxInt)
				if err == nil {
					_, err = w.Write(end[max(0, int64(len(end))-limit):])
				}
				return err
			})
			if err != nil {
				return err
			}
			fmt.Fprintf(c.stderr, "Log in with any user name and the password %s. Ctrl-C stops serving.\n", server.Password)
			fmt.Fprintln(c.stdout, server.URL)
			return server.Serve(ctx)
		}),
	}
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:0", "loopback `ADDRESS` to serve on; port 0 picks a free one")
	return cmd
}
