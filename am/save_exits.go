package am

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/bobbin/bobbin/records"
)

// recordExits starts to save the exits of the reply that has just come. The caller holds the lock.
func (m *Master) recordExits() {
	if m.ledger.records.kept {
		m.saveRecords()
		recorded := make(chan struct{})
		m.loop.exitsRecorded = recorded
		m.whenRecorded(func() { close(recorded) })
	}
}

// awaitRecordedExits holds back the next heartbeat, which acknowledges the exits in the last reply,
// until their records are durable. That depends on no callback, so even a master that is ending waits.
func (m *Master) awaitRecordedExits(ctx context.Context) error {
	for m.loop.exitsRecorded != nil {
		select {
		case <-m.loop.exitsRecorded:
			m.loop.exitsRecorded = nil
		case <-time.After(m.options.Heartbeat):
			if err := m.keepAlive(ctx); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// saveExits queues a call of Options.SaveExits behind the callbacks of the reply that has just come.
func (m *Master) saveExits(ctx context.Context) {
	if m.options.SaveExits == nil {
		return
	}
	saved := make(chan error, 1)
	m.loop.exitsSaved = saved
	m.callbacks.then(func() {
		err := errors.New("the call panicked")
		defer func() { saved <- err }()
		err = m.options.SaveExits(ctx)
	})
}

// awaitSavedExits holds back the next heartbeat, which acknowledges the exits in the last reply,
// until those are saved. It reports whether they are. If not, the master is ending, and the
// resource manager will send them to the next attempt.
func (m *Master) awaitSavedExits(ctx context.Context) (bool, error) {
	for m.loop.exitsSaved != nil {
		select {
		case err := <-m.loop.exitsSaved:
			if err != nil {
				return false, fmt.Errorf("saving exits: %w", err)
			}
			m.loop.exitsSaved = nil
		case <-time.After(m.options.Heartbeat):
			if err := m.keepAlive(ctx); err != nil {
				return false, err
			}
		case <-m.loop.stopping:
			// The call may be queued behind the very callback that is ending the master.
			return false, nil
		case <-ctx.Done():
			return false, nil
		}
	}
	return true, nil
}

// exitsAreSaved is awaitSavedExits for a master that is ending, and does not wait.
func (m *Master) exitsAreSaved() bool {
	select {
	case err := <-m.loop.exitsSaved:
		if err == nil {
			m.loop.exitsSaved = nil
		}
	default:
	}
	return m.loop.exitsSaved == nil
}

// keepAlive sends a heartbeat with the id of the one before. The resource manager takes that as a
// sign of life, but only repeats its last reply, and so counts nothing as acknowledged.
func (m *Master) keepAlive(ctx context.Context) error {
	m.mu.Lock()
	repeat := records.AllocateRequest{ResponseID: (m.ledger.responseID - 1) & math.MaxInt32}
	m.mu.Unlock()
	err := m.callWithRetries(ctx, func(ctx context.Context) error {
		_, err := m.session.Allocate(ctx, repeat)
		return err
	})
	if errors.Is(err, records.ErrNotRegistered) {
		return m.resync(ctx)
	}
	return err
}
