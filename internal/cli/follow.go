package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/ending"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/plaintext"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// This file follows an application to its end, and reports that, for run and attach. Wait shares the report.

// stderrLines is how much of a failed container's stderr is shown.
const stderrLines = 10

type followFlags struct {
	timeout       time.Duration
	quiet, prefix bool
}

func (f *followFlags) register(c *cli, cmd *cobra.Command, timeoutUsage string) {
	timeoutFlag(cmd, &f.timeout, timeoutUsage)
	cmd.Flags().BoolVarP(&f.quiet, "quiet", "q", false, "show only output and failures")
	cmd.Flags().BoolVar(&f.prefix, "prefix", false, prefixUsage)
	cmd.Flags().BoolVar(&c.json, "json", false, "print the final report as JSON, in place of containers' output")
}

// surviveClosedPipes turns a closed pipe into an error. By default SIGPIPE ends the process, which
// could then neither end the application nor say that it goes on.
func surviveClosedPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// A follower shows one application's output and progress.
type follower struct {
	cli    *cli
	rm     *rmclient.Client
	id     records.ApplicationID
	flags  followFlags
	screen *console
	// showMaster is unset for a spec's master with no script, whose log is not the user's output.
	showMaster bool
	// forgotten, if set, stands in for the report of an application that the cluster no longer knows.
	forgotten *records.ApplicationReport

	// outputErr says why follow could not show all of the output.
	outputErr error
}

// follow returns the application's last report, once its output has been shown or ctx has ended. It
// calls unwritable if the output has nowhere to go.
func (f *follower) follow(ctx context.Context, unwritable func(error)) (app records.ApplicationReport, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	out := &logPrinter{cli: f.cli, screen: f.screen, prefix: f.flags.prefix, unwritable: func(err error) {
		unwritable(fmt.Errorf("its output could not be written (%w)", err))
	}}
	var ended atomic.Bool
	var output sync.WaitGroup
	defer output.Wait()
	output.Go(func() {
		f.outputErr = f.showOutput(ctx, out, func(wait logs.Wait) {
			if wait.For != logs.ResourceManager || ended.Load() { // Until the end, watch says so.
				out.noteWait(wait)
			}
		})
	})
	if f.forgotten != nil {
		app = *f.forgotten
	} else if app, err = f.cli.watch(ctx, f.rm, f.id, f.screen, f.flags.quiet); err != nil {
		stop()
	}
	ended.Store(true)
	return app, err
}

// showOutput shows containers' output until the application has ended.
func (f *follower) showOutput(ctx context.Context, out *logPrinter, waiting func(logs.Wait)) error {
	if f.cli.json {
		return nil
	}
	source := f.cli.openLogs(f.rm, f.id)
	return out.print(ctx, source, logs.Options{
		Follow:  true,
		Files:   []string{stdoutFile, stderrFile},
		Select:  func(container logs.Container) bool { return f.showMaster || !container.Master },
		Waiting: waiting,
	})
}

// conclude also fails for output that follow could not show.
func (f *follower) conclude(ctx context.Context, app records.ApplicationReport) error {
	err := f.cli.conclude(ctx, f.rm, app, f.screen, f.flags.quiet)
	switch {
	case err != nil || f.outputErr == nil:
		return err
	case errors.Is(f.outputErr, errMissing):
		return f.outputErr
	}
	return fmt.Errorf("%w: %w", errMissing, f.outputErr)
}

// conclude does all that follows an application's end, and returns an error unless it succeeded. It
// goes on after ctx has ended, since that may be why the application did.
func (c *cli) conclude(ctx context.Context, rm *rmclient.Client, app records.ApplicationReport, screen *console, quiet bool) error {
	fetchErr := c.fetchResults(ctx, rm, app, screen, quiet)
	ctx, cancel := withTimeout(context.WithoutCancel(ctx), optionalCallTimeout)
	defer cancel()
	if app.State != records.ApplicationFinished {
		staging.Discard(ctx, rm, app.ID)
	}
	if quiet && succeeded(app) && !c.json {
		return fetchErr
	}
	return cmp.Or(fetchErr, c.reportEnd(ctx, rm, app, screen))
}

// reportEnd prints how an application ended, and returns an error unless it succeeded.
func (c *cli) reportEnd(ctx context.Context, rm *rmclient.Client, app records.ApplicationReport, screen *console) error {
	screen.notef("%s", outcome(app))
	if err := c.print(ending.Explain(app), func(io.Writer) {}); err != nil || succeeded(app) {
		return err
	}
	if app.State != records.ApplicationKilled && app.FinalStatus != records.Killed {
		if err := c.showFailedStderr(ctx, rm, app, screen); err != nil {
			screen.notef("warning: cannot show the failed container's stderr: %v", err)
		}
	}
	return errReported
}

var containerIDPattern = lazyregexp.New(`container_(e\d+_)?\d+_\d+_\d+_\d+`)

// showFailedStderr prints the last lines of stderr from the container that an application's
// diagnostics name, or else from its failed master. The diagnostics do not quote stderr
// themselves, because anyone can read them.
func (c *cli) showFailedStderr(ctx context.Context, rm *rmclient.Client, app records.ApplicationReport, screen *console) error {
	failed, err := records.ParseContainerID(containerIDPattern().FindString(app.Diagnostics))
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
	end, err := c.openLogs(rm, app.ID).Tail(ctx, failed, stderrFile, stderrLines)
	if text := strings.TrimRight(plaintext.WithoutEscapes(string(end)), "\r\n"); text != "" {
		screen.notef("Last lines of stderr from %s:\n  %s", failed, strings.NewReplacer("\r\n", "\n  ", "\n", "\n  ").Replace(text))
	}
	return err
}
