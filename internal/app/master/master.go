// Package master is the application master that runs a spec. Submit starts one from a client, and
// Main is its life in the container that the cluster gives it.
//
// The decisions are made in package reconcile, and the routes are in package server. This package
// holds the loop that joins them to the journal and to the cluster, which it reaches through package am.
package master

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/ending"
	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/app/server"
	"github.com/bobbin/bobbin/internal/app/skein"
	"github.com/bobbin/bobbin/internal/app/skein/rpc"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/internal/app/tasks/enqueued"
	"github.com/bobbin/bobbin/internal/app/tasks/inputs"
	"github.com/bobbin/bobbin/internal/footprint"
	"github.com/bobbin/bobbin/internal/journal/journalfile"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

// Config is what one attempt runs with.
type Config struct {
	Spec     *spec.Spec
	Manifest *staging.Manifest
	// Folder is the application's staging folder. JournalFolder is the same one, except in tests.
	Folder        *staging.Folder
	JournalFolder journalfile.Folder
	// Container is the master's own. Its id holds the attempt's number.
	Container records.ContainerID
	// Host is the name by which others reach the two listeners, which Run closes.
	Host              string
	Control, Tracking net.Listener
	// TrackingTLS is set if the cluster's web proxy calls the tracking page over TLS.
	TrackingTLS *tls.Config
	// These two are used if the spec has Skein's protocol. The listener is to have the wanted port if that
	// is free and not 0.
	SkeinIdentity  rpc.Identity
	ListenForSkein func(wantedPort int) (net.Listener, error)
	// Logs reads containers' logs for callers of the control API.
	Logs *logs.NodeReader
	// Connect registers the attempt with the resource manager.
	Connect func(context.Context, am.Options) (Cluster, error)
	Logger  hclog.Logger
	// MaxJournalledBatches is set only by tests. It has enqueued inputs move from the journal to a file sooner.
	MaxJournalledBatches int

	// results is read by Run.
	results shippedResults
}

func (c Config) trackingURL() string {
	if c.TrackingTLS != nil {
		return "https://" + addressOf(c.Host, c.Tracking) + "/"
	}
	return "http://" + addressOf(c.Host, c.Tracking) + "/"
}

// attempt is one run of the master.
type attempt struct {
	Config
	journal  *journalfile.Journal
	enqueued *enqueued.Store
	state    *state.State
	cluster  *clusterDriver
	// skein is nil unless the spec has Skein's protocol.
	skein *skeinPort
	// services is what the attempt leaves among its logs for later commands.
	services *serviceLog
	// neededFiles takes the latest list of them from the loop to removeFiles.
	neededFiles chan *reconcile.NeededFiles

	// ctx ends with the attempt, and abort ends it early.
	ctx        context.Context
	abort      context.CancelCauseFunc
	background sync.WaitGroup
}

// Run is one attempt of the master. It returns nil once the application has a
// result, good or bad. After an error the containers stay, for the next attempt.
func Run(ctx context.Context, config Config) (err error) {
	defer config.Control.Close()
	defer config.Tracking.Close()
	if config.results, err = readShippedResults(config.Spec); err != nil {
		return err
	}
	a := &attempt{Config: config, neededFiles: make(chan *reconcile.NeededFiles, 1)}
	a.ctx, a.abort = context.WithCancelCause(ctx)
	defer a.abort(nil)
	shipped, err := a.openShipped()
	if err != nil {
		return err
	}
	journal, saved, err := journalfile.Open(ctx, a.JournalFolder, int(a.Container.Attempt.Number), a.Logger)
	if err != nil {
		return err
	}
	a.journal = journal
	defer journal.Close()
	if a.Spec.Skein {
		if err = a.openSkeinPort(saved); a.skein != nil {
			defer a.skein.listener.Close()
		}
		if err != nil {
			return err
		}
	}
	var resolved *spec.Spec // Any revision will do for the service log, since no update changes the tasks.
	resolve := func(written *spec.Spec) *spec.Spec {
		config.Spec = written
		resolved = resolveSpec(config, shipped)
		return resolved
	}
	if a.state, err = state.New(a.ctx, a.Container.Attempt, withStagedFiles(a.Spec, a.Manifest), resolve, saved); err != nil {
		return err
	}
	if a.enqueued, err = a.openEnqueued(shipped, saved); err != nil {
		return err
	}
	defer a.enqueued.Close()
	taskInputs := maps.Clone(shipped)
	maps.Copy(taskInputs, a.enqueued.Inputs())
	if a.services, err = a.openServiceLog(resolved, taskInputs, saved); err != nil {
		return err
	}
	if a.cluster, err = register(a); err != nil {
		return err
	}
	defer a.cluster.Close()

	a.startBackground(taskInputs)
	outcome, err := a.loop()
	a.abort(errors.New("this attempt is over"))
	a.services.close(a.state)
	a.background.Wait()
	if err != nil {
		return err
	}
	if skein.InheritanceOf(a.Spec, int(a.Container.Attempt.Number)+1, outcome, false) == skein.Nothing {
		return fmt.Errorf("leaving the application to the next attempt, since this one has failed: %s", outcome.Diagnostics)
	}
	a.Logger.Info("finishing", "status", outcome.Status, "diagnostics", outcome.Diagnostics)
	journal.Close() // Finish removes the folder.
	return a.cluster.Finish(ctx, records.FinalStatus(strings.ToUpper(string(outcome.Status))), ending.Diagnostics(*outcome))
}

// loop takes steps until the application has finished. It alone writes the journal, and the order
// of its actions is what makes every change durable before it is visible.
func (a *attempt) loop() (*api.Outcome, error) {
	for {
		step := a.state.BeginStep()
		a.cluster.sendOperations(step.Operations)
		if err := a.save(step); err != nil {
			return a.outcomeDespite(err)
		}
		a.services.noteStep(step)
		a.cluster.perform(step)
		a.state.Commit(step)
		if step.Finished {
			return step.Status.Outcome, nil
		}
		if step.NeededFiles != nil {
			select {
			case <-a.neededFiles: // The newer list takes the place of one that is still waiting.
			default:
			}
			a.neededFiles <- step.NeededFiles
		}

		var timer <-chan time.Time
		if !step.NextTimer.IsZero() {
			timer = time.After(time.Until(step.NextTimer))
		}
		select {
		case <-a.state.Due():
		case <-timer:
		case <-a.ctx.Done():
			return nil, context.Cause(a.ctx)
		case <-a.cluster.Done():
			return nil, a.cluster.Err()
		}
	}
}

// outcomeDespite handles a journal that cannot be written. If the application has an outcome by now,
// the resource manager can record it instead, and there is no reason to run again.
func (a *attempt) outcomeDespite(failure error) (*api.Outcome, error) {
	outcome := a.state.BeginStep().Status.Outcome
	if outcome == nil || errors.Is(failure, journalfile.ErrFenced) || a.ctx.Err() != nil {
		return nil, failure
	}
	return outcome, nil
}

// startBackground starts all that runs beside the loop until the attempt ends.
func (a *attempt) startBackground(taskInputs map[string]*inputs.File) {
	routes := &server.Server{
		State: a.state, Spec: a.Spec, Inputs: taskInputs, Cluster: a.cluster, Logs: a.Logs, ServiceLog: a.services.path(),
		Manifest: a.Manifest, TrackingTLS: a.TrackingTLS, Container: a.Container, Logger: a.Logger,
	}
	a.background.Go(func() { a.abort(routes.Serve(a.ctx, a.Control, a.Tracking)) })
	if a.skein != nil {
		a.serveSkein()
	}
	a.background.Go(func() {
		a.publishAddress()
		footprint.UnmapProgram() // The code that reads the settings, registers and sets up the routes has run.
	})
	a.background.Go(a.removeFiles)
	a.background.Go(a.cluster.watchNodes)
	if a.Spec.Master.Script != "" {
		a.background.Go(a.endWithScript)
	}
}

func (a *attempt) endWithScript() {
	begin, err := state.Change(a.ctx, a.state, func(parts state.Parts) (bool, error) { return parts.Reconciler.BeginScript(), nil })
	if err != nil || !begin {
		return // Either way the attempt is ending.
	}
	outcome, err := runScript(a.ctx, a.cluster.launcher)
	if err != nil {
		a.abort(err)
		return
	}
	a.state.Update(func(r *reconcile.Reconciler, _ time.Time) { r.End(outcome) })
}

// removeFiles removes the staged files that no revision needs. What it cannot remove goes with the next
// rollout, or with the folder.
func (a *attempt) removeFiles() {
	for {
		select {
		case <-a.ctx.Done():
			return
		case needed := <-a.neededFiles:
			if err := a.Folder.RemoveUnneeded(a.ctx, a.Manifest, needed.URLs, needed.LatestRollout); err != nil && a.ctx.Err() == nil {
				a.Logger.Warn("cannot remove the files of earlier revisions", "error", err)
			}
			if err := a.Folder.RemoveRequestUploads(a.ctx, needed.Uploads, time.Now()); err != nil && a.ctx.Err() == nil {
				a.Logger.Warn("cannot remove the files of finished requests", "error", err)
			}
		}
	}
}

// publishAddress leaves this attempt's address in the staging folder. Containers that an earlier
// attempt launched have no other way to find it. Nor has anyone, if the resource manager was given the port
// for Skein's protocol. Otherwise the first attempt can do without.
func (a *attempt) publishAddress() {
	number := int(a.Container.Attempt.Number)
	err := client.Publish(a.ctx, a.Folder, number, addressOf(a.Host, a.Control))
	if err != nil && (number > 1 || a.skein != nil) {
		a.abort(fmt.Errorf("publishing the master's address: %w", err))
	} else if err != nil && a.ctx.Err() == nil {
		a.Logger.Warn("cannot publish the master's address", "error", err)
	}
}
