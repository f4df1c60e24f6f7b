package server

import (
	"net/http"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/web"
)

// routeCapacity adds the routes that show pools and nodes, and change the nodes.
func (s *server) routeCapacity() {
	const nodes, node = wire.ClusterRoot + "/nodes", wire.ClusterRoot + "/nodes/{node}"
	s.route(http.MethodGet, wire.ClusterRoot+"/pools", s.asUser(s.listPools))
	s.route(http.MethodGet, wire.ClusterRoot+"/queues", s.asUser(web.Costly(s.queueTree)))
	s.route(http.MethodGet, nodes, s.asUser(web.Costly(s.listNodes)))
	s.route(http.MethodPost, nodes, s.asUser(s.addNode))
	s.route(http.MethodDelete, node, s.changeNode(s.RM.RemoveNode))
	s.route(http.MethodPost, node+"/drain", s.changeNode(s.RM.DrainNode))
	s.route(http.MethodPost, node+"/exclude", s.changeNode(s.RM.ExcludeNode))
	s.route(http.MethodPost, node+"/include", s.changeNode(s.RM.IncludeNode))
}

func (s *server) queueTree(w http.ResponseWriter, _ *http.Request) error {
	return web.Reply(w, s.RM.Queues(), nil)
}

func (s *server) listPools(w http.ResponseWriter, _ *http.Request) error {
	return web.Reply(w, wire.Pools{Pools: s.RM.Pools()}, nil)
}

func (s *server) listNodes(w http.ResponseWriter, _ *http.Request) error {
	return web.Reply(w, wire.Nodes{Nodes: s.RM.Nodes()}, nil)
}

func (s *server) addNode(w http.ResponseWriter, r *http.Request) error {
	spec, err := readJSON[wire.NodeSpec](w, r)
	if err != nil {
		return err
	}
	node, err := s.RM.AddNode(spec)
	return web.Reply(w, node, err)
}

func (s *server) changeNode(change func(name string) error) http.Handler {
	return s.asUser(func(w http.ResponseWriter, r *http.Request) error {
		if err := change(mux.Vars(r)["node"]); err != nil {
			return err
		}
		w.WriteHeader(http.StatusNoContent)
		return nil
	})
}
