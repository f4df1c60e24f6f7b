package am

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/logs/containerlist"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/nmclient"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// Options configure a Master. The zero value works.
type Options struct {
	// Callbacks are told of grants, exits and other events. Those that no request caused, such as
	// Adopted, can run even before Connect or Unmanaged has returned the Master.
	Callbacks Callbacks
	// Host, Port and TrackingURL appear in the application's report.
	Host        string
	Port        int
	TrackingURL string
	// Heartbeat is the longest pause between heartbeats. Zero means a second.
	// Changes are sent at once whatever it is.
	Heartbeat time.Duration
	// GiveUpAfter is how long the resource manager may stay unreachable before
	// the master fails. Zero means 15 minutes.
	GiveUpAfter time.Duration
	// NoStore is for a master that keeps a record of its own for the next attempt. Nothing is written
	// to the staging folder: the Store refuses writes, and adopted containers come with no tag or name.
	NoStore bool
	// SaveExits is for a master that writes such a record in the background. If it is set, it is called
	// after the Completed callbacks of each heartbeat, as one more callback, and should return once
	// those exits are in that record. Until then the master does not acknowledge them, so if it dies
	// the next attempt hears of them again. Meanwhile it gets no news and sends no change. An error
	// ends the master.
	SaveExits func(context.Context) error
	// Nodes tunes the queues of launches and stops.
	Nodes nmclient.Options
	// Logger left nil discards the log.
	Logger hclog.Logger
}

// Master is a registered application master. It is safe for concurrent use,
// and only the methods that take a context, and Close, ever block.
type Master struct {
	options Options
	hooks   hooks
	log     hclog.Logger
	cluster site.Capabilities
	session *rmclient.Session
	nodes   *nmclient.Client
	adopted []*Container
	// mayLackNodeTokens is set by rebuildRegistration, before any container exists.
	mayLackNodeTokens bool
	// containerList is nil, and discards its entries, if the master has no log folder.
	containerList *containerlist.Writer
	journal       *journalWriter
	store         *Store
	nodeFiles     *nodeFiles

	mu     sync.Mutex
	ledger *ledger

	loop          heartbeatLoop
	callbacks     *callbackQueue
	callbacksDone chan struct{}
	done          chan struct{}
	ending        ending
}

// hooks holds what differs between a master from Connect and one from Unmanaged.
type hooks struct {
	// unmanaged masters have no next attempt, so Close finishes the application.
	unmanaged bool
	// logFolder, if set, is where the container list is written.
	logFolder string
	// shipped, if set, lists what was staged for the application.
	shipped *staging.Manifest
	// folder is the staging folder of a managed master.
	folder *staging.Folder
	// life, if set, ends when a test crashes the master.
	life context.Context
	// credentials, if set, returns the token file for a launch that has none of its own.
	credentials func() []byte
	// succeeding, if set, runs before the resource manager is told of a success.
	succeeding func(context.Context)
	// finished runs once the resource manager has recorded the result.
	finished func(context.Context)
	// closed runs last, however the master ends. It does not run if start fails.
	closed func() error
}

// start registers the attempt and begins to heartbeat.
func start(ctx context.Context, rm *rmclient.Client, attempt records.AttemptID, token records.Token, options Options, hooks hooks) (*Master, error) {
	options.Heartbeat = cmp.Or(options.Heartbeat, time.Second)
	options.GiveUpAfter = cmp.Or(options.GiveUpAfter, 15*time.Minute)
	if options.Heartbeat < 0 {
		return nil, fmt.Errorf("%w: the heartbeat cannot be %s", records.ErrInvalid, options.Heartbeat)
	}
	files := &nodeFiles{rm: rm, app: attempt.Application, folder: hooks.folder}
	if options.Nodes.Stager == nil {
		options.Nodes.Stager = files
	}
	nodes := nmclient.New(rm, options.Nodes)
	queue := newCallbackQueue(options.Callbacks.Error, options.Logger)
	m := &Master{
		options: options, hooks: hooks, log: cmp.Or(options.Logger, hclog.NewNullLogger()),
		cluster: site.Config(rm.Options()).Capabilities(), session: rm.Session(attempt, token), nodes: nodes, nodeFiles: files,
		ledger: newLedger(attempt, options.Callbacks.queuedOn(queue)), callbacks: queue, callbacksDone: make(chan struct{}), done: make(chan struct{}),
	}
	m.ledger.owner, queue.life = m, cmp.Or(hooks.life, queue.life)
	m.ledger.records.kept = hooks.folder != nil && hooks.shipped.KeepContainers && !options.NoStore
	if !m.cluster.PushesNews {
		m.ledger.stream.least = grantsInStream
	}
	life := m.loop.prepare()
	if err := m.open(ctx, rm); err != nil {
		m.loop.cancel()
		m.closeJournal()
		return nil, errors.Join(err, nodes.Close(), m.session.Close(), m.containerList.Close())
	}
	m.startHeartbeats(life)
	m.resumeStops()
	if m.takesShutdown() {
		m.loop.goroutines.Go(func() { m.watchForShutdown(life) })
	}
	return m, nil
}

// openFiles returns the records that earlier attempts left of their containers.
func (m *Master) openFiles(ctx context.Context) ([]containerRecord, error) {
	saved, err := m.openJournal(ctx)
	if err != nil {
		return nil, err
	}
	if m.store, err = newStore(m.journal, saved); err != nil {
		return nil, err
	}
	// The list is created before the master registers, so that a running application always has
	// one.
	if m.hooks.logFolder != "" {
		if m.containerList, err = containerlist.Create(m.hooks.logFolder, m.log); err != nil {
			return nil, err
		}
	}
	if m.takesShutdown() {
		if err := m.hooks.folder.OfferShutdown(ctx); err != nil {
			return nil, err
		}
	}
	return savedRecords(saved)
}

func (m *Master) open(ctx context.Context, rm *rmclient.Client) error {
	saved, err := m.openFiles(ctx)
	if err != nil {
		return err
	}
	attempt := m.ledger.attempt
	nodes := m.listNodesMeanwhile(ctx)
	registration, err := m.register(ctx)
	listed := nodes()
	if errors.Is(err, records.ErrAlreadyRegistered) {
		registration, err = m.rebuildRegistration(ctx, rm)
	}
	if err != nil {
		return fmt.Errorf("register %s: %w", attempt, err)
	}
	m.ledger.learnScheduler(registration)
	m.ledger.inheritBlacklist(registration)
	m.ledger.learnNodes(listed)
	m.adopt(saved, registration.Previous)
	m.log.Debug("registered", "attempt", attempt, "maximum", registration.Maximum, "adopted", len(m.adopted))
	return nil
}

// listNodesMeanwhile starts to list the nodes, and returns a func that waits for the list. The
// registration's maximum leaves out the nodes that are away, and only the list has their sizes.
// The master can do without it, so a failure gives an empty one.
func (m *Master) listNodesMeanwhile(ctx context.Context) func() []records.Node {
	listed := make(chan []records.Node, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		nodes, err := m.session.Nodes(ctx)
		if err != nil {
			m.log.Debug("cannot list the nodes", "error", err)
		}
		listed <- nodes
	}()
	return func() []records.Node { return <-listed }
}

func (m *Master) register(ctx context.Context) (registration records.Registration, err error) {
	request := records.RegisterRequest{Host: m.options.Host, Port: m.options.Port, TrackingURL: m.options.TrackingURL}
	err = m.callWithRetries(ctx, func(ctx context.Context) (err error) {
		registration, err = m.session.Register(ctx, request)
		return err
	})
	m.useTokens(registration.NodeTokens)
	return registration, err
}

func (m *Master) useTokens(tokens []records.NodeToken) {
	for _, token := range tokens {
		m.nodes.SetToken(token)
	}
}

// Attempt names this run of the master, and its application.
func (m *Master) Attempt() records.AttemptID { return m.ledger.attempt }

// Adopted lists, oldest first, the containers that earlier attempts left, each with its Tag and Name.
// They are all those whose Completed callback had not returned, so some may have ended: their Exit
// settles, and the callback runs, as for any other. One that was never Launched has ended already.
// A stop or a release that was under way goes on.
//
// With Options.NoStore it lists only those that the resource manager knew to be running.
func (m *Master) Adopted() []*Container { return slices.Clone(m.adopted) }

// Container finds a container that the master holds. One that has ended is not found.
func (m *Master) Container(id records.ContainerID) (*Container, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c, held := m.ledger.held[id]
	return c, held
}

// Maximum is the largest container that the cluster grants, or would once its absent nodes were back.
func (m *Master) Maximum() records.Resource {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ledger.maximum
}

// Nodes asks the resource manager for its nodes, in every state.
func (m *Master) Nodes(ctx context.Context) ([]records.Node, error) { return m.session.Nodes(ctx) }

// DefaultLabel asks for the node label that the application's queue gives to requests with none. It
// is usually empty. See records.Node.Admits.
func (m *Master) DefaultLabel(ctx context.Context) (string, error) {
	return m.session.DefaultLabel(ctx)
}

// SucceededAnyway reports whether an earlier attempt's container, which the cluster says was aborted,
// had succeeded before its node stopped it. It waits for the container's end, and needs its ID and
// NodeAddress. Only a master with Options.NoStore needs it, since any other does this by itself.
//
// When a master dies, YARN aborts each container that its node had not yet reported running. The
// node hears of this up to a second later, by when a short command may have finished.
func (m *Master) SucceededAnyway(ctx context.Context, container records.Container) (bool, error) {
	if !m.cluster.AbortsUnreportedContainers {
		return false, nil
	}
	return m.nodes.Succeeded(ctx, container)
}

// SetProgress sets the fraction done, from 0 to 1, for the next heartbeat.
func (m *Master) SetProgress(fraction float64) {
	if math.IsNaN(fraction) {
		fraction = 0
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ledger.progress = min(max(fraction, 0), 1)
}

// Done is closed when the master has ended, for any reason, and every future has settled.
func (m *Master) Done() <-chan struct{} { return m.done }

// CallbacksDone is closed when the master has ended and its last callback has returned. Close and
// Finish stop waiting for a callback after a second, so wait for this channel if callbacks can be
// slower than that. A callback must not wait for it.
func (m *Master) CallbacksDone() <-chan struct{} { return m.callbacksDone }

// Err is nil until Done, and then ErrClosed, ErrShutdown or what went wrong.
func (m *Master) Err() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ledger.closed
}
