package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/app/master"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/internal/transport/yarn"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

func (c *cli) submitCommand() *cobra.Command {
	var flags jobFlags
	cmd := &cobra.Command{
		Use:   "submit [SPEC | -- CMD ARG... | --master PROGRAM -- ARG...]",
		Short: "Start an application, and print its id",
		Long: `Start an application, print its id and return.
With nothing to run, start an empty master, which lives until it is shut down.`,
		Example: "  app=$(bobbin submit app.yaml)\n  bobbin logs $app -f",
		RunE: func(cmd *cobra.Command, args []string) error {
			j, err := c.job(cmd, &flags, args)
			if err != nil {
				return err
			}
			c.printWarnings(j.unexpanded)
			rm, err := c.connect()
			if err != nil {
				return err
			}
			started, err := c.start(cmd.Context(), rm, j)
			if err != nil {
				return err
			}
			id, existing := started.ID, started.Earlier != nil
			if existing {
				fmt.Fprintln(c.stderr, describeEarlier(started))
			}
			tokens := readTokenNote(cmd.Context(), rm, id)
			if tokens != nil && !c.json {
				fmt.Fprintln(c.stderr, tokens.Advice)
			}
			return c.print(struct {
				ID       records.ApplicationID `json:"id"`
				Existing bool                  `json:"existing,omitempty"`
				Tokens   *tokenNote            `json:"tokens,omitempty"`
			}{id, existing, tokens}, func(w io.Writer) { row(w, id) })
		},
	}
	flags.register(cmd)
	return c.withJSON(cmd)
}

func (j *job) submit(ctx context.Context, rm *rmclient.Client, note func(string)) (records.ApplicationID, error) {
	warnOfLogZone(ctx, site.Config(rm.Options()))
	var check sync.WaitGroup
	defer check.Wait()
	check.Go(func() { j.warnOfAttemptLimit(ctx, site.Config(rm.Options())) })
	if j.program != "" {
		return am.Submit(ctx, rm, j.ownMaster())
	}
	id, err := master.Submission{Program: j.binary, Resume: j.resume, Force: j.force, Notify: note}.Submit(ctx, rm, j.spec)
	if errors.Is(err, staging.ErrNotLinux) {
		err = fmt.Errorf("%w; name a Linux build of bobbin with --binary", err)
	}
	if !j.fromFile {
		err = asFlagErrors(err)
	}
	return id, asResultsError(err)
}

// warnOfLogZone does not stop the submit, since the job itself will run.
func warnOfLogZone(ctx context.Context, cluster site.Config) {
	ctx, cancel := withTimeout(ctx, optionalCallTimeout)
	defer cancel()
	if err := logs.UnusableZone(ctx, cluster); err != nil {
		cluster.Logger.Warn(err.Error())
	}
}

// warnOfAttemptLimit says if the cluster allows fewer attempts than the user has asked for. A job
// that leaves the number at its default has asked for nothing.
func (j *job) warnOfAttemptLimit(ctx context.Context, cluster site.Config) {
	wanted := j.spec.MaxAttempts
	mayBeDefault := wanted == 1 || wanted == spec.New().MaxAttempts && j.spec.Master.Script == ""
	if mayBeDefault || !cluster.Capabilities().LimitsAttempts {
		return
	}
	if limit, property := yarn.AttemptLimit(ctx, cluster); wanted > limit {
		cluster.Logger.Warn(fmt.Sprintf("max_attempts is %d, but the cluster allows only %d (%s)", wanted, limit, property))
	}
}

func (j *job) ownMaster() am.Application {
	s := j.spec
	app := am.Application{
		Name: s.Name, Queue: s.Queue, Tags: s.Tags, Label: s.NodeLabel, Resource: s.Master.Resources.Resource(),
		MaxAttempts: s.MaxAttempts, KeepContainers: j.keepContainers, Program: j.program, Args: j.args, Env: s.Master.Env,
		Lifetime: s.Deadline.Duration,
	}
	for _, name := range slices.Sorted(maps.Keys(s.Master.Files)) {
		file := s.Master.Files[name]
		app.Files = append(app.Files, am.File{Name: name, Source: file.Source, Archive: file.Type == spec.TypeArchive})
	}
	return app
}
