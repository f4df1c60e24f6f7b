package cli

import (
	"context"
	"errors"
	"os/signal"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// This file ends the application of a run that was cut short: by Ctrl-C, a timeout or a closed pipe.

// killTimeout bounds the kill.
const killTimeout = 30 * time.Second

// stopsGracefully reports whether a kill would deny some service the stop that its spec asks for.
func (j *job) stopsGracefully() bool {
	for _, service := range j.spec.Services {
		if service.Stop != nil {
			return true
		}
	}
	return false
}

// shutDownCancelled has the master end an application, and returns true once following has ended. It
// returns false as soon as the application should be killed instead: at another signal, or if the
// master does not answer.
func (c *cli) shutDownCancelled(following context.Context, rm *rmclient.Client, id records.ApplicationID, reason error, screen *console) bool {
	ctx, stop := signal.NotifyContext(following, endingSignals()...)
	defer stop()
	// Printing can block, for example behind a pager, and that must not delay the end.
	if errors.Is(reason, errInterrupted) {
		go screen.notef("Stopping %s. Ctrl-C again kills it.", id)
	} else {
		go screen.notef("Stopping %s: %v.", id, reason)
	}
	master, err := c.requestShutdown(ctx, rm, id, api.Outcome{Status: api.Killed, Diagnostics: "bobbin run: " + reason.Error()})
	for (err == nil || errors.Is(err, records.ErrEnding)) && clock.Sleep(ctx, time.Second) == nil {
		call, cancel := withTimeout(ctx, optionalCallTimeout)
		_, err = master.Status(call)
		cancel()
	}
	if errors.Is(err, client.ErrEnded) {
		<-ctx.Done() // The last output is still to come.
	}
	return following.Err() != nil
}

// requestShutdown returns a client of the master that it has asked to end the application.
func (c *cli) requestShutdown(ctx context.Context, rm *rmclient.Client, id records.ApplicationID, outcome api.Outcome) (*client.Client, error) {
	ctx, cancel := withTimeout(ctx, optionalCallTimeout)
	defer cancel()
	app, err := rm.Application(ctx, id)
	if err != nil {
		return nil, err
	}
	// Before its first master has started, an application has nothing to stop.
	if app.State != records.ApplicationRunning && !app.State.Ended() && app.Attempt.Number <= 1 {
		return nil, client.ErrNoMaster
	}
	master, err := c.masterOf(ctx, rm, app)
	if err != nil {
		return nil, err
	}
	return master, master.Shutdown(ctx, outcome)
}

// killCancelled kills an application because ctx has ended.
func killCancelled(ctx context.Context, rm *rmclient.Client, id records.ApplicationID, screen *console) error {
	reason := context.Cause(ctx)
	if errors.Is(reason, errInterrupted) {
		// Printing can block, for example behind a pager, and that must not delay the kill.
		go screen.notef("Killing %s. Ctrl-C again exits at once.", id)
	}
	ctx, cancel := withTimeout(context.WithoutCancel(ctx), killTimeout)
	defer cancel()
	return retry.Policy{First: time.Second, Longest: time.Second, While: retry.Is(records.ErrUnavailable)}.Do(ctx, func() error {
		return rm.Kill(ctx, id, "bobbin run: "+reason.Error())
	})
}
