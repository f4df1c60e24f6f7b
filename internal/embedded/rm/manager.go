package rm

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/embedded/nm"
	"github.com/bobbin/bobbin/internal/embedded/rm/store"
	"github.com/bobbin/bobbin/records"
)

// Host holds what a Manager uses outside itself. Every field is optional, and the caller
// remains responsible for closing each.
type Host struct {
	// Machine runs containers. Without one, nodes start no process.
	Machine *nm.Machine
	// Store keeps applications and changes to nodes across restarts.
	Store  Store
	Logger hclog.Logger
}

// Manager is a running resource manager with its node managers. It is safe for
// concurrent use. Methods that only call Core are documented there.
type Manager struct {
	host Host
	// busy counts calls that are carrying out effects, for Close to wait on.
	busy sync.WaitGroup

	mu      sync.Mutex
	core    *Core
	nodes   map[records.NodeID]*nm.Node
	timer   *time.Timer
	timerAt time.Time // when the timer fires, or zero
	changed signals
	news    signals
	closed  bool
	backlog backlog
}

// New starts a resource manager with the given nodes, and with what host.Store holds.
func New(config Config, host Host, nodes ...NodeSpec) (*Manager, error) {
	if host.Logger == nil {
		host.Logger = hclog.NewNullLogger()
	}
	var stored store.Contents
	if host.Store != nil {
		var err error
		if stored, err = host.Store.Load(); err != nil {
			return nil, err
		}
	}
	config.Key, config.Recovered, config.AwaitStore = []byte(rand.Text()), stored.Applications, host.Store != nil
	m := &Manager{
		host: host, core: NewCore(config, time.Now()),
		nodes: map[records.NodeID]*nm.Node{}, changed: signals{}, news: signals{},
	}
	// Recovery gives a result to the applications that were running, and that must be stored too.
	if err := m.durably(func(c *Core) error { return m.startNodes(c, nodes, stored.Nodes) }); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Do runs f with sole use of the core, and then carries out the effects. f must not call the
// Manager.
func (m *Manager) Do(f func(*Core)) {
	if rest := m.step(f); rest != nil {
		defer m.busy.Done()
		rest()
	}
}

// step runs f under the lock. It also stores results and launches masters before it unlocks, so
// that writes keep their order, and nobody can stop a master that is not yet on its
// node. The other effects may call back into the Manager, so it returns them as a function to
// run without the lock, or nil if there are none.
func (m *Manager) step(f func(*Core)) (rest func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.core.Advance(time.Now())
	f(m.core)
	effects := m.persist(m.core.Flush())
	failed := m.launchMasters(effects.Launch)
	m.resizeOnNodes(effects.Resize)
	m.changed.send(effects.Changed)
	m.changed.send(effects.Forget)
	m.news.send(effects.News)
	m.setTimer()
	if m.closed || len(failed)+len(effects.Stop)+len(effects.CleanUp)+len(effects.Forget) == 0 {
		return nil
	}
	nodes := make([]*nm.Node, len(effects.Stop))
	for i, stop := range effects.Stop {
		nodes[i] = m.nodeManager(stop.Node)
	}
	m.busy.Add(1)
	return func() {
		for i, stop := range effects.Stop {
			nodes[i].Stop(stop.Status.ID, stop.Status.ExitStatus, stop.Status.Diagnostics)
		}
		for _, status := range failed {
			m.exited(status)
		}
		m.removeFiles(effects)
	}
}

func (m *Manager) removeFiles(effects Effects) {
	if m.host.Machine == nil {
		return
	}
	for _, id := range effects.CleanUp {
		m.host.Machine.FinishApplication(id)
	}
	for _, id := range effects.Forget {
		if err := m.host.Machine.RemoveLogs(id); err != nil {
			m.host.Logger.Warn("cannot remove old logs", "id", id, "error", err)
		}
	}
}

// setTimer makes sure that the timer fires by the core's next deadline. It never moves the
// timer later: every heartbeat postpones a deadline, and waking early once costs less than
// resetting the timer each time.
func (m *Manager) setTimer() {
	next := m.core.NextWake()
	if retry := m.backlog.retryAt; !retry.IsZero() && (next.IsZero() || retry.Before(next)) {
		next = retry
	}
	if m.closed || next.IsZero() || !m.timerAt.IsZero() && !next.Before(m.timerAt) {
		return
	}
	m.timerAt = next
	if m.timer == nil {
		m.timer = time.AfterFunc(time.Until(next), func() { m.Do(func(*Core) { m.timerAt = time.Time{} }) })
	} else {
		m.timer.Reset(time.Until(next))
	}
}

// Close ends every application, and waits until their processes have gone.
// Reports can still be read afterwards.
func (m *Manager) Close() {
	var nodes []*nm.Node
	m.Do(func(c *Core) {
		m.closed = true
		if m.timer != nil {
			m.timer.Stop()
		}
		c.Shutdown()
		m.backlog.retryAt = time.Time{} // This is the last chance to store what waits.
		for _, n := range m.nodes {
			nodes = append(nodes, n)
		}
	})
	var closing sync.WaitGroup
	for _, n := range nodes {
		closing.Go(n.Close)
	}
	closing.Wait()
	m.busy.Wait()
}

// Health fails once the cluster is shutting down, and while it cannot write its store. Anyone may
// ask, so it leaves out the details.
func (m *Manager) Health(context.Context) error {
	return get(m, func(*Core) error {
		if m.backlog.fault != nil {
			return fmt.Errorf("%w: the cluster cannot write its store; its log says why", records.ErrUnavailable)
		}
		return m.checkOpen()
	})
}

func (m *Manager) checkOpen() error {
	if m.closed {
		return fmt.Errorf("%w: the cluster is shutting down", records.ErrUnavailable)
	}
	return nil
}

// signals wakes the calls that are waiting for something to happen to an application.
type signals map[records.ApplicationID]chan struct{}

func (s signals) next(id records.ApplicationID) <-chan struct{} {
	if s[id] == nil {
		s[id] = make(chan struct{})
	}
	return s[id]
}

func (s signals) send(ids []records.ApplicationID) {
	for _, id := range ids {
		if waiting := s[id]; waiting != nil {
			close(waiting)
			delete(s, id)
		}
	}
}

// await blocks until ready holds, and reports false if ctx ends first.
func (m *Manager) await(ctx context.Context, on signals, id records.ApplicationID, ready func(*Core) bool) bool {
	for {
		wake := get(m, func(c *Core) <-chan struct{} {
			if ready(c) {
				return nil
			}
			return on.next(id)
		})
		if wake == nil {
			return true
		}
		select {
		case <-wake:
		case <-ctx.Done():
			return false
		}
	}
}

// AwaitNews blocks until an Allocate would bring something, or fail. It reports false if ctx ends first.
func (m *Manager) AwaitNews(ctx context.Context, id records.AttemptID) bool {
	return m.await(ctx, m.news, id.Application, func(c *Core) bool { return c.HasNews(id) })
}

// AwaitFinishedMasters blocks until the masters that have unregistered have exited, or ctx ends.
func (m *Manager) AwaitFinishedMasters(ctx context.Context) {
	for _, id := range get(m, (*Core).finishedMasters) {
		m.await(ctx, m.news, id, func(c *Core) bool { return !c.apps[id].isFinishing() })
	}
}

// AwaitChange returns an application's report once changed accepts it, or once
// ctx ends. changed runs under the lock.
func (m *Manager) AwaitChange(ctx context.Context, id records.ApplicationID, changed func(records.ApplicationReport) bool) (records.ApplicationReport, error) {
	m.await(ctx, m.changed, id, func(c *Core) bool {
		report, err := c.Application(id)
		return err != nil || changed(report)
	})
	return m.Application(id)
}
