package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/web"
)

// followerGrace is how long after a reply the master expects a follower of its events to call again.
const followerGrace = time.Second

// encodedEvents is an api.EventList whose events are sent as the journal has them.
type encodedEvents struct {
	Events []json.RawMessage `json:"events"`
	Cursor int64             `json:"cursor"`
}

func (s *Server) getEvents(w http.ResponseWriter, r *http.Request) error {
	var after *int64
	if r.URL.Query().Has("after") {
		// An empty value is refused as a cursor, since it is likely a variable that was never set.
		cursor, err := web.QueryInt(r, "after", -1)
		if after = &cursor; err != nil {
			return err
		}
	}
	return longPoll(s, w, r, func(status api.Status) (encodedEvents, bool, error) {
		events, cursor, err := s.State.Events(after)
		if errors.Is(err, reconcile.ErrEventsDropped) {
			err = httpapi.Errorf(http.StatusGone, api.EventsDropped, "%v", err)
		}
		toldOfEnd := status.Outcome != nil && len(events) < api.EventsPerReply
		if !toldOfEnd && r.URL.Query().Has("wait") {
			s.followerDue.Store(new(time.Now().Add(followerGrace)))
		}
		return encodedEvents{events, cursor}, len(events) > 0, err
	})
}

// awaitFollowers lets those who are between two calls hear of the application's end. One that is far
// behind needs a call for each reply's worth of events.
func (s *Server) awaitFollowers() {
	if status, _, err := s.State.Status(context.Background()); err != nil || status.Outcome == nil {
		return
	}
	const most = 1 + api.KeptEvents/api.EventsPerReply
	for range most {
		if due := s.followerDue.Load(); due != nil {
			time.Sleep(time.Until(*due))
		}
	}
}
