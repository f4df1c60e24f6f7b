package am

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

// closeTimeout bounds a master's last calls to the resource manager, when the caller's context does not.
const closeTimeout = 10 * time.Second

// ending makes sure that only the first call of Finish or Close ends the master.
type ending struct {
	once sync.Once
	// result is what the resource manager recorded, if anything.
	result records.FinalStatus
}

// Finish ends the application with a result, and closes the master whether or
// not that worked. Changes already made are sent first. The cluster then ends
// the containers that remain, and makes no further attempt. Repeating a Finish
// that worked is harmless.
//
// It waits for callbacks as Close does, but only until the context ends. With
// Succeeded, it waits before it records the result. If a callback has panicked
// by then, it records Failed instead. After any callback's panic, Finish with
// Succeeded returns an error that wraps the *callbacks.PanicError.
//
// An unmanaged master, which nothing else would clean up after, tries to record
// its result for ten seconds after the context has ended. So does a master whose
// context ended while it waited for callbacks.
func (m *Master) Finish(ctx context.Context, status records.FinalStatus, diagnostics string) error {
	err := checkFinalStatus(status)
	if err != nil {
		return err
	}
	first := false
	m.ending.once.Do(func() {
		first, err = true, m.finish(ctx, records.FinishRequest{Status: status, Diagnostics: diagnostics})
	})
	m.callbacks.drain(ctx)
	if !first && m.ending.result != status {
		err = fmt.Errorf("finish as %s: %w", status, ErrClosed)
	}
	if panicked := m.callbacks.firstPanic(); panicked != nil && status == records.Succeeded {
		return errors.Join(panicked, err)
	}
	return err
}

func checkFinalStatus(status records.FinalStatus) error {
	if status != records.Succeeded && status != records.Failed && status != records.Killed {
		return fmt.Errorf("%w: an application cannot finish as %q", records.ErrInvalid, status)
	}
	return nil
}

func (m *Master) finish(ctx context.Context, result records.FinishRequest) error {
	longer, cancel := outlive(ctx)
	defer cancel()
	limit := ctx
	if m.hooks.unmanaged {
		limit = longer
	}
	err := m.stopWork(limit)
	if result.Status == records.Succeeded {
		inTime := ctx.Err() == nil
		if m.awaitCallbacks(ctx); inTime && ctx.Err() != nil {
			limit = longer // Slow callbacks must not cost the application its result.
		}
		if panicked := m.callbacks.firstPanic(); panicked != nil {
			// Diagnostics are public, so they leave out the stack.
			reason := fmt.Sprintf("the %s callback panicked: %v\n%s", panicked.Callback, panicked.Value, result.Diagnostics)
			result = records.FinishRequest{Status: records.Failed, Diagnostics: strings.TrimSpace(reason)}
		}
	}
	if result.Status == records.Succeeded && m.hooks.succeeding != nil {
		m.hooks.succeeding(limit)
	}
	m.closeJournal() // Recording the result removes the journal's folder.
	return errors.Join(err, m.unregister(limit, result), m.disconnect())
}

// outlive returns a context that ends closeTimeout after ctx does.
func outlive(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		if clock.Sleep(longer, closeTimeout) == nil {
			cancel()
		}
	})
	return longer, func() { stop(); cancel() }
}

// awaitCallbacks lets the queued callbacks run after stopWork. It sends empty heartbeats meanwhile,
// because the resource manager fails an attempt that stays silent for too long.
func (m *Master) awaitCallbacks(ctx context.Context) {
	var keepAlive sync.WaitGroup
	defer keepAlive.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m.mu.Lock()
	empty := records.AllocateRequest{ResponseID: m.ledger.responseID, Progress: m.ledger.progress}
	m.mu.Unlock()
	keepAlive.Go(func() {
		for clock.Sleep(ctx, m.options.Heartbeat) == nil {
			_, _ = m.session.Allocate(ctx, empty) // Recording the result will meet any lasting fault, and report it.
		}
	})
	m.callbacks.drain(ctx)
}

// Close sends the changes already made, and ends the master without a result.
// A managed application's containers stay for its next attempt. An unmanaged
// one has no next attempt, and ends as killed. After Finish, Close only waits for callbacks.
//
// Close waits for the master's goroutines, and for queued callbacks as long as
// they keep returning. Once a single callback has held it up for a second, it
// logs that and returns, because that callback may be waiting for Close's
// caller. The remaining callbacks still run, and CallbacksDone says when they have.
func (m *Master) Close() (err error) {
	m.ending.once.Do(func() {
		cause := m.Err()
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		err = m.stopWork(ctx)
		if m.hooks.unmanaged && !errors.Is(cause, records.ErrAttemptEnded) && !errors.Is(cause, records.ErrUnavailable) {
			killed := records.FinishRequest{Status: records.Killed, Diagnostics: "the master was closed before it finished"}
			err = errors.Join(err, m.unregister(ctx, killed))
		}
		err = errors.Join(err, m.disconnect())
	})
	m.callbacks.drain(context.Background())
	return err
}

// stopWork sends the last changes, settles every future, and ends the master's goroutines.
func (m *Master) stopWork(ctx context.Context) error {
	close(m.loop.stopping)
	select {
	case <-m.loop.stopped:
	case <-ctx.Done():
	}
	m.loop.cancel()
	m.settleAll(ErrClosed)
	m.loop.goroutines.Wait()
	return m.nodes.Close()
}

func (m *Master) closeJournal() {
	ctx, cancel := context.WithTimeout(m.callbacks.life, closeTimeout)
	defer cancel()
	m.journal.close(ctx)
}

func (m *Master) disconnect() error {
	m.closeJournal()
	err := errors.Join(m.containerList.Close(), m.nodeFiles.close(), m.session.Close())
	if m.hooks.closed != nil {
		err = errors.Join(err, m.hooks.closed())
	}
	return err
}

// fail ends the master for a cause that the heartbeats did not meet. They stop, so that nothing more
// is acknowledged.
func (m *Master) fail(cause error) {
	m.loop.cancel()
	m.settleAll(cause)
}

// settleAll fails every unsettled future with cause, closes Done, and queues the last callback.
// Only its first call has any effect.
func (m *Master) settleAll(cause error) {
	if errors.Is(cause, records.ErrAttemptEnded) {
		cause = fmt.Errorf("%w: %w", ErrShutdown, cause)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.ledger.close(cause) {
		return
	}
	close(m.done)
	switch {
	case errors.Is(cause, ErrShutdown):
		m.ledger.notify.Shutdown()
	case !errors.Is(cause, ErrClosed):
		m.ledger.notify.Error(cause)
	}
	// A closed ledger causes no more callbacks, so this call is the last in the queue.
	m.callbacks.finally(func() { close(m.callbacksDone) })
}

// errNotRecorded means that the resource manager has the result, but has yet to store it.
var errNotRecorded = errors.New("the resource manager has not recorded the result yet")

// unregister sends the result until the resource manager says that it has stored it.
func (m *Master) unregister(ctx context.Context, result records.FinishRequest) error {
	untilRecorded := retry.Policy{First: 5 * time.Millisecond, Longest: 100 * time.Millisecond, While: retry.Is(errNotRecorded)}
	err := untilRecorded.Do(ctx, func() error {
		var recorded bool
		err := m.callWithRetries(ctx, func(ctx context.Context) (err error) {
			recorded, err = m.session.Finish(ctx, result)
			return err
		})
		if errors.Is(err, records.ErrNotRegistered) {
			if _, err = m.register(ctx); errors.Is(err, records.ErrAlreadyRegistered) {
				err = nil
			}
		}
		if err == nil && !recorded {
			return errNotRecorded
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("finish %s: %w", m.Attempt().Application, err)
	}
	m.ending.result = result.Status
	for _, c := range m.ledger.leftRunning { // The ledger has closed, and changes no more.
		m.containerList.Add(c.endEntry(time.Now(), records.ExitApplicationFinished, ""), nil)
	}
	if m.hooks.finished != nil {
		m.hooks.finished(ctx)
	}
	return nil
}
