package server

import (
	"net/http"
	"net/url"
	"strconv"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/kv"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

func (s *Server) getStore(w http.ResponseWriter, r *http.Request) error {
	summary, err := state.Read(r.Context(), s.State, func(parts state.Parts) (api.StoreSummary, error) {
		keys, bytes := parts.Store.Size()
		return api.StoreSummary{Revision: parts.Store.Revision(), Keys: keys, Bytes: bytes, Replies: parts.StoreReplies.Count()}, nil
	})
	return web.Reply(w, summary, err)
}

func (s *Server) getKeys(w http.ResponseWriter, r *http.Request) error {
	keys, err := rangeInQuery(r.URL.Query())
	if err != nil {
		return err
	}
	limit, err := web.QueryInt(r, "limit", api.MaxKeys)
	if err != nil || limit < 1 {
		return httpapi.BadRequestf("limit must be a whole number above 0")
	}
	values, err := flagInQuery(r, "values")
	if err != nil {
		return err
	}
	get, most := kv.Get{Range: keys, Limit: int(min(limit, api.MaxKeys)), Detail: kv.WithKeys}, api.MaxStoreBytes
	if values {
		get.Detail, most = kv.WithValues, api.MaxListedBytes
	}
	result, err := s.State.Transact(r.Context(), kv.Transaction{Then: []kv.Operation{get}, MaxFoundBytes: most})
	if err != nil {
		return err
	}
	found := result.Found[0]
	list := api.KeyList{Keys: make([]string, found.Count), More: found.More, Revision: result.Revision}
	for i, entry := range found.Entries {
		list.Keys[i] = entry.Key
	}
	if values {
		list.Entries = viewsOf(found.Entries)
	}
	return web.Reply(w, list, nil)
}

// rangeInQuery returns all the keys unless the query says otherwise.
func rangeInQuery(query url.Values) (kv.Range, error) {
	chosen := api.KeyRange{Start: query.Get("start"), End: query.Get("end")}
	if query.Has("key") {
		chosen.Key = new(query.Get("key"))
	}
	if query.Has("prefix") || chosen.Key == nil {
		chosen.Prefix = new(query.Get("prefix"))
	}
	return rangeFrom(chosen)
}

func flagInQuery(r *http.Request, name string) (bool, error) {
	if !r.URL.Query().Has(name) {
		return false, nil
	}
	set, err := strconv.ParseBool(r.URL.Query().Get(name))
	if err != nil {
		return false, httpapi.BadRequestf("%s must be true or false", name)
	}
	return set, nil
}

// keyCall reads what the calls on one key have in common.
func keyCall(r *http.Request) (key string, conditions preconditions, err error) {
	key = mux.Vars(r)["key"]
	if err = api.CheckKey(key); err == nil {
		conditions, err = readPreconditions(r.Header)
	}
	return key, conditions, err
}

func (s *Server) getValue(w http.ResponseWriter, r *http.Request) error {
	key, conditions, err := keyCall(r)
	if err != nil {
		return err
	}
	entry, err := s.awaitEntry(r, key)
	if err != nil {
		return err
	}
	w.Header().Set("ETag", entityTag(entry.Revision))
	switch {
	case !conditions.matchHolds(entry):
		return preconditionFailed(key)
	case !conditions.noneMatchHolds(entry):
		w.WriteHeader(http.StatusNotModified)
	default:
		web.Send(w, http.StatusOK, "application/octet-stream", entry.Value)
	}
	return nil
}

// awaitEntry returns a key's entry, and waits for one as long as the call allows.
func (s *Server) awaitEntry(r *http.Request, key string) (*kv.Entry, error) {
	waiting, cancel, err := s.waitLimit(r)
	if err != nil {
		return nil, err
	}
	defer cancel()
	watcher, err := s.State.Watch(r.Context())
	if err != nil {
		return nil, err
	}
	defer watcher.Close()
	watcher.Add(kv.Only(key)) // The watch begins before the first look, so that no put falls between the two.
	for {
		entry, err := state.Read(r.Context(), s.State, func(parts state.Parts) (*kv.Entry, error) { return parts.Store.Get(key), nil })
		switch {
		case entry != nil || err != nil:
			return entry, err
		case s.ended.Err() != nil:
			return nil, s.State.Unavailable() // The key may yet come, to the next attempt.
		case waiting.Err() != nil:
			return nil, records.Refusal(records.ErrNotFound, "the store has no key %q", key)
		}
		select {
		case <-watcher.Woken():
		case <-waiting.Done():
		}
	}
}

func (s *Server) putValue(w http.ResponseWriter, r *http.Request) error {
	owned, err := flagInQuery(r, "owned")
	if err != nil {
		return err
	}
	value, err := web.ReadBody(w, r, api.MaxValueBytes)
	if err != nil {
		return err
	}
	return s.changeKey(w, r, value, func(key string) (kv.Operation, error) {
		return putFrom(api.Put{Key: key, Owned: owned}, value, callerOf(r))
	})
}

func (s *Server) deleteValue(w http.ResponseWriter, r *http.Request) error {
	return s.changeKey(w, r, nil, func(key string) (kv.Operation, error) { return kv.Delete{Range: kv.Only(key)}, nil })
}

// changeKey performs one operation on the key in the path, if the call's conditional headers hold.
func (s *Server) changeKey(w http.ResponseWriter, r *http.Request, body []byte, operationOn func(key string) (kv.Operation, error)) error {
	key, conditions, err := keyCall(r)
	if err != nil {
		return err
	}
	operation, err := operationOn(key)
	if err != nil {
		return err
	}
	holds := func(entry *kv.Entry) bool { return conditions.matchHolds(entry) && conditions.noneMatchHolds(entry) }
	result, err := s.transactOnce(r, body, kv.Transaction{If: []kv.Condition{{Key: key, Holds: holds}}, Then: []kv.Operation{operation}})
	if err != nil {
		return err
	}
	if !result.Succeeded {
		return preconditionFailed(key)
	}
	if r.Method == http.MethodPut {
		w.Header().Set("ETag", entityTag(result.Revision))
	}
	return web.Reply(w, done{}, nil)
}
