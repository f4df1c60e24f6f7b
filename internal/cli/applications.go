package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/ending"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/units"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

var allStates = append(slices.Clone(client.ActiveStates), records.ApplicationFinished, records.ApplicationFailed, records.ApplicationKilled)

func succeeded(app records.ApplicationReport) bool {
	return app.State == records.ApplicationFinished && app.FinalStatus == records.Succeeded
}

// outcome is the sentence that reports an application's end.
func outcome(app records.ApplicationReport) string {
	verb := ending.StateOf(app)
	if verb == "killed" {
		verb = "was killed"
	}
	sentence := fmt.Sprintf("%s %s after %s", app.ID, verb, runTime(app.Started, app.Finished))
	report := ending.Explain(app)
	if report.Cause == api.CauseDeadline {
		return sentence + ": it reached its deadline."
	}
	if diagnostics := report.BriefDiagnostics(); diagnostics != "" {
		return sentence + ": " + diagnostics
	}
	return sentence + "."
}

// loggedApplication is c.application for a command that reads logs. YARN may have forgotten an
// application whose logs it has aggregated, so one that it does not know is taken to have ended.
func (c *cli) loggedApplication(ctx context.Context, name string) (*rmclient.Client, records.ApplicationReport, error) {
	rm, app, err := c.application(ctx, name)
	if errors.Is(err, records.ErrNotFound) {
		app.State = records.ApplicationFinished
		app.ID, err = c.resolve(ctx, name)
	}
	return rm, app, err
}

func (c *cli) listApplications(ctx context.Context, filter records.ApplicationFilter) ([]records.ApplicationReport, error) {
	rm, err := c.connect()
	if err != nil {
		return nil, err
	}
	apps, err := rm.Applications(ctx, filter)
	slices.SortFunc(apps, func(a, b records.ApplicationReport) int { return b.ID.Compare(a.ID) })
	return apps, err
}

func (c *cli) lsCommand() *cobra.Command {
	var (
		filter records.ApplicationFilter
		all    bool
		states []string
		name   string
	)
	cmd := &cobra.Command{
		Use:               "ls",
		Short:             "List applications, newest first",
		Args:              argumentCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if filter.States, err = statesToFetch(states, all); err != nil {
				return err
			}
			apps, err := c.listApplications(cmd.Context(), filter)
			if err != nil {
				return err
			}
			apps = slices.DeleteFunc(apps, func(app records.ApplicationReport) bool {
				return (name != "" && app.Name != name) || !inStates(app, states)
			})
			return c.print(orEmpty(apps), func(w io.Writer) {
				row(w, "ID", "NAME", "USER", "QUEUE", "STATE", "PROGRESS", "CONTAINERS", "TIME")
				for _, app := range apps {
					row(w, app.ID, app.Name, app.User, app.Queue, ending.StateOf(app), units.Percent(app.Progress),
						max(app.Containers, 0), runTime(app.Started, app.Finished))
				}
			})
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&all, "all", "a", false, "include applications that have ended")
	flags.StringSliceVar(&states, "state", nil, "only those in these `STATES`, such as accepted, running, succeeded, failed, killed")
	flags.StringVar(&name, "name", "", "only those with this name")
	flags.StringVar(&filter.User, "owner", "", "only those of this `USER`")
	flags.StringVar(&filter.Queue, "queue", "", "only those in this queue or pool")
	flags.StringArrayVar(&filter.Tags, "tag", nil, "only those with this `TAG` (repeatable: any of them)")
	return c.withJSON(cmd)
}

// statesToFetch turns the words of --state into the states to ask the cluster for. An
// application whose master reported a result is FINISHED, even if that result is failed or
// killed.
func statesToFetch(words []string, all bool) ([]records.ApplicationState, error) {
	if len(words) == 0 && !all {
		return client.ActiveStates, nil
	}
	var states []records.ApplicationState
	for _, word := range words {
		state := records.ApplicationState(strings.ToUpper(word))
		switch {
		case state == records.ApplicationState(records.Succeeded):
			states = append(states, records.ApplicationFinished)
		case state.Ended():
			states = append(states, state, records.ApplicationFinished)
		case slices.Contains(client.ActiveStates, state):
			states = append(states, state)
		default:
			return nil, usagef("unknown state %q; the states are %s and succeeded", word, strings.ToLower(fmt.Sprint(allStates)))
		}
	}
	slices.Sort(states)
	return slices.Compact(states), nil
}

func inStates(app records.ApplicationReport, words []string) bool {
	return len(words) == 0 || slices.ContainsFunc(words, func(word string) bool {
		return strings.EqualFold(word, ending.StateOf(app)) || strings.EqualFold(word, string(app.State))
	})
}

func (c *cli) waitCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:               "wait APP",
		Short:             "Wait for an application to end, and exit with its result",
		Args:              argumentCount(1, 1),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, cancel := withTimeout(cmd.Context(), timeout)
			defer cancel()
			id, err := c.resolve(ctx, args[0])
			if err != nil {
				return err
			}
			rm, err := c.connect()
			if err != nil {
				return err
			}
			screen := c.newConsole()
			ended, err := c.watch(ctx, rm, id, screen, false)
			if err != nil {
				return explainEnd(ctx, err, fmt.Sprintf("waiting for %s, which goes on", id))
			}
			return c.conclude(ctx, rm, ended, screen, false)
		},
	}
	timeoutFlag(cmd, &timeout, "stop waiting after this long")
	return c.withJSON(cmd)
}

func (c *cli) killCommand() *cobra.Command {
	var diagnostics string
	cmd := &cobra.Command{
		Use:               "kill APP",
		Short:             "Have the cluster end an application",
		Args:              argumentCount(1, 1),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.kill(cmd.Context(), args[0], diagnostics)
		},
	}
	cmd.Flags().StringVar(&diagnostics, "diagnostics", "", "the reason, for the application's report")
	return cmd
}

func (c *cli) kill(ctx context.Context, name, diagnostics string) error {
	if isCurrent(name) {
		// A container has no credential for the resource manager, so it asks its master to end
		// instead.
		return c.shutdown(ctx, name, api.Outcome{Status: api.Killed, Diagnostics: diagnostics})
	}
	rm, app, err := c.application(ctx, name)
	if err != nil {
		return err
	}
	if app.State.Ended() {
		c.newConsole().notef("Nothing to kill: %s", outcome(app))
		return nil
	}
	if err := rm.Kill(ctx, app.ID, diagnostics); err != nil {
		return err
	}
	staging.Discard(ctx, rm, app.ID)
	fmt.Fprintf(c.stderr, "Killed %s.\n", app.ID)
	return nil
}

func (c *cli) shutdownCommand() *cobra.Command {
	result := api.Outcome{Status: api.Succeeded}
	cmd := &cobra.Command{
		Use:               "shutdown APP",
		Short:             "Have an application's master stop its containers and finish",
		Args:              argumentCount(1, 1),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.shutdown(cmd.Context(), args[0], result)
		},
	}
	cmd.Flags().Func("status", "the `RESULT`: succeeded (default), failed or killed", func(text string) error {
		result.Status = api.FinalStatus(strings.ToLower(text))
		if !slices.Contains([]api.FinalStatus{api.Succeeded, api.Failed, api.Killed}, result.Status) {
			return usagef("expected succeeded, failed or killed")
		}
		return nil
	})
	cmd.Flags().StringVar(&result.Diagnostics, "diagnostics", "", "the reason, for the application's report")
	return cmd
}

// shutdown asks an application's master to finish, and waits until it has. Inside one of the
// application's own containers it does not wait, because the master is waiting for that
// container to end.
func (c *cli) shutdown(ctx context.Context, name string, result api.Outcome) error {
	if isCurrent(name) {
		master, err := c.master(ctx, name)
		if err != nil {
			return err
		}
		return master.Shutdown(ctx, result)
	}
	rm, app, err := c.application(ctx, name)
	if err != nil {
		return err
	}
	if !app.State.Ended() {
		master, err := c.masterOf(ctx, rm, app)
		if err != nil {
			return err
		}
		if err = master.Shutdown(ctx, result); errors.Is(err, client.ErrOwnMaster) {
			status := records.FinalStatus(strings.ToUpper(string(result.Status)))
			err = am.RequestShutdown(ctx, rm, app.ID, records.FinishRequest{Status: status, Diagnostics: result.Diagnostics})
		}
		if err != nil && !isEnding(err) {
			return err
		}
		if app, err = outlast(ctx, c.newConsole(), func() (records.ApplicationReport, error) { return rm.Wait(ctx, app.ID) }); err != nil {
			return explainEnd(ctx, err, `waiting for the master, which goes on stopping; "bobbin kill" does not wait for that`)
		}
	}
	c.newConsole().notef("%s", outcome(app))
	return nil
}
