package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/plaintext"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

func (c *cli) attachCommand() *cobra.Command {
	var flags followFlags
	cmd := &cobra.Command{
		Use:   "attach APP",
		Short: "Show an application's output and progress, and exit with its result",
		Long: `Do what run does once it has submitted: show an application's output and progress,
fetch its results, and exit with its result. The output is shown from its start,
and the application may have ended already.

Ctrl-C, --timeout and a closed pipe only detach, and the application goes on.`,
		Example:           "  bobbin attach nightly > output.txt",
		Args:              argumentCount(1, 1),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, cancel := withTimeout(cmd.Context(), flags.timeout)
			defer cancel()
			surviveClosedPipes()
			rm, app, err := c.application(ctx, args[0])
			if err != nil {
				return explainEnd(ctx, err, "while looking for the application")
			}
			screen := c.newConsole()
			if !flags.quiet {
				screen.notef("Attached to %s (%s).", app.ID, plaintext.OneLine(app.Name))
			}
			return c.attach(ctx, c.followerOf(ctx, rm, app, flags, screen))
		},
	}
	flags.register(c, cmd, "detach after this long")
	return cmd
}

// followerOf returns a follower of an application that this command did not submit.
func (c *cli) followerOf(ctx context.Context, rm *rmclient.Client, app records.ApplicationReport, flags followFlags, screen *console) *follower {
	f := &follower{cli: c, rm: rm, id: app.ID, flags: flags, screen: screen, showMaster: true}
	if c.json {
		return f // It shows no output.
	}
	area, err := staging.Open(ctx, site.Config(rm.Options()), rm)
	if err != nil {
		return f
	}
	defer area.Close()
	f.showMaster = client.MasterRunsUsersCode(ctx, area.Folder(app.ID), c.openLogs(rm, app.ID))
	return f
}

// attach follows an application, and leaves it alone when ctx ends.
func (c *cli) attach(ctx context.Context, f *follower) error {
	ctx, detach := context.WithCancelCause(ctx)
	defer detach(nil)
	app, err := f.follow(ctx, detach)
	switch {
	case err == nil:
		return f.conclude(ctx, app)
	case ctx.Err() != nil:
		return fmt.Errorf("%w; detached from %s without stopping it", context.Cause(ctx), f.id)
	}
	return fmt.Errorf("%s may still be running: %w", f.id, err)
}
