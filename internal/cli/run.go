package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/rmclient"
)

// drainTimeout bounds the wait for a killed application's last output.
const drainTimeout = 5 * time.Second

type runFlags struct {
	jobFlags
	followFlags
}

func (c *cli) runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run {SPEC | -- CMD ARG... | --master PROGRAM -- ARG...}",
		Short: "Run an application, show its output, and exit with its result",
		Long: `Run an application, show its progress and output, and exit with its result.
Ctrl-C and --timeout kill it. If a service has a "stop", they have the master stop
the services first, and a second Ctrl-C kills it. If --once finds an application,
run attaches to that instead, and they only detach.

With no cluster named or running, it runs on a private one sized to fit, whose
logs are kept for 7 days if it fails or leaves output that was not shown.`,
		Example: `  bobbin run app.yaml --var day=2026-01-31
  bobbin run -n 4 --memory 256MiB --file job.py -- python3 job.py
  bobbin run --tasks 1000 -n 8 -- sh -c 'echo $BOBBIN_TASK'
  bobbin run --master ./my-master -- --its-own-flag`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && flags.program == "" {
				return usagef("nothing to run; give a spec, a command after \"--\", or --master")
			}
			ctx, cancel := withTimeout(cmd.Context(), flags.timeout)
			defer cancel()
			cmd.SetContext(ctx)
			j, err := c.job(cmd, &flags.jobFlags, args)
			if err != nil {
				return err
			}
			c.printWarnings(j.unexpanded)
			if flags.instances == 0 {
				return usagef("with --instances 0 nothing would run or end; to start with none, use submit and then scale")
			}
			surviveClosedPipes()
			rm, err := c.connect()
			if errors.Is(err, rmclient.ErrNoCluster) {
				return c.runPrivately(ctx, j, &flags)
			} else if err != nil {
				return err
			}
			return c.run(ctx, rm, j, &flags)
		},
	}
	flags.jobFlags.register(cmd)
	flags.followFlags.register(c, cmd, "kill the application after this long")
	return cmd
}

func (c *cli) run(ctx context.Context, rm *rmclient.Client, j *job, flags *runFlags) error {
	started, err := c.start(ctx, rm, j)
	if err != nil {
		return explainEnd(ctx, err, "while submitting")
	}
	id, screen := started.ID, c.newConsole()
	if started.Earlier != nil {
		if !flags.quiet || started.Forgotten {
			screen.notef("%s", describeEarlier(started))
		}
		f := c.followerOf(ctx, rm, *started.Earlier, flags.followFlags, screen)
		if started.Forgotten {
			f.forgotten = started.Earlier
		}
		return c.attach(ctx, f)
	}

	// When ctx ends, so does the application. It is followed under a separate context, so
	// that its last output and its result are still shown.
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	following, stopFollowing := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stopFollowing(nil)
	defer context.AfterFunc(ctx, func() {
		if j.stopsGracefully() && c.shutDownCancelled(following, rm, id, context.Cause(ctx), screen) {
			return
		}
		if err := killCancelled(ctx, rm, id, screen); err != nil {
			stopFollowing(err)
		} else if clock.Sleep(following, drainTimeout) == nil {
			stopFollowing(context.Cause(ctx))
		}
	})()
	if !flags.quiet {
		screen.notef("Submitted %s (%s).", id, j.spec.Name)
	}
	f := &follower{cli: c, rm: rm, id: id, flags: flags.followFlags, screen: screen, showMaster: j.program != "" || j.spec.Master.Script != ""}
	app, err := f.follow(following, abort)
	if err != nil {
		return fmt.Errorf("%s may still be running: %w", id, cmp.Or(context.Cause(following), err))
	}
	return f.conclude(ctx, app)
}
