package server

import (
	"net/http"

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

// putTurn takes the result of a worker's last task, and answers with its next.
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
	assignment, err := s.State.TakeTurn(r.Context(), service, id, turn)
	if lines := s.Inputs[service]; assignment.Task != nil && lines != nil {
		assignment.Input, err = lines.Line(*assignment.Task)
	}
	return web.Reply(w, assignment, err)
}
