package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/master"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
)

const rolloutHelp = `
It waits for the rollout, and exits 1 if that had to roll back or could not finish.
Ctrl-C and --timeout only stop the waiting.`

// rolloutFlags are the flags of the commands that begin a rollout.
type rolloutFlags struct {
	noWait  bool
	timeout time.Duration
}

func (c *cli) withRolloutFlags(cmd *cobra.Command, f *rolloutFlags) *cobra.Command {
	cmd.Flags().BoolVar(&f.noWait, "no-wait", false, "return once the rollout has begun")
	timeoutFlag(cmd, &f.timeout, "stop waiting after this long")
	cmd.MarkFlagsMutuallyExclusive("no-wait", "timeout")
	return c.withJSON(cmd)
}

func (c *cli) updateCommand() *cobra.Command {
	var (
		flags     rolloutFlags
		submitted jobFlags
		dryRun    bool
	)
	cmd := &cobra.Command{
		Use:   "update APP SPEC",
		Short: "Change a running application to a new spec",
		Long: `Change a running application to a new spec: print what differs, upload the files that are
new, and replace the instances that must be, a few at a time. Other services are left alone.
` + rolloutHelp,
		Example: "  bobbin update $app app.yaml --dry-run\n  bobbin update $app app.yaml --var version=2",
		Args:    argumentCount(2, 2),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 1 {
				return specSuffixes, cobra.ShellCompDirectiveFilterFileExt
			}
			return c.completeApplication(nil)(cmd, args, typed)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() >= 0 {
				return usagef("update takes a spec, not a command after \"--\"")
			}
			ctx, cancel := withTimeout(cmd.Context(), flags.timeout)
			defer cancel()
			cmd.SetContext(ctx)
			// In a container, this also chooses the cluster, against which a Yarnfile is read.
			if _, err := c.resolve(ctx, args[0]); err != nil {
				return err
			}
			j, err := c.job(cmd, &submitted, args[1:])
			if err != nil {
				return err
			}
			return c.update(ctx, args[0], j.specFile, dryRun, flags)
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only print what differs and what would restart")
	// A spec that was submitted with these flags needs them again to match the application.
	var submit cobra.Command
	submitted.register(&submit)
	for _, name := range []string{"var", "name", "queue", "tag", "node-label", "max-attempts", "master-memory", "master-ports"} {
		flag := submit.Flags().Lookup(name)
		if name != "var" {
			flag.Usage = "as it was given to submit, if it overrode the spec"
		}
		cmd.Flags().AddFlag(flag)
	}
	return c.withRolloutFlags(cmd, &flags)
}

func (c *cli) update(ctx context.Context, name string, file specFile, dryRun bool, flags rolloutFlags) error {
	app, err := c.master(ctx, name)
	if err != nil {
		return err
	}
	area, err := c.openStaging(ctx)
	if err != nil {
		return err
	}
	defer area.Close()
	update, err := master.PrepareUpdate(ctx, app, area, file.spec)
	if err != nil {
		return explainEnd(ctx, err, "while comparing; nothing has changed")
	}
	if !update.SkeinRules() {
		c.printWarnings(file.unexpanded)
	}
	if len(update.Kept) > 0 {
		fmt.Fprintf(c.stderr, "The application keeps its own %s.\n", strings.Join(update.Kept, ", "))
	}
	if !dryRun {
		return c.roll(ctx, app, api.KindUpdate, flags, update.Begin)
	}
	plan, err := update.DryRun(ctx)
	if err != nil {
		return explainEnd(ctx, err, "while comparing")
	}
	if len(plan.Changes) == 0 {
		fmt.Fprintln(c.stderr, nothingToChange)
	}
	return c.print(plan, func(w io.Writer) { printPlan(w, plan) })
}

// openStaging opens the area in which applications are staged on the chosen cluster.
func (c *cli) openStaging(ctx context.Context) (*staging.Area, error) {
	rm, err := c.connect()
	if err != nil {
		return nil, err
	}
	return staging.Open(ctx, site.Config(rm.Options()), rm)
}

func (c *cli) rollbackCommand() *cobra.Command {
	var flags rolloutFlags
	return c.withRolloutFlags(&cobra.Command{
		Use:               "rollback APP",
		Short:             "Go back to an application's previous spec",
		Long:              "Go back to an application's previous spec. During an update, turn that update back.\n" + rolloutHelp,
		Args:              argumentCount(1, 1),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: c.onMaster(func(ctx context.Context, app *client.Client, _ []string) error {
			ctx, cancel := withTimeout(ctx, flags.timeout)
			defer cancel()
			return c.roll(ctx, app, api.KindRollback, flags, app.Rollback)
		}),
	}, &flags)
}

func (c *cli) restartCommand() *cobra.Command {
	var flags rolloutFlags
	return c.withRolloutFlags(&cobra.Command{
		Use:               "restart APP SERVICE",
		Short:             "Replace a service's instances, a few at a time",
		Long:              "Replace a service's instances as an update would, but with the same spec.\n" + rolloutHelp,
		Args:              argumentCount(2, 2),
		ValidArgsFunction: c.completeApplication(c.completeServices),
		RunE: c.onMaster(func(ctx context.Context, app *client.Client, args []string) error {
			ctx, cancel := withTimeout(ctx, flags.timeout)
			defer cancel()
			return c.roll(ctx, app, api.KindRestart, flags, func(ctx context.Context) (api.Plan, error) { return app.Restart(ctx, args[0]) })
		}),
	}, &flags)
}

const nothingToChange = "Nothing to change."

// roll begins a rollout and sees it through. As text its plan is printed at once, and as JSON at the
// end, with the rollout as it was last seen.
func (c *cli) roll(ctx context.Context, app *client.Client, kind api.RolloutKind, flags rolloutFlags, begin func(context.Context) (api.Plan, error)) error {
	plan, err := begin(ctx)
	if err != nil {
		return explainEnd(ctx, err, fmt.Sprintf(`before the master answered; "bobbin status" shows whether the %s has begun`, kind))
	}
	if !c.json {
		if err := c.print(plan, func(w io.Writer) { printPlan(w, plan) }); err != nil {
			return err
		}
	}
	screen := c.newConsole()
	switch {
	case plan.Rollout == nil:
		screen.notef(nothingToChange)
	case flags.noWait:
		screen.notef("%s", describeRollout(*plan.Rollout))
	default:
		*plan.Rollout, err = awaitRollout(ctx, app, kind, plan, screen)
	}
	return errors.Join(err, c.print(plan, func(io.Writer) {}))
}

// awaitRollout shows a rollout's progress, and returns an error unless it ends as the command meant it to.
func awaitRollout(ctx context.Context, app *client.Client, kind api.RolloutKind, plan api.Plan, screen *console) (api.Rollout, error) {
	state, wanted := plan.Rollout.State, api.RolledOut
	if kind == api.KindRollback && (state == api.RollingBack || state == api.RolledBack) {
		wanted = api.RolledBack // It has turned back a rollout that was under way.
	}
	if !state.Ended() {
		screen.notef("%s", describeRollout(*plan.Rollout))
	}
	progress := newRolloutProgress(plan, screen)
	rollout, err := app.AwaitRollout(ctx, *plan.Rollout, progress.show)
	screen.show(nil)
	switch {
	case err != nil && ctx.Err() != nil:
		return rollout, explainEnd(ctx, err, fmt.Sprintf(`waiting for rollout %d, which goes on; "bobbin status" shows how far it is`, rollout.Number))
	case isEnding(err):
		return rollout, fmt.Errorf("rollout %d did not finish: %w", rollout.Number, err)
	case err != nil:
		return rollout, fmt.Errorf("cannot tell how rollout %d ends: %w", rollout.Number, err)
	}
	if screen.notef("%s", describeRollout(rollout)); rollout.State != wanted {
		return rollout, errReported
	}
	return rollout, nil
}
