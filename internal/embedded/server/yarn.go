package server

import (
	"net/http"
	"strings"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/embedded/server/yarnjson"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

// yarnPage is where YARN has its status page. Clients fetch it to learn whether a resource manager
// is the active one.
const yarnPage = "/cluster"

// routeYARN adds the routes that existing YARN REST clients use.
func (s *server) routeYARN() {
	const root = wire.YARNRoot
	s.route(http.MethodGet, root, s.asUser(s.yarnInfo))
	s.route(http.MethodGet, root+"/info", s.asUser(s.yarnInfo))
	s.route(http.MethodGet, root+"/metrics", s.asUser(s.yarnMetrics))
	s.route(http.MethodGet, root+"/scheduler", s.asUser(web.Costly(s.yarnScheduler)))
	s.route(http.MethodGet, root+"/appstatistics", s.asUser(web.Costly(s.yarnStatistics)))
	s.route(http.MethodGet, root+"/nodes", s.asUser(web.Costly(s.yarnNodes)))
	s.route(http.MethodGet, root+"/nodes/{node}", s.asUser(s.yarnNode))
	s.routeYARNApplications()
	s.routeYARNSettings()
}

// asYARNRoutes lets YARN's paths be called as YARN's own server does: with a slash at the end, and
// with HEAD in place of GET.
func asYARNRoutes(router http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path := strings.TrimRight(r.URL.Path, "/"); path == yarnPage || strings.HasPrefix(path+"/", wire.YARNRoot+"/") {
			// Package http goes by the original request when it leaves out the body of a reply to HEAD.
			r = r.Clone(r.Context())
			r.URL.Path = path
			if r.Method == http.MethodHead {
				r.Method = http.MethodGet
			}
		}
		router.ServeHTTP(w, r)
	})
}

func (s *server) yarnInfo(w http.ResponseWriter, _ *http.Request) error {
	return web.Reply(w, yarnjson.Wrap("clusterInfo", yarnjson.NewClusterInfo(s.RM.Info())), nil)
}

func (s *server) yarnMetrics(w http.ResponseWriter, _ *http.Request) error {
	return web.Reply(w, yarnjson.Wrap("clusterMetrics", yarnjson.NewMetrics(s.RM.Metrics())), nil)
}

func (s *server) yarnScheduler(w http.ResponseWriter, _ *http.Request) error {
	return web.Reply(w, yarnjson.Wrap("scheduler", yarnjson.Wrap("schedulerInfo", yarnjson.NewScheduler(s.RM.Usage()))), nil)
}

func (s *server) yarnStatistics(w http.ResponseWriter, r *http.Request) error {
	statistics, err := yarnjson.CountApplications(r, s.RM.Applications(records.ApplicationFilter{}))
	return web.Reply(w, yarnjson.Wrap("appStatInfo", yarnjson.Wrap("statItem", statistics)), err)
}

func (s *server) yarnNodes(w http.ResponseWriter, r *http.Request) error {
	nodes, err := yarnjson.SelectNodes(r, s.RM.Nodes())
	return web.Reply(w, yarnjson.List("nodes", "node", nodes, yarnjson.NewNode), err)
}

func (s *server) yarnNode(w http.ResponseWriter, r *http.Request) error {
	node, err := s.RM.Node(mux.Vars(r)["node"])
	return web.Reply(w, yarnjson.Wrap("node", yarnjson.NewNode(node)), err)
}
