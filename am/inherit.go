package am

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/records"
)

const (
	// recordPrefix starts the journal's key for each containerRecord.
	recordPrefix = "container/"
	// abortTime is how long a node may take to hear that a container was aborted, and to end it.
	abortTime = 10 * time.Second
)

// Name is that of the container's launch, in this attempt or an earlier one.
func (c *Container) Name() string {
	c.owner.mu.Lock()
	defer c.owner.mu.Unlock()
	return c.name
}

// Launched reports whether this attempt or an earlier one has called Launch. If not, nothing has
// ever run in the container.
func (c *Container) Launched() bool {
	c.owner.mu.Lock()
	defer c.owner.mu.Unlock()
	return c.launchAsked
}

func savedRecords(saved journal.Entries) (found []containerRecord, err error) {
	err = saved.Restore(recordPrefix, func(_ string, encoded json.RawMessage) error {
		found = append(found, containerRecord{})
		return json.Unmarshal(encoded, &found[len(found)-1])
	})
	return found, err
}

// adopt takes over the containers of earlier attempts.
func (m *Master) adopt(saved []containerRecord, survivors []records.Container) {
	m.mu.Lock()
	defer m.unlockAndSend()
	if m.ledger.records.kept {
		m.adopted = m.ledger.inherit(time.Now(), saved, survivors)
	} else {
		m.adopted = m.ledger.adopt(survivors)
	}
	m.ledger.inheritUpdates(survivors)
}

// resumeStops sends again the stops that an earlier attempt may have left unsent.
func (m *Master) resumeStops() {
	m.mu.Lock()
	var stopping []*Container
	for _, c := range m.adopted {
		switch {
		case c.phase != phaseRunning || !c.stopAsked || c.releaseAsked:
		case c.inGrace():
			c.resumeGrace()
		default:
			stopping = append(stopping, c)
		}
	}
	m.mu.Unlock()
	for _, c := range stopping {
		c.sendStop()
	}
}

// saveRecords queues the ledger's new records. The caller holds the lock, which keeps their order.
// A journal that refuses them belongs to a master that has ended.
func (m *Master) saveRecords() {
	for _, record := range m.ledger.records.unsaved {
		key := recordPrefix + record.Container.ID.String()
		_ = m.journal.add([]journal.Change{journal.Set(key, record)}, nil)
		if record.Exit != nil {
			// The Completed callback is in the queue already. Until it has returned, the next attempt
			// must report the exit again.
			m.callbacks.then(func() { _ = m.journal.add([]journal.Change{journal.Delete(key)}, nil) })
		}
	}
	m.ledger.records.unsaved = nil
}

// whenRecorded calls then once the records so far are durable. If they never are, the master has
// ended, and it is not called.
func (m *Master) whenRecorded(then func()) {
	if !m.ledger.records.kept {
		then()
		return
	}
	_ = m.journal.add(nil, func(err error) {
		if err == nil {
			then()
		}
	})
}

// holdBackAborted takes out of a reply the exits that may be wrong, and asks the nodes about them.
// See SucceededAnyway. The caller holds the lock.
func (m *Master) holdBackAborted(ctx context.Context, completed []records.ContainerStatus) []records.ContainerStatus {
	if !m.cluster.AbortsUnreportedContainers || len(m.ledger.records.missing) == 0 {
		return completed
	}
	return slices.DeleteFunc(completed, func(status records.ContainerStatus) bool {
		if status.ExitStatus != records.ExitAborted || !m.ledger.records.isMissing(status.ID) {
			return false
		}
		c := m.ledger.held[status.ID]
		m.loop.goroutines.Go(func() { m.checkAborted(ctx, c, status) })
		return true
	})
}

func (m *Master) checkAborted(ctx context.Context, c *Container, status records.ContainerStatus) {
	bounded, cancel := context.WithTimeout(ctx, abortTime)
	defer cancel()
	switch succeeded, err := m.SucceededAnyway(bounded, c.Container); {
	case ctx.Err() != nil:
		return
	case err != nil:
		m.log.Warn("cannot learn whether an aborted container had succeeded", "container", c.ID, "error", err)
	case succeeded:
		status.ExitStatus, status.Diagnostics = records.ExitSuccess, ""
	}
	m.mu.Lock()
	defer m.unlockAndSend()
	if m.ledger.closed == nil {
		m.ledger.complete(time.Now(), status)
	}
}
