package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

const (
	// drainTimeout bounds the wait for a killed application's last output.
	drainTimeout = 5 * time.Second
	// stderrLines is how much of a failed container's stderr is shown.
	stderrLines = 10
)

type runFlags struct {
	jobFlags
	timeout       time.Duration
	quiet, prefix bool
}

func (c *cli) runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run {SPEC | -- CMD ARG... | --master PROGRAM -- ARG...}",
		Short: "Run an application, show its output, and exit with its result",
		Long: `Run an application, show its progress and output, and exit with its result.
Ctrl-C and --timeout kill it. If a service has a "stop", they have the master stop
the services first, and a second Ctrl-C kills it.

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
			if flags.instances == 0 {
				return usagef("with --instances 0 nothing would run or end; to start with none, use submit and then scale")
			}
			// By default SIGPIPE ends the process, so a closed pipe would leave the application
			// running.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			rm, err := c.connect()
			if errors.Is(err, rmclient.ErrNoCluster) {
				return c.runPrivately(ctx, j, &flags)
			} else if err != nil {
				return err
			}
			return c.run(ctx, rm, j, &flags)
		},
	}
	flags.register(cmd)
	timeoutFlag(cmd, &flags.timeout, "kill the application after this long")
	cmd.Flags().BoolVarP(&flags.quiet, "quiet", "q", false, "show only output and failures")
	cmd.Flags().BoolVar(&flags.prefix, "prefix", false, prefixUsage)
	cmd.Flags().BoolVar(&c.json, "json", false, "print the final report as JSON, in place of containers' output")
	return cmd
}

func (c *cli) run(ctx context.Context, rm *rmclient.Client, j *job, flags *runFlags) error {
	id, err := j.submit(ctx, rm)
	if err != nil {
		return explainEnd(ctx, err, "while submitting")
	}
	screen := c.newConsole()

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
	out := &logPrinter{cli: c, screen: screen, prefix: flags.prefix, unwritable: func(err error) {
		abort(fmt.Errorf("its output could not be written (%w)", err))
	}}
	var ended atomic.Bool
	var output sync.WaitGroup
	var outputErr error
	output.Go(func() {
		outputErr = c.followOutput(following, rm, id, j, out, func(wait logs.Wait) {
			if wait.For != logs.ResourceManager || ended.Load() { // Until the end, watch says so.
				out.noteWait(wait)
			}
		})
	})

	app, err := c.watch(following, rm, id, screen, flags.quiet)
	ended.Store(true)
	if err != nil {
		stopFollowing(err)
		output.Wait()
		return fmt.Errorf("%s may still be running: %w", id, context.Cause(following))
	}
	output.Wait()

	closing, cancel := withTimeout(context.WithoutCancel(ctx), optionalCallTimeout)
	defer cancel()
	if app.State != records.ApplicationFinished {
		discardStaging(closing, rm, id)
	}
	if !flags.quiet || !succeeded(app) || c.json {
		err = c.reportEnd(closing, rm, app, screen)
	}
	switch {
	case err != nil || outputErr == nil:
		return err
	case errors.Is(outputErr, errMissing):
		return outputErr
	}
	return fmt.Errorf("%w: %w", errMissing, outputErr)
}

// followOutput shows containers' output until the application has ended.
func (c *cli) followOutput(ctx context.Context, rm *rmclient.Client, id records.ApplicationID, j *job, out *logPrinter, waiting func(logs.Wait)) error {
	if c.json {
		return nil
	}
	source, err := c.openLogs(rm, id)
	if err != nil {
		return err
	}
	// The spec-driven master's own log is not the user's output.
	showMaster := j.program != "" || j.spec.Master.Script != ""
	return out.print(ctx, source, logs.Options{
		Follow:  true,
		Files:   []string{stdoutFile, stderrFile},
		Select:  func(container logs.Container) bool { return showMaster || !container.Master },
		Waiting: waiting,
	})
}

// reportEnd prints how an application ended, and returns an error unless it succeeded.
func (c *cli) reportEnd(ctx context.Context, rm *rmclient.Client, app records.ApplicationReport, screen *console) error {
	screen.notef("%s", outcome(app))
	if err := c.print(app, func(io.Writer) {}); err != nil || succeeded(app) {
		return err
	}
	if app.State != records.ApplicationKilled && app.FinalStatus != records.Killed {
		if err := c.showFailedStderr(ctx, rm, app, screen); err != nil {
			screen.notef("warning: cannot show the failed container's stderr: %v", err)
		}
	}
	return errReported
}

var containerIDPattern = regexp.MustCompile(`container_(e\d+_)?\d+_\d+_\d+_\d+`)

// showFailedStderr prints the last lines of stderr from the container that an application's
// diagnostics name, or else from its failed master. The diagnostics do not quote stderr
// themselves, because anyone can read them.
func (c *cli) showFailedStderr(ctx context.Context, rm *rmclient.Client, app records.ApplicationReport, screen *console) error {
	failed, err := records.ParseContainerID(containerIDPattern.FindString(app.Diagnostics))
	if err != nil {
		if app.State != records.ApplicationFailed {
			return nil // The master ended the application for a reason that names no container.
		}
		attempts, err := rm.Attempts(ctx, app.ID)
		if err != nil || len(attempts) == 0 || attempts[len(attempts)-1].Master.ID.IsZero() {
			return err
		}
		failed = attempts[len(attempts)-1].Master.ID
	}
	source, err := c.openLogs(rm, app.ID)
	if err != nil {
		return err
	}
	end, err := source.Tail(ctx, failed, stderrFile, stderrLines)
	if text := strings.TrimRight(string(end), "\r\n"); text != "" {
		screen.notef("Last lines of stderr from %s:\n  %s", failed, strings.NewReplacer("\r\n", "\n  ", "\n", "\n  ").Replace(text))
	}
	return err
}
