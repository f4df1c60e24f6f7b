package server

import (
	"errors"
	"net/http"
	"sync"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

func keyInPath(r *http.Request) (string, error) {
	key := mux.Vars(r)["key"]
	return key, api.CheckKey(key)
}

func (s *Server) getKeys(w http.ResponseWriter, r *http.Request) error {
	keys, err := state.Read(r.Context(), s.State, func(parts state.Parts) ([]string, error) {
		return parts.Store.Keys(r.URL.Query().Get("prefix")), nil
	})
	return web.Reply(w, api.KeyList{Keys: keys}, err)
}

func (s *Server) getValue(w http.ResponseWriter, r *http.Request) error {
	key, err := keyInPath(r)
	if err != nil {
		return err
	}
	waiting, cancel, err := s.waitLimit(r)
	if err != nil {
		return err
	}
	defer cancel()
	// The watch begins before the first look, so that no put falls between the two.
	put, unwatch := s.watches.watch(key)
	defer unwatch()
	for {
		value, err := state.Read(r.Context(), s.State, func(parts state.Parts) ([]byte, error) { return parts.Store.Get(key) })
		if err == nil {
			web.Send(w, http.StatusOK, "application/octet-stream", value)
			return nil
		}
		if s.ended.Err() != nil {
			return s.State.Unavailable() // The key may yet come, to the next attempt.
		}
		if !errors.Is(err, records.ErrNotFound) || waiting.Err() != nil {
			return err
		}
		select {
		case <-put:
		case <-waiting.Done():
		}
	}
}

func (s *Server) putValue(w http.ResponseWriter, r *http.Request) error {
	key, err := keyInPath(r)
	if err != nil {
		return err
	}
	value, err := web.ReadBody(w, r, api.MaxValueBytes)
	if err != nil {
		return err
	}
	_, err = state.Change(r.Context(), s.State, func(parts state.Parts) (done, error) { return done{}, parts.Store.Put(key, value) })
	s.watches.notify(key)
	return web.Reply(w, done{}, err)
}

func (s *Server) deleteValue(w http.ResponseWriter, r *http.Request) error {
	key, err := keyInPath(r)
	if err != nil {
		return err
	}
	_, err = state.Change(r.Context(), s.State, func(parts state.Parts) (done, error) {
		parts.Store.Delete(key)
		return done{}, nil
	})
	return web.Reply(w, done{}, err)
}

// keyWatches holds the callers that wait for a key, so that a put wakes only those who wait for it.
type keyWatches struct {
	mu    sync.Mutex
	byKey map[string]map[chan struct{}]bool
}

// watch returns a channel that has a value after each put of the key, until unwatch is called.
func (k *keyWatches) watch(key string) (put chan struct{}, unwatch func()) {
	put = make(chan struct{}, 1)
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byKey[key] == nil {
		k.byKey[key] = map[chan struct{}]bool{}
	}
	k.byKey[key][put] = true
	return put, func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if delete(k.byKey[key], put); len(k.byKey[key]) == 0 {
			delete(k.byKey, key)
		}
	}
}

func (k *keyWatches) notify(key string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for put := range k.byKey[key] {
		select {
		case put <- struct{}{}:
		default:
		}
	}
}
