package rm

import (
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/embedded/rm/store"
	"github.com/bobbin/bobbin/records"
)

// storeRetry is the pause before a failed write is tried again.
const storeRetry = 250 * time.Millisecond

// Store is what a Manager needs of a [store.Store].
type Store interface {
	Load() (store.Contents, error)
	Update(save []store.Record, remove []records.ApplicationID) error
	SaveNode(store.Node) error
	ForgetNode(name string) error
}

// backlog is what has yet to be stored, and what waits for that. It is empty between steps, unless
// the store is failing.
type backlog struct {
	save   map[records.ApplicationID]store.Record
	forget []records.ApplicationID
	launch []MasterLaunch
	// fault is the error of the last write, and retryAt the time of the next.
	fault   error
	retryAt time.Time
}

// persist stores a step's changes, and returns the effects that can be carried out now. If the
// store fails, no master starts and no log is removed until a later step has stored them. Containers
// are stopped all the same, since it may be one of them that is filling the disk.
func (m *Manager) persist(effects Effects) Effects {
	for _, app := range effects.Accepted {
		m.host.Logger.Info("attempt accepted", "id", app.Attempt, "name", app.Name, "pool", app.Queue)
	}
	if m.host.Store == nil {
		m.logResults(effects.Save)
		return effects
	}
	b := &m.backlog
	if len(effects.Save)+len(effects.Forget) == 0 && b.fault == nil {
		return effects
	}
	if b.save == nil {
		b.save = map[records.ApplicationID]store.Record{}
	}
	for _, record := range effects.Save {
		b.save[record.Application.ID] = record
	}
	b.forget, b.launch = append(b.forget, effects.Forget...), append(b.launch, effects.Launch...)
	effects.Forget, effects.Launch = nil, nil
	if time.Now().Before(b.retryAt) || !m.writeBacklog() {
		return effects
	}
	// A master whose launch had to wait may have been killed meanwhile.
	effects.Launch = slices.DeleteFunc(b.launch, func(master MasterLaunch) bool { return m.core.container(master.Container.ID) == nil })
	effects.Forget, *b = b.forget, backlog{}
	m.core.Stored()
	shown := m.persist(m.core.Flush())
	effects.Changed, effects.News = append(effects.Changed, shown.Changed...), append(effects.News, shown.News...)
	effects.Forget = append(effects.Forget, shown.Forget...)
	return effects
}

func (m *Manager) writeBacklog() (written bool) {
	b := &m.backlog
	save := slices.SortedFunc(maps.Values(b.save), func(a, b store.Record) int { return a.Application.ID.Compare(b.Application.ID) })
	if err := m.host.Store.Update(save, b.forget); err != nil {
		if b.fault == nil || b.fault.Error() != err.Error() {
			m.host.Logger.Error("cannot write the store, so submissions and results wait; trying again", "error", err)
		}
		b.fault, b.retryAt = err, time.Now().Add(storeRetry)
		return false
	}
	if b.fault != nil {
		m.host.Logger.Info("the store can be written again")
	}
	m.logResults(save)
	return true
}

func (m *Manager) logResults(saved []store.Record) {
	for _, record := range saved {
		if app := record.Application; app.State.Ended() {
			m.host.Logger.Info("application ended", "id", app.ID, "name", app.Name, "result", app.FinalStatus)
		}
	}
}

// durably makes a call whose success promises that its change is on disk. If the change cannot be
// stored yet, the call fails with records.ErrUnavailable, and succeeds when it is repeated later.
func (m *Manager) durably(f func(*Core) error) error {
	if err := get(m, f); err != nil {
		return err
	}
	return m.Unstored()
}

// Unstored returns an error if some change has yet to be stored.
func (m *Manager) Unstored() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.checkStored()
}

func (m *Manager) checkStored() error { return storeFault(m.backlog.fault) }

func storeFault(err error) error {
	if err == nil {
		return nil
	}
	return records.Refusal(records.ErrUnavailable, "the cluster cannot store its latest changes: %v", err)
}
