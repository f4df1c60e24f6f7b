package server

import (
	"context"
	"net/http"
	"time"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

// postReady takes a container's word that its ready check has passed. Repeating that is harmless,
// so no reply is remembered, and ten thousand of these calls push out no command's reply.
func (s *Server) postReady(w http.ResponseWriter, r *http.Request) error {
	id, err := web.PathID(r, "container", records.ParseContainerID)
	if err != nil {
		return err
	}
	_, err = state.Change(r.Context(), s.State, func(parts state.Parts) (done, error) {
		return done{}, parts.Reconciler.Ready(id, parts.Now)
	})
	return web.Reply(w, done{}, err)
}

// putReport takes all that an agent has to tell. As with postReady, no reply is remembered.
func (s *Server) putReport(w http.ResponseWriter, r *http.Request) error {
	id, err := web.PathID(r, "container", records.ParseContainerID)
	if err != nil {
		return err
	}
	var report api.AgentReport
	if err := web.ReadJSON(w, r, api.MaxBodyBytes, &report); err != nil {
		return err
	}
	_, err = state.Change(r.Context(), s.State, func(parts state.Parts) (done, error) {
		return done{}, parts.Reconciler.Report(id, report, parts.Now)
	})
	return web.Reply(w, done{}, err)
}

// getOrders waits for an agent's orders to change. Every instance may be in this call, so it does not
// wake after each step as longPoll does.
func (s *Server) getOrders(w http.ResponseWriter, r *http.Request) error {
	id, err := web.PathID(r, "container", records.ParseContainerID)
	if err != nil {
		return err
	}
	after, err := web.QueryInt(r, "after", 0)
	if err != nil {
		return err
	}
	waiting, cancel, err := s.waitLimit(r)
	if err != nil {
		return err
	}
	defer cancel()
	for {
		orders, changed, err := s.State.Orders(r.Context(), id)
		if err != nil || orders.Version != after || waiting.Err() != nil {
			return web.Reply(w, orders, err)
		}
		select {
		case <-changed:
		case <-waiting.Done():
		}
	}
}

// getTokens gives a container no more than it would get if it were launched again.
func (s *Server) getTokens(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "application/octet-stream")
	_, _ = w.Write(s.Cluster.ContainerTokens()) // The caller sees a broken reply, and calls again.
	return nil
}

// turnWait is how long a worker's call is held while there is no task for it.
const turnWait = 30 * time.Second

// putTurn takes the results of a worker's last tasks, and answers with its next.
func (s *Server) putTurn(w http.ResponseWriter, r *http.Request) error {
	id, err := web.PathID(r, "container", records.ParseContainerID)
	if err != nil {
		return err
	}
	var turn api.Turn
	if err := web.ReadJSON(w, r, api.MaxBodyBytes, &turn); err != nil {
		return err
	}
	service := mux.Vars(r)["service"]
	patience, cancel := context.WithTimeout(r.Context(), turnWait)
	defer cancel()
	assignment, err := s.State.TakeTurn(r.Context(), patience, service, id, turn)
	if lines := s.Inputs[service]; err == nil && assignment.Task != nil && lines != nil {
		assignment.Input, err = lines.Line(*assignment.Task)
		for i := 0; i < len(assignment.More) && err == nil; i++ {
			assignment.More[i].Input, err = lines.Line(assignment.More[i].Task)
		}
	}
	return web.Reply(w, assignment, err)
}
