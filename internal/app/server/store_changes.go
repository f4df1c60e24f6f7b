package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/kv"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/web"
)

// maxEncoders is how many watches encode their replies at once. One large put may wake thousands.
const maxEncoders = 2

// changesHandler serves watches, as long polls. Between two calls a watcher costs the master nothing.
func (s *Server) changesHandler() web.Handler {
	encoders := make(chan struct{}, maxEncoders)
	return func(w http.ResponseWriter, r *http.Request) error {
		waiting, cancel, err := s.waitLimit(r)
		if err != nil {
			return err
		}
		defer cancel()
		changes, list, err := s.watch(waiting, r)
		if errors.Is(err, kv.ErrChangesDropped) {
			return httpapi.Errorf(http.StatusGone, api.ChangesDropped, "%v", err)
		} else if err != nil {
			return err
		}
		if !list.Ended && r.URL.Query().Has("wait") {
			s.followerDue.Store(new(time.Now().Add(followerGrace)))
		}
		encoders <- struct{}{}
		list.Changes = viewsOf(changes)
		reply, err := json.Marshal(list)
		if <-encoders; err == nil {
			web.Send(w, http.StatusOK, "application/json", reply)
		}
		return err
	}
}

// watch returns the changes that a call asks for, and the rest of its answer.
func (s *Server) watch(waiting context.Context, r *http.Request) (changes []*kv.Entry, list api.ChangeList, err error) {
	watcher, err := s.beginWatch(r)
	if err != nil {
		return nil, list, err
	}
	defer watcher.Close()
	for answer := false; ; {
		// These are read first, so that no change can follow the look that is taken for the last.
		ended, finished := s.ended.Err() != nil, s.State.Finished()
		if changes, list.Revision, err = watcher.Next(); len(changes) > 0 || err != nil {
			return changes, list, err
		}
		if list.Ended = finished; ended && !finished {
			return nil, list, s.State.Unavailable()
		}
		if answer || finished {
			return nil, list, nil
		}
		select {
		case <-watcher.Woken():
		case <-waiting.Done():
		}
		answer = true
	}
}

func (s *Server) beginWatch(r *http.Request) (*state.Watcher, error) {
	keys, err := rangeInQuery(r.URL.Query())
	if err != nil {
		return nil, err
	}
	// An empty value is refused as a revision, since it is likely a variable that was never set.
	after, err := web.QueryInt(r, "after", -1)
	if err != nil {
		return nil, err
	}
	watcher, err := s.State.Watch(r.Context())
	if err != nil {
		return nil, err
	}
	if watcher.Add(keys); r.URL.Query().Has("after") {
		if err := watcher.Resume(after); err != nil {
			watcher.Close()
			return nil, err
		}
	}
	return watcher, nil
}
