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

// closeTimeout bounds a master's last words when the caller's context does not.
const closeTimeout = 10 * time.Second

// ending makes sure that a master is taken down once.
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
// It waits for callbacks until the context ends. An unmanaged master, which
// nothing else would clean up after, tries to record its result for ten seconds more.
func (m *Master) Finish(ctx context.Context, status records.FinalStatus, diagnostics string) error {
	if status != records.Succeeded && status != records.Failed && status != records.Killed {
		return fmt.Errorf("%w: an application cannot finish as %q", records.ErrInvalid, status)
	}
	var err error
	first := false
	m.ending.once.Do(func() {
		ctx, cancel := m.finishContext(ctx)
		defer cancel()
		first, err = true, m.takeDown(ctx, &records.FinishRequest{Status: status, Diagnostics: diagnostics})
	})
	m.drainCallbacks(ctx)
	if !first && m.ending.result != status {
		return fmt.Errorf("finish as %s: %w", status, ErrClosed)
	}
	return err
}

func (m *Master) finishContext(ctx context.Context) (context.Context, context.CancelFunc) {
	if !m.hooks.unmanaged {
		return context.WithCancel(ctx)
	}
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		if clock.Sleep(longer, closeTimeout) == nil {
			cancel()
		}
	})
	return longer, func() { stop(); cancel() }
}

// Close sends the changes already made, ends the master without a result, and
// waits for its goroutines and callbacks. A managed application's containers stay for its next attempt. An
// unmanaged one has no next attempt, and ends as killed. After Finish, Close does nothing.
func (m *Master) Close() (err error) {
	m.ending.once.Do(func() {
		var last *records.FinishRequest
		if cause := m.Err(); m.hooks.unmanaged && !errors.Is(cause, records.ErrAttemptEnded) && !errors.Is(cause, records.ErrUnavailable) {
			last = &records.FinishRequest{Status: records.Killed, Diagnostics: "the master was closed before it finished"}
		}
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		err = m.takeDown(ctx, last)
	})
	m.drainCallbacks(context.Background())
	return err
}

func (m *Master) takeDown(ctx context.Context, result *records.FinishRequest) error {
	close(m.pulse.windUp)
	select {
	case <-m.pulse.over:
	case <-ctx.Done():
	}
	m.pulse.cancel()
	m.settleAll(ErrClosed)
	m.pulse.goroutines.Wait()
	// The roster is whole before anyone can see that the application has ended.
	errs := []error{m.nodes.Close(), m.containerList.Close()}
	if result != nil {
		errs = append(errs, m.unregister(ctx, *result))
	}
	errs = append(errs, m.session.Close())
	if m.hooks.closed != nil {
		errs = append(errs, m.hooks.closed())
	}
	return errors.Join(errs...)
}

// settleAll ends the master for its owner, if nothing has yet.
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
}

// errNotRecorded means that the resource manager has the result, but has yet to store it.
var errNotRecorded = errors.New("the resource manager has not recorded the result yet")

// unregister sends the result until the resource manager says that it has stored it.
func (m *Master) unregister(ctx context.Context, result records.FinishRequest) error {
	untilRecorded := retry.Policy{First: 5 * time.Millisecond, Longest: 100 * time.Millisecond, While: retry.Is(errNotRecorded)}
	err := untilRecorded.Do(ctx, func() error {
		var recorded bool
		err := m.persist(ctx, func(ctx context.Context) (err error) {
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
	if m.hooks.finished != nil {
		return m.hooks.finished(ctx)
	}
	return nil
}
