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
	// These pace the heartbeats when the cluster cannot push news, so that the master has to poll a
	// resource manager that it shares with others. Changes made within pollGap of the last
	// heartbeat wait, and go out together. The pause between polls is the time since anything last
	// happened, divided by quietPerPoll. It is at least fastestPoll, and at most slowestAwaitedPoll
	// while the master waits for a grant or for a container to stop. Otherwise it grows to
	// Options.Heartbeat.
	pollGap            = 10 * time.Millisecond
	fastestPoll        = 25 * time.Millisecond
	slowestAwaitedPoll = 250 * time.Millisecond
	quietPerPoll       = 8
	// A master with many containers gets news from every poll, and gains nothing by fetching each
	// item alone. So its pause is at least pollPerContainer for each, up to busiestPoll.
	pollPerContainer = 2 * time.Millisecond
	busiestPoll      = 100 * time.Millisecond

	// callTimeout ends a call that hangs, so that it can be tried again.
	callTimeout = time.Minute

	// Listing the nodes to learn their racks and sizes may take listTimeout. The next listing waits for
	// listGap, or for listRetry after a failure.
	listTimeout, listGap, listRetry = 10 * time.Second, time.Second, 30 * time.Second
)

// heartbeatLoop is the state of the goroutines that talk to the resource manager.
type heartbeatLoop struct {
	// changed is signalled when there is something to send, or news to fetch.
	changed chan struct{}
	// expecting is signalled when a node has answered a launch or a stop, since an exit may soon
	// follow.
	expecting chan struct{}
	// answered is signalled after each heartbeat's reply.
	answered chan struct{}
	// Closing stopping makes the loop send its last changes and end. The loop then closes stopped.
	stopping, stopped chan struct{}
	cancel            context.CancelFunc
	goroutines        sync.WaitGroup
	// nextNodeLookUp is used only by the goroutine that sends heartbeats, so it needs no lock.
	nextNodeLookUp time.Time
	// exitsSaved belongs to that goroutine too. It is nil unless the last reply brought exits that
	// Options.SaveExits has yet to save, and then gets that call's result.
	exitsSaved chan error
	// exitsRecorded is the like for the master's own records, and is closed once they are durable.
	exitsRecorded chan struct{}
}

// signal wakes a channel's reader without blocking. Signals that have not been read yet merge into
// one.
func signal(to chan struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// prepare returns a context that ends with the heartbeats.
func (loop *heartbeatLoop) prepare() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	loop.changed, loop.expecting, loop.answered = make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{}, 1)
	loop.stopping, loop.stopped, loop.cancel = make(chan struct{}), make(chan struct{}), cancel
	return ctx
}

func (m *Master) startHeartbeats(ctx context.Context) {
	loop := &m.loop
	loop.goroutines.Go(func() {
		defer close(loop.stopped)
		if err := m.heartbeats(ctx); err != nil && ctx.Err() == nil {
			m.settleAll(err)
		}
		loop.cancel()
	})
	if m.cluster.PushesNews {
		loop.goroutines.Go(func() { m.awaitNews(ctx) })
	}
}

// unlockAndSend releases the lock after a change to the ledger, and starts the I/O that the change
// calls for: records, entries for the container list, new tokens for nodes, and a heartbeat if the
// resource manager must be told.
func (m *Master) unlockAndSend() {
	m.saveRecords()
	for _, entry := range m.ledger.unlisted {
		m.containerList.Add(entry, nil) // Adding under the lock keeps the order, and does not wait for the disk.
	}
	m.ledger.unlisted = nil
	unsent := !m.ledger.unsent.empty()
	forNodes := m.ledger.updates.forNodes
	m.ledger.updates.forNodes = nil
	m.mu.Unlock()
	if unsent {
		signal(m.loop.changed)
	}
	for _, update := range forNodes {
		m.sendToNode(update)
	}
}

// expectNews makes a master that has to poll go back to its fastest rate.
func (m *Master) expectNews() {
	if !m.cluster.PushesNews {
		signal(m.loop.expecting)
	}
}

// heartbeats sends a heartbeat whenever there is a change to send or a pause has passed, until the
// master ends.
func (m *Master) heartbeats(ctx context.Context) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	var lastSent, lastAnswered time.Time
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
			if !m.cluster.PushesNews && clock.Sleep(ctx, time.Until(m.earliestHeartbeat(lastSent, lastAnswered))) != nil {
				return nil
			}
		case <-timer.C:
		}
		if saved, err := m.awaitSavedExits(ctx); !saved {
			return err
		}
		lastSent = time.Now()
		hadNews, err := m.sendHeartbeat(ctx)
		if err != nil {
			return err
		}
		if lastAnswered = time.Now(); hadNews {
			lastActivity = lastAnswered
		}
		signal(m.loop.answered)
		timer.Reset(m.pause(time.Since(lastActivity)))
	}
}

// earliestHeartbeat returns when a master that polls may send the changes that are waiting.
func (m *Master) earliestHeartbeat(lastSent, lastAnswered time.Time) time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch m.ledger.stream.next {
	case noCounts:
		return lastSent.Add(busiestPoll)
	case noReleases: // The callbacks get a moment to make the requests that the last grants call for.
		return lastAnswered.Add(pollGap)
	}
	return lastSent.Add(pollGap)
}

// pause returns how long to wait for the next heartbeat, given how long nothing has happened.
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

// flush sends the last changes, and any that their replies cause. It stops after a fixed number of
// heartbeats, because callbacks could keep making changes for ever. It also stops rather than
// acknowledge an exit that may not be saved.
func (m *Master) flush(ctx context.Context) error {
	m.mu.Lock()
	m.ledger.releaseStopping()
	m.mu.Unlock()
	for range 64 {
		m.mu.Lock()
		sent := m.ledger.unsent.empty()
		m.mu.Unlock()
		if sent || !m.exitsAreSaved() {
			break
		}
		if _, err := m.sendHeartbeat(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (m *Master) sendHeartbeat(ctx context.Context) (hadNews bool, err error) {
	if err := m.awaitRecordedExits(ctx); err != nil {
		return false, err
	}
	request := m.nextHeartbeat(ctx)
	var response records.AllocateResponse
	err = m.callWithRetries(ctx, func(ctx context.Context) (err error) {
		response, err = m.session.Allocate(ctx, request)
		return err
	})
	if errors.Is(err, records.ErrNotRegistered) {
		return true, m.resync(ctx)
	}
	// The node tokens are stored before any future settles, because whoever receives a grant may
	// launch at once.
	m.useTokens(response.NodeTokens)
	m.mu.Lock()
	defer m.unlockAndSend()
	switch {
	case blamesAnAsk(err) && m.ledger.rejected(err):
		return true, nil
	case err != nil:
		return false, fmt.Errorf("heartbeat: %w", err)
	}
	response.Completed = m.holdBackAborted(ctx, response.Completed)
	if m.cluster.DelaysExits {
		for _, c := range m.ledger.runningBeside(response.Completed) {
			m.loop.goroutines.Go(func() { m.checkNeighbour(ctx, c) })
		}
	}
	if m.ledger.accepted(time.Now(), response); response.Shutdown {
		return false, ErrShutdown
	}
	if len(response.Completed) > 0 {
		m.recordExits()
		m.saveExits(ctx)
	}
	return len(response.Granted)+len(response.Completed)+len(response.Updated) > 0, nil
}

func blamesAnAsk(err error) bool {
	return errors.Is(err, records.ErrInvalidResource) || errors.Is(err, errors.ErrUnsupported)
}

func (m *Master) nextHeartbeat(ctx context.Context) records.AllocateRequest {
	m.lookUpNodes(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	// This heartbeat will carry every change made so far, so a signal that is still waiting needs
	// no other.
	select {
	case <-m.loop.changed:
	default:
	}
	return m.ledger.heartbeat()
}

// lookUpNodes lists the nodes when a request names a host whose rack is unknown, because YARN wants
// the rack named too, and when one is refused for its size. Heartbeats wait for it, so it makes one short try, and not often. A request
// that is sent with the wrong rack meanwhile is corrected when a later try succeeds.
func (m *Master) lookUpNodes(ctx context.Context) {
	m.mu.Lock()
	due := m.ledger.needsNodes && !time.Now().Before(m.loop.nextNodeLookUp)
	m.ledger.needsNodes = m.ledger.needsNodes && !due
	m.mu.Unlock()
	if !due {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	nodes, err := m.session.Nodes(ctx)
	m.loop.nextNodeLookUp = time.Now().Add(listGap)
	if err != nil {
		m.loop.nextNodeLookUp = time.Now().Add(listRetry)
		m.log.Warn("cannot list nodes, so hosts are taken to be in "+records.DefaultRack, "error", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ledger.learnNodes(nodes)
	if err != nil && !errors.Is(err, records.ErrDenied) {
		m.ledger.needsNodes = true
	}
}

// resync registers again with a resource manager that has restarted, and has the ledger restate
// everything that the restart made it forget.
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

// awaitNews keeps a call open that the resource manager answers when it has something for the
// master, and then triggers a heartbeat to fetch it.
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

// callWithRetries repeats a call while its server cannot be reached, for up to Options.GiveUpAfter.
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
