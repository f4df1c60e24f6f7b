// Package server is the embedded cluster's HTTP API: YARN's REST routes, Bobbin's own for clients,
// masters and nodes, and the status page. Handlers only authenticate, decode and encode; what a
// call means is up to package rm. docs/openapi.yaml describes every route.
package server

import (
	"net/http"

	"github.com/gorilla/mux"
	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/embedded/page"
	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/internal/web/metrics"
	"github.com/bobbin/bobbin/records"
)

// Config is what a server needs.
type Config struct {
	RM *rm.Manager
	// Secret is the bearer token of clients. Masters use the tokens that the resource manager
	// gives them.
	Secret string
	// NoAuth admits clients without the secret.
	NoAuth bool
	// DescribeCause, if set, says why an application has not succeeded, for a page that anyone may see.
	DescribeCause func(records.ApplicationReport) string
	Logger        hclog.Logger
}

type server struct {
	Config
	router *mux.Router
}

// New returns the handler of all routes. It answers only to a loopback Host.
func New(config Config) http.Handler { return web.LocalOnly(asYARNRoutes(newRouter(config))) }

func newRouter(config Config) *mux.Router {
	if config.Logger == nil {
		config.Logger = hclog.NewNullLogger()
	}
	s := &server{config, web.NewRouter()}
	// The router tries routes in order, so the busiest come first.
	s.routeMasters()
	s.routeNodeManagers()
	s.routeUpdates()
	s.routeApplications()
	s.routeCapacity()
	s.routeYARN()
	s.route(http.MethodGet, wire.ProofRoute, web.Handler(s.prove))
	status := s.statusPage()
	s.route(http.MethodGet, "/", status)
	s.route(http.MethodGet, yarnPage, status)
	s.route(http.MethodGet, "/metrics", page.Metrics(s.publicState))
	s.route(http.MethodGet, "/healthz", metrics.Health(s.RM.Health))
	return s.router
}

func (s *server) route(method, path string, handler http.Handler) {
	s.router.Handle(path, handler).Methods(method)
}

// state reads everything in one step, so that the parts agree.
func (s *server) state() (state page.State) {
	s.RM.Do(func(core *rm.Core) {
		state = page.State{
			Info: core.Info(), Nodes: core.Nodes(), Pools: core.Pools(),
			Applications:      core.Applications(records.ApplicationFilter{}),
			PendingContainers: core.Metrics().PendingContainers,
		}
	})
	if s.DescribeCause != nil {
		state.Cause = s.causeOf
	}
	return state
}

func (s *server) causeOf(id records.ApplicationID) string {
	var report records.ApplicationReport
	s.RM.Do(func(core *rm.Core) { report, _ = core.Application(id) }) // One that it has just forgotten has no cause.
	return s.DescribeCause(report)
}

// publicState leaves out applications' diagnostics, which can quote commands, paths and whatever a
// master chose to report.
func (s *server) publicState() page.State {
	state := s.state()
	for i := range state.Applications {
		state.Applications[i].Diagnostics = ""
	}
	state.Public = true
	return state
}

// statusPage shows diagnostics only to a caller whom the API would give them.
func (s *server) statusPage() http.Handler {
	full, public := page.Status(s.state), page.Status(s.publicState)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.isUser(r) {
			full.ServeHTTP(w, r)
		} else {
			public.ServeHTTP(w, r)
		}
	})
}
