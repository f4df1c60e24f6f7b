package am

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

const (
	// YARN cannot wake a master, and its resource manager is shared. So changes
	// wait up to pollGap for company, and polls slow from fastestPoll as the
	// quiet lasts: to slowestAwaitedPoll while something is awaited, else to
	// Options.Heartbeat.
	pollGap            = 10 * time.Millisecond
	fastestPoll        = 25 * time.Millisecond
	slowestAwaitedPoll = 250 * time.Millisecond
	quietPerPoll       = 8
	// A master with many containers always has news, and gains nothing by fetching
	// each item alone. So each one slows the fastest poll, as far as busiestPoll.
	pollPerContainer = 2 * time.Millisecond
	busiestPoll      = 100 * time.Millisecond

	// callTimeout ends a call that hangs, so that it can be tried again.
	callTimeout = time.Minute

	rackTimeout, rackLookUpGap, rackRetry = 10 * time.Second, time.Second, 30 * time.Second
)

// pulse is the state of the goroutines that talk to the resource manager.
type heartbeatLoop struct {
	// changed has a signal when there is something to send, or to fetch.
	changed chan struct{}
	// expecting has a signal when a node was asked for something that will cause news.
	expecting chan struct{}
	// beaten has a signal after each heartbeat.
	answered chan struct{}
	// stopping is closed to have the changes sent and the heartbeats end; over is closed when they have.
	stopping, stopped chan struct{}
	cancel            context.CancelFunc
	goroutines        sync.WaitGroup
	// nextRackLookUp belongs to the heartbeat's goroutine.
	nextRackLookUp time.Time
}

func signal(to chan struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

func (m *Master) startHeartbeats() {
	ctx, cancel := context.WithCancel(context.Background())
	loop := &m.loop
	loop.changed, loop.expecting, loop.answered = make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{}, 1)
	loop.stopping, loop.stopped, loop.cancel = make(chan struct{}), make(chan struct{}), cancel
	loop.goroutines.Go(func() {
		defer close(loop.stopped)
		if err := m.heartbeats(ctx); err != nil && ctx.Err() == nil {
			m.settleAll(err)
		}
		cancel()
	})
	if m.cluster.PushesNews {
		loop.goroutines.Go(func() { m.awaitNews(ctx) })
	}
}

// unlockAndSend ends a change to the ledger.
func (m *Master) unlockAndSend() {
	for _, entry := range m.ledger.unlisted {
		m.containerList.Add(entry) // Adding under the lock keeps the order, and does not wait for the disk.
	}
	m.ledger.unlisted = nil
	unsent := !m.ledger.unsent.empty()
	m.mu.Unlock()
	if unsent {
		signal(m.loop.changed)
	}
}

func (m *Master) expectNews() {
	if !m.cluster.PushesNews {
		signal(m.loop.expecting)
	}
}

func (m *Master) heartbeats(ctx context.Context) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	var lastSent time.Time
	lastActivity := time.Now()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-m.loop.stopping:
			return m.flush(ctx)
		case <-m.loop.expecting:
			lastActivity = time.Now()
			timer.Reset(time.Until(lastSent.Add(m.pause(0))))
			continue
		case <-m.loop.changed:
			lastActivity = time.Now()
			if !m.cluster.PushesNews && clock.Sleep(ctx, time.Until(lastSent.Add(pollGap))) != nil {
				return nil
			}
		case <-timer.C:
		}
		lastSent = time.Now()
		hadNews, err := m.sendHeartbeat(ctx)
		if err != nil {
			return err
		}
		if hadNews {
			lastActivity = time.Now()
		}
		signal(m.loop.answered)
		timer.Reset(m.pause(time.Since(lastActivity)))
	}
}

func (m *Master) pause(quiet time.Duration) time.Duration {
	longest := m.options.Heartbeat
	if m.cluster.PushesNews {
		return longest
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ledger.awaiting() {
		longest = min(longest, slowestAwaitedPoll)
	}
	busy := min(time.Duration(m.ledger.pending+len(m.ledger.held))*pollPerContainer, busiestPoll)
	return min(max(quiet/quietPerPoll, fastestPoll, busy), longest)
}

// flush sends the last changes, and those that their replies cause. It is
// bounded, because callbacks can keep making more.
func (m *Master) flush(ctx context.Context) error {
	m.mu.Lock()
	m.ledger.releaseStopping()
	m.mu.Unlock()
	for range 64 {
		m.mu.Lock()
		sent := m.ledger.unsent.empty()
		m.mu.Unlock()
		if sent {
			break
		}
		if _, err := m.sendHeartbeat(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (m *Master) sendHeartbeat(ctx context.Context) (hadNews bool, err error) {
	request := m.nextHeartbeat(ctx)
	var response records.AllocateResponse
	err = m.callWithRetries(ctx, func(ctx context.Context) (err error) {
		response, err = m.session.Allocate(ctx, request)
		return err
	})
	if errors.Is(err, records.ErrNotRegistered) {
		return true, m.resync(ctx)
	}
	// Tokens first: whoever receives a grant may launch at once.
	m.useTokens(response.NodeTokens)
	m.mu.Lock()
	defer m.unlockAndSend()
	switch {
	case errors.Is(err, records.ErrInvalidResource) && m.ledger.rejected(err):
		return true, nil
	case err != nil:
		return false, fmt.Errorf("heartbeat: %w", err)
	}
	if m.cluster.DelaysExits {
		for _, c := range m.ledger.runningBeside(response.Completed) {
			m.loop.goroutines.Go(func() { m.checkNeighbour(ctx, c) })
		}
	}
	if m.ledger.accepted(time.Now(), response); response.Shutdown {
		return false, ErrShutdown
	}
	return len(response.Granted)+len(response.Completed) > 0, nil
}

func (m *Master) nextHeartbeat(ctx context.Context) records.AllocateRequest {
	m.lookUpRacks(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	// This heartbeat answers every signal so far.
	select {
	case <-m.loop.changed:
	default:
	}
	return m.ledger.heartbeat()
}

// lookUpRacks makes one short try, and not often, since heartbeats wait for it.
// A request sent with the wrong rack meanwhile is corrected when one succeeds.
func (m *Master) lookUpRacks(ctx context.Context) {
	m.mu.Lock()
	due := m.ledger.needsRacks && !time.Now().Before(m.loop.nextRackLookUp)
	m.ledger.needsRacks = m.ledger.needsRacks && !due
	m.mu.Unlock()
	if !due {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, rackTimeout)
	defer cancel()
	nodes, err := m.session.Nodes(ctx)
	m.loop.nextRackLookUp = time.Now().Add(rackLookUpGap)
	if err != nil {
		m.loop.nextRackLookUp = time.Now().Add(rackRetry)
		m.log.Warn("cannot list nodes, so hosts are taken to be in "+records.DefaultRack, "error", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ledger.learnRacks(nodes)
	if err != nil && !errors.Is(err, records.ErrDenied) {
		m.ledger.needsRacks = true
	}
}

func (m *Master) resync(ctx context.Context) error {
	m.log.Info("the resource manager restarted; registering again")
	registration, err := m.register(ctx)
	if err != nil && !errors.Is(err, records.ErrAlreadyRegistered) {
		return fmt.Errorf("register again: %w", err)
	}
	m.mu.Lock()
	running := m.ledger.registered(time.Now(), registration)
	m.unlockAndSend()
	signal(m.loop.changed)
	if len(running) > 0 {
		m.loop.goroutines.Go(func() { m.checkSurvivors(ctx, running) })
	}
	return nil
}

// listen lets the embedded resource manager wake the master.
func (m *Master) awaitNews(ctx context.Context) {
	for {
		news, err := m.session.AwaitNews(ctx)
		if err == nil && !news {
			continue
		}
		select {
		case <-m.loop.answered:
		default:
		}
		if news {
			signal(m.loop.changed)
		}
		// Until a heartbeat has fetched the news, asking again would answer at once.
		select {
		case <-m.loop.answered:
		case <-ctx.Done():
			return
		}
	}
}

// persist repeats a call while its server is away, up to Options.GiveUpAfter.
func (m *Master) callWithRetries(ctx context.Context, call func(context.Context) error) error {
	began := time.Now()
	err := retry.Policy{
		First: 50 * time.Millisecond, Longest: 5 * time.Second,
		// The time counts from here, and not from the first failure, because one try can take a minute.
		While: func(err error) bool {
			return errors.Is(err, records.ErrUnavailable) && time.Since(began) < m.options.GiveUpAfter
		},
		Notify: func(err error) { m.log.Warn("no answer; trying again", "error", err) },
	}.Do(ctx, func() error {
		bounded, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		err := call(bounded)
		if err != nil && bounded.Err() != nil && ctx.Err() == nil {
			return fmt.Errorf("%w: no answer in %s", records.ErrUnavailable, callTimeout)
		}
		return err
	})
	if err != nil && ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		// Callers test for the context's error, which a cause of their own would hide.
		return fmt.Errorf("%w: %w", ctx.Err(), err)
	}
	return err
}
