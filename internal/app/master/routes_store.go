package master

import (
	"net/http"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/journal"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

func keyOf(r *http.Request) (string, error) {
	key := mux.Vars(r)["key"]
	return key, api.CheckKey(key)
}

func (m *master) getKeys(w http.ResponseWriter, r *http.Request) error {
	m.mu.Lock()
	keys := m.store.keys(r.URL.Query().Get("prefix"))
	m.mu.Unlock()
	return web.Reply(w, api.KeyList{Keys: keys}, nil)
}

func (m *master) getValue(w http.ResponseWriter, r *http.Request) error {
	key, err := keyOf(r)
	if err != nil {
		return err
	}
	ctx, cancel, err := m.waitLimit(r)
	if err != nil {
		return err
	}
	defer cancel()
	m.mu.Lock()
	value, found := m.store.values[key]
	for !found && ctx.Err() == nil {
		put, leave := m.store.watch(key)
		m.mu.Unlock()
		select {
		case <-put:
		case <-ctx.Done():
		}
		m.mu.Lock()
		leave()
		value, found = m.store.values[key]
	}
	m.mu.Unlock()
	switch {
	case !found && m.ctx.Err() != nil:
		return m.unavailable()
	case !found:
		return records.Refusal(records.ErrNotFound, "the store has no key %q", key)
	}
	// No one acts on a value that the next attempt might not have.
	if err := durable(r.Context(), m.journal.Write()); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	_, _ = w.Write(value) // A client that has gone cannot be told.
	return nil
}

func (m *master) putValue(w http.ResponseWriter, r *http.Request) error {
	key, err := keyOf(r)
	if err != nil {
		return err
	}
	value, err := web.ReadBody(w, r, api.MaxValueBytes)
	if err != nil {
		return err
	}
	return web.Reply(w, done{}, m.change(r.Context(), func() ([]journal.Change, error) {
		change, err := m.store.put(key, value)
		return []journal.Change{change}, err
	}))
}

func (m *master) deleteValue(w http.ResponseWriter, r *http.Request) error {
	key, err := keyOf(r)
	if err != nil {
		return err
	}
	return web.Reply(w, done{}, m.change(r.Context(), func() ([]journal.Change, error) {
		return []journal.Change{m.store.remove(key)}, nil
	}))
}
