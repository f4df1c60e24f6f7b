package server

import (
	"net/http"

	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

// routeUpdates adds the calls that change what the scheduler has decided.
func (s *server) routeUpdates() {
	s.route(http.MethodPost, wire.NodesRoot+"/{node}"+wire.NodeContainers+"/update", s.asNodeClient(updateContainers))
	s.route(http.MethodPut, wire.ClusterRoot+"/apps/{app}/priority", s.asUser(withApp(s.setPriority)))
	s.route(http.MethodPut, wire.ClusterRoot+"/attempts/{attempt}/priority", s.asMaster(func(w http.ResponseWriter, r *http.Request, attempt records.AttemptID) error {
		return s.setPriority(w, r, attempt.Application)
	}))
}

func updateContainers(w http.ResponseWriter, r *http.Request, node rm.NodeSession) error {
	batch, err := readJSON[wire.UpdateBatch](w, r)
	if err != nil {
		return err
	}
	return web.Reply(w, results(node.Update(batch.Containers)), nil)
}

func (s *server) setPriority(w http.ResponseWriter, r *http.Request, id records.ApplicationID) error {
	target, err := readJSON[wire.AppPriority](w, r)
	if err != nil {
		return err
	}
	if err := s.RM.SetPriority(id, target.Priority); err != nil {
		return err
	}
	app, err := s.RM.Details(id)
	return web.Reply(w, wire.AppPriority{Priority: app.Priority}, err)
}
