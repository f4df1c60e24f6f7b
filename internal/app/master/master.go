// Package master is the spec-driven application master. It joins the
// reconciler, which decides, to the cluster, the journal and the control API.
// It reaches the cluster only through the public library.
package master

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/journal"
	"github.com/bobbin/bobbin/internal/app/journal/journalfile"
	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

// Config is what one attempt runs with.
type Config struct {
	Spec     *spec.Spec
	Manifest *staging.Manifest
	Attempt  int
	// Container is the master's own, if it runs in one.
	Container records.ContainerID
	// Host is the name by which others reach the two listeners, which Run closes.
	Host              string
	Control, Tracking net.Listener
	// Connect registers the attempt with the resource manager.
	Connect func(context.Context, am.Options) (*am.Master, error)
	Logger  hclog.Logger
}

// master is one attempt. Events from any goroutine change the reconciler under
// mu and wake the loop, so a burst of them costs one review and one journal batch.
type master struct {
	Config
	folder  *staging.Folder
	journal *journalfile.Journal
	cluster *am.Master
	// kit is the files that give each container the bobbin program and the secret.
	kit []records.File

	// ctx ends with the attempt; background holds the goroutines that watch it.
	ctx        context.Context
	abort      context.CancelCauseFunc
	background sync.WaitGroup
	wakeUp     chan struct{}

	mu       sync.Mutex
	core     *reconcile.Reconciler
	store    *store
	replies  *replies
	books    map[string]taskBook // by service
	revision int64
	// changed is closed at the next revision.
	changed chan struct{}
}

// Run is one attempt of the master. It returns nil once the application has a
// result, good or bad. After an error the containers stay, for the next attempt.
func Run(ctx context.Context, config Config) error {
	defer config.Control.Close()
	defer config.Tracking.Close()
	m := &master{
		Config: config, wakeUp: make(chan struct{}, 1), changed: make(chan struct{}),
		revision: int64(config.Attempt) << 32, // so that none repeats in a later attempt
	}
	m.ctx, m.abort = context.WithCancelCause(ctx)
	defer m.abort(nil)
	var err error
	if m.folder, err = m.Manifest.OpenFolder(); err != nil {
		return err
	}
	defer m.folder.Close()
	var saved journal.Entries
	if m.journal, saved, err = journalfile.Open(ctx, m.folder, m.Attempt, m.Logger); err != nil {
		return err
	}
	defer m.journal.Close()
	if err := m.restore(saved); err != nil {
		return err
	}
	if err := m.register(); err != nil {
		return err
	}
	defer m.cluster.Close()

	outcome, err := m.serve()
	if err != nil {
		return err
	}
	m.Logger.Info("finishing", "status", outcome.Status, "diagnostics", outcome.Diagnostics)
	m.journal.Close() // Finish removes the folder.
	return m.cluster.Finish(ctx, records.FinalStatus(strings.ToUpper(string(outcome.Status))), outcome.Diagnostics)
}

func (m *master) restore(saved journal.Entries) (err error) {
	if m.kit, err = m.folder.ProgramFiles(m.ctx, m.Manifest, programNames...); err != nil {
		return err
	}
	if m.core, err = reconcile.New(m.sizedSpec(), saved, rand.Uint64(), time.Now()); err != nil {
		return err
	}
	if m.store, err = restoreStore(saved); err != nil {
		return err
	}
	if m.replies, err = restoreReplies(saved); err != nil {
		return err
	}
	return m.openTasks(saved)
}

func (m *master) register() (err error) {
	m.cluster, err = m.Connect(m.ctx, am.Options{
		Callbacks: m.callbacks(), Logger: m.Logger,
		Host: m.Host, Port: portOf(m.Control), TrackingURL: "http://" + m.address(m.Tracking) + "/",
	})
	if err != nil {
		return err
	}
	var survivors []records.Container
	for _, adopted := range m.cluster.Adopted() {
		survivors = append(survivors, adopted.Container)
	}
	m.Logger.Info("registered", "attempt", m.Attempt, "address", m.address(m.Control), "adopted", len(survivors))
	m.update(func(now time.Time) { m.core.Registered(survivors, now) })
	return nil
}

// serve runs the application until its outcome is durable.
func (m *master) serve() (api.Outcome, error) {
	stopServers, err := m.startServers()
	if err != nil {
		return api.Outcome{}, err
	}
	defer func() {
		m.mu.Lock() // so that no command is halfway to starting more background work
		m.abort(errors.New("this attempt is over"))
		m.mu.Unlock()
		stopServers()
		m.background.Wait()
	}()
	m.background.Go(m.publishAddress)
	m.background.Go(m.watchNodes)
	m.mu.Lock()
	if m.Spec.Master.Script != "" && m.core.Outcome() == nil {
		m.background.Go(m.runScript)
	}
	m.mu.Unlock()
	return m.loop()
}

func (m *master) loop() (api.Outcome, error) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		m.mu.Lock()
		batch := m.step()
		outcome := m.core.Outcome()
		if next, set := m.core.NextTimer(); set {
			timer.Reset(time.Until(next))
		} else {
			timer.Stop()
		}
		m.mu.Unlock()
		if outcome != nil {
			// The result is known, so a journal that cannot keep it is no reason to run again.
			if err := batch.Wait(m.ctx); errors.Is(err, journalfile.ErrFenced) || m.ctx.Err() != nil {
				return *outcome, err
			}
			return *outcome, nil
		}
		select {
		case <-m.wakeUp:
		case <-timer.C:
		case <-m.ctx.Done():
			return api.Outcome{}, context.Cause(m.ctx)
		case <-m.cluster.Done():
			return api.Outcome{}, m.cluster.Err()
		case <-m.journal.Stopped():
			return api.Outcome{}, m.journal.Err()
		}
	}
}

// update applies an event, and has the loop act on it.
func (m *master) update(apply func(now time.Time)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	apply(time.Now())
	m.wake()
}

// wake has the loop take a step. It never blocks, and needs no lock.
func (m *master) wake() {
	select {
	case m.wakeUp <- struct{}{}:
	default:
	}
}

// step reconciles and performs the effects, journalling also along with them.
// It returns the batch that makes the present state durable. The caller holds mu.
func (m *master) step(also ...journal.Change) *journalfile.Batch {
	for service, book := range m.books {
		m.core.UpdateTasks(service, book.Progress(), book.Failure)
	}
	effects := m.core.Reconcile(time.Now())
	batch := m.journal.Write(append(effects.Changes, also...)...)
	m.perform(effects, batch)
	m.cluster.SetProgress(m.core.Progress())
	m.revision++
	close(m.changed)
	m.changed = make(chan struct{})
	return batch
}

func (m *master) publishAddress() {
	// Containers of earlier attempts know no other way here.
	err := client.Publish(m.ctx, m.folder, m.Attempt, m.address(m.Control))
	if err != nil && m.Attempt > 1 {
		m.abort(fmt.Errorf("publishing the master's address: %w", err))
	} else if err != nil && m.ctx.Err() == nil {
		m.Logger.Warn("cannot publish the master's address", "error", err)
	}
}
