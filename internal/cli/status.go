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
	"github.com/bobbin/bobbin/internal/app/ending"
	"github.com/bobbin/bobbin/internal/app/history"
	"github.com/bobbin/bobbin/internal/plaintext"
	"github.com/bobbin/bobbin/internal/units"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// optionalCallTimeout limits a call whose answer a command can do without.
const optionalCallTimeout = 10 * time.Second

// askRunningMaster asks a spec-driven master for details that the cluster does not have. It does
// nothing if the application has no such master at present.
func (c *cli) askRunningMaster(ctx context.Context, rm *rmclient.Client, app records.ApplicationReport, ask func(context.Context, *client.Client) error) error {
	if app.State != records.ApplicationRunning {
		return nil
	}
	ctx, cancel := withTimeout(ctx, optionalCallTimeout)
	defer cancel()
	master, err := c.masterOf(ctx, rm, app)
	if err == nil {
		err = ask(ctx, master)
	}
	if isEnding(err) || errors.Is(err, client.ErrNoAPI) {
		return nil
	}
	return err
}

// tryMaster is askRunningMaster for the commands that people use to find out what is wrong. The
// cluster's own account is a whole answer to those, so a silent master gets only a warning.
func (c *cli) tryMaster(ctx context.Context, rm *rmclient.Client, app records.ApplicationReport, ask func(context.Context, *client.Client) error) {
	if err := c.askRunningMaster(ctx, rm, app, ask); err != nil {
		fmt.Fprintln(c.stderr, "warning: showing only what the cluster knows:", plaintext.Printable(err.Error()))
	}
}

type applicationStatus struct {
	ending.Report
	Master         *api.Status             `json:"master,omitempty"`
	Instances      []instanceRevision      `json:"instances,omitempty"`
	FailedAttempts []history.FailedAttempt `json:"failedAttempts,omitempty"`
	Tokens         *tokenNote              `json:"tokens,omitempty"`
}

func (c *cli) statusCommand() *cobra.Command {
	return c.withJSON(&cobra.Command{
		Use:               "status APP",
		Short:             "Show an application and its services",
		Args:              argumentCount(1, 1),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: func(cmd *cobra.Command, args []string) error {
			status, err := c.status(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return c.print(status, func(w io.Writer) {
				printReport(w, status.Report)
				if status.Tokens != nil {
					row(w, "Tokens:", status.Tokens.Advice)
				}
				for _, failed := range status.FailedAttempts {
					row(w, failed.Reason)
				}
				if status.Master != nil {
					printServices(w, status.Master, status.Instances)
				}
			})
		},
	})
}

func (c *cli) status(ctx context.Context, name string) (applicationStatus, error) {
	var status applicationStatus
	ask := func(ctx context.Context, master *client.Client) error {
		fetched, err := master.Status(ctx)
		if err != nil {
			return err
		}
		containers, err := master.Containers(ctx, "", false)
		if err == nil {
			status.Master, status.Instances = &fetched, instanceRevisions(containers)
		}
		return err
	}
	if !isCurrent(name) {
		rm, app, err := c.application(ctx, name)
		if status.Report = ending.Explain(app); err == nil {
			status.FailedAttempts = c.historyOf(rm, app.ID).FailedAttempts(ctx, app, 1)
			c.tryMaster(ctx, rm, app, ask)
			if !app.State.Ended() {
				status.Tokens = readTokenNote(ctx, rm, app.ID)
			}
		}
		return status, err
	}
	// A container has no credential for the resource manager, so the report is built from the
	// master's status.
	master, err := c.master(ctx, name)
	if err == nil {
		err = ask(ctx, master)
	}
	if err != nil {
		return status, err
	}
	if manifest, err := currentManifest(); err == nil {
		status.Tokens = noteOfTokens(manifest)
	}
	id, err := records.ParseApplicationID(status.Master.ID)
	status.ApplicationReport = records.ApplicationReport{
		ID: id, Name: status.Master.Name, State: records.ApplicationRunning, FinalStatus: records.Undefined,
		Progress: status.Master.Progress, Started: status.Master.Started,
		Attempt: records.AttemptID{Application: id, Number: int32(status.Master.Attempt)},
	}
	return status, err
}

func printReport(w io.Writer, report ending.Report) {
	app := report.ApplicationReport
	field := func(name, value string) {
		if value != "" {
			row(w, name+":", value)
		}
	}
	field("ID", app.ID.String())
	field("Name", app.Name)
	field("State", ending.StateOf(app))
	field("Cause", string(report.Cause))
	if report.ExitStatus != nil {
		field("Exit status", fmt.Sprint(*report.ExitStatus))
	}
	field("User", app.User)
	field("Queue", app.Queue)
	field("Tags", strings.Join(app.Tags, ", "))
	if app.Attempt.Number > 1 {
		field("Attempt", fmt.Sprint(app.Attempt.Number))
	}
	field("Time", runTime(app.Started, app.Finished))
	if !app.State.Ended() {
		field("Progress", units.Percent(app.Progress))
		if app.Containers > 0 {
			field("Holds", fmt.Sprintf("%s (%s)", counted(app.Containers, "container"), app.Used))
		}
		field("Tracking", app.TrackingURL)
	}
	field("Diagnostics", report.BriefDiagnostics())
}

func printServices(w io.Writer, status *api.Status, instances []instanceRevision) {
	if len(status.Services) > 0 {
		fmt.Fprintln(w)
		row(w, "SERVICE", "STATE", "INSTANCES", "WAITING", "RUNNING", "READY", "SUCCEEDED", "FAILED", "RESTARTS")
	}
	var notes []string
	for _, s := range status.Services {
		row(w, s.Name, s.State, s.Instances, s.Waiting+s.Pending+s.Held, s.Starting+s.Running, s.Ready, s.Succeeded, s.Failed, s.Restarts)
		if s.Tasks != nil {
			notes = append(notes, s.Name+": "+describeTasks(*s.Tasks, time.Now()))
		}
		if s.Generation != nil {
			notes = append(notes, fmt.Sprintf("%s: generation %d", s.Name, *s.Generation))
		}
	}
	printRevisions(w, instances)
	if status.Rollout != nil {
		notes = append(notes, describeRollout(*status.Rollout))
	}
	if status.Outcome != nil {
		notes = append(notes, describeEnding(*status.Outcome))
	}
	if requests := describeCounts(status.Requests); requests != "" {
		notes = append(notes, "Requests: "+requests)
	}
	if len(status.Blacklisted) > 0 {
		notes = append(notes, "Blacklisted nodes: "+strings.Join(status.Blacklisted, ", "))
	}
	for _, failure := range status.Failures {
		note := describeFailure(failure)
		if !failure.Ended.IsZero() {
			note += " (" + failure.Ended.Local().Format(time.DateTime) + ")"
		}
		notes = append(notes, note)
	}
	if len(notes) > 0 {
		fmt.Fprintln(w)
	}
	for _, note := range notes {
		row(w, note)
	}
}

// explanation is the answer of "why".
type explanation struct {
	// Reasons apply to the whole application.
	Reasons        []string                `json:"reasons"`
	Waits          []api.Wait              `json:"waits"`
	FailedAttempts []history.FailedAttempt `json:"failedAttempts,omitempty"`
}

func (c *cli) whyCommand() *cobra.Command {
	return c.withJSON(&cobra.Command{
		Use:               "why APP",
		Short:             "Say what an application is waiting for",
		Args:              argumentCount(1, 1),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: func(cmd *cobra.Command, args []string) error {
			why, err := c.why(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			why.Reasons, why.Waits = orEmpty(why.Reasons), orEmpty(why.Waits)
			return c.print(why, func(w io.Writer) {
				for _, failed := range why.FailedAttempts {
					row(w, failed.Reason)
				}
				lines := why.lines()
				if len(lines) == 0 {
					lines = []string{"Nothing is waiting."}
				}
				for _, line := range lines {
					row(w, line)
				}
			})
		},
	})
}

func (c *cli) why(ctx context.Context, name string) (explanation, error) {
	if isCurrent(name) {
		master, err := c.master(ctx, name)
		if err != nil {
			return explanation{}, err
		}
		waits, err := master.Why(ctx)
		return explanation{Waits: waits}, err
	}
	rm, app, err := c.application(ctx, name)
	if err != nil {
		return explanation{}, err
	}
	why, err := c.explainApplication(ctx, rm, app)
	why.FailedAttempts = c.historyOf(rm, app.ID).FailedAttempts(ctx, app, 1)
	return why, err
}

func (c *cli) explainApplication(ctx context.Context, rm *rmclient.Client, app records.ApplicationReport) (explanation, error) {
	if app.State.Ended() {
		return explanation{Reasons: []string{outcome(app)}}, nil
	}
	var fromMaster *explanation
	c.tryMaster(ctx, rm, app, func(ctx context.Context, master *client.Client) error {
		waits, err := master.Why(ctx)
		if err == nil {
			fromMaster = &explanation{Waits: waits}
		}
		return err
	})
	if fromMaster != nil {
		return *fromMaster, nil
	}
	return explainAtCluster(ctx, rm, app.ID)
}

func explainAtCluster(ctx context.Context, rm *rmclient.Client, id records.ApplicationID) (explanation, error) {
	found, err := rm.Explain(ctx, id)
	why := explanation{Reasons: found.Reasons}
	for _, wait := range found.Requests {
		why.Waits = append(why.Waits, api.Wait{
			Count: wait.Count, Priority: wait.Priority, Resources: wait.Resource,
			Reason: strings.Join(wait.Reasons, " "),
		})
	}
	return why, err
}

func (e explanation) lines() []string {
	lines := append([]string(nil), e.Reasons...)
	for _, wait := range e.Waits {
		line := fmt.Sprintf("%s (%s, priority %d) waiting: %s",
			counted(wait.Count, "container"), wait.Resources, wait.Priority, wait.Reason)
		if wait.Count == 0 {
			line = wait.Reason
		}
		switch {
		case wait.Service != "":
			line = wait.Service + ": " + line
		case wait.Request != 0:
			line = fmt.Sprintf("request %d: %s", wait.Request, line)
		}
		lines = append(lines, line)
	}
	return lines
}
