package server

import (
	"net/http"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/web"
)

// done is the answer of a call that has nothing to say.
type done struct{}

// Router returns the routes of the control API, without the check of the credential. Any container
// may call those that have no guard.
func (s *Server) Router() *mux.Router {
	router := web.NewRouter()
	route := func(method, path string, handler web.Handler) {
		router.Handle(api.Prefix+path, handler).Methods(method)
	}
	route(http.MethodGet, "/status", s.getStatus)
	route(http.MethodGet, "/spec", needsControl(web.Costly(s.getSpec)))
	route(http.MethodGet, "/why", s.getWhy)
	route(http.MethodGet, "/events", needsControl(s.getEvents))
	route(http.MethodPost, "/shutdown", needsControl(command(s, shutDown)))
	route(http.MethodPost, "/services/{service}/scale", needsControl(command(s, s.scale)))
	route(http.MethodPost, "/services/{service}/restart", needsControl(rolloutCommand(s, restart)))
	route(http.MethodPut, "/services/{service}/workers/{container}", ownWork(s.putTurn))

	route(http.MethodPost, "/services/{service}/tasks", once(s, api.MaxBodyBytes, enqueue))
	route(http.MethodGet, "/services/{service}/tasks", s.getTaskStates)
	route(http.MethodGet, "/enqueues/{key:.+}", s.getEnqueued)
	route(http.MethodGet, "/tasks", web.Costly(s.getServiceLog))

	route(http.MethodGet, "/endpoints", s.getEndpoints)
	route(http.MethodPost, "/update", needsControl(rolloutCommand(s, s.update)))
	route(http.MethodPost, "/rollback", needsControl(rolloutCommand(s, rollBack)))
	route(http.MethodGet, "/rollouts/{rollout:[0-9]+}", s.getRollout)

	route(http.MethodGet, "/requests", needsControl(web.Costly(s.getRequests)))
	route(http.MethodPost, "/requests", needsControl(command(s, s.request)))
	route(http.MethodPost, "/requests/cancel", needsControl(command(s, cancelRequests)))
	route(http.MethodGet, "/requests/{request:[0-9]+}", s.getRequest)
	route(http.MethodPost, "/requests/{request:[0-9]+}/cancel", needsControl(command(s, cancelRequest)))

	route(http.MethodGet, "/containers", web.Costly(s.getContainers))
	route(http.MethodPost, "/containers/release", needsControl(command(s, s.release)))
	route(http.MethodPost, "/containers/stop", needsControl(command(s, s.stop)))
	route(http.MethodGet, "/containers/{container}", needsControl(s.getContainer))
	route(http.MethodPost, "/containers/{container}/launch", needsControl(command(s, s.launch)))
	route(http.MethodPost, "/containers/{container}/ready", ownWork(s.postReady))
	route(http.MethodPut, "/containers/{container}/agent", ownWork(s.putReport))
	route(http.MethodGet, "/containers/{container}/agent", ownWork(s.getOrders))
	route(http.MethodGet, "/containers/{container}/tokens", ownWork(s.getTokens))
	route(http.MethodGet, "/containers/{container}/logs", s.tasksOrControl(s.readsLogs(s.getLogFiles)))
	route(http.MethodGet, "/containers/{container}/logs/{file:.+}", s.tasksOrControl(s.readsLogs(s.getLog)))

	route(http.MethodGet, "/kv", unconditional(web.Costly(s.getKeys)))
	route(http.MethodGet, "/kv/{key:.+}", s.getValue)
	route(http.MethodPut, "/kv/{key:.+}", s.putValue)
	route(http.MethodDelete, "/kv/{key:.+}", s.deleteValue)
	route(http.MethodGet, "/store", unconditional(s.getStore))
	route(http.MethodPost, "/store/transactions", unconditional(s.postTransaction))
	route(http.MethodGet, "/store/changes", unconditional(s.changesHandler()))
	return router
}
