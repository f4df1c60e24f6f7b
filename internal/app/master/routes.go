package master

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/journal"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

// maxDiagnostics bounds a shutdown's message. YARN keeps 64 KiB by default.
const maxDiagnostics = 16 << 10

// done is the answer of a command that has nothing to say.
type done struct{}

func (m *master) router() *mux.Router {
	router := web.NewRouter()
	route := func(method, path string, handler web.Handler) {
		router.Handle(api.Prefix+path, handler).Methods(method)
	}
	route(http.MethodGet, "/status", m.getStatus)
	route(http.MethodGet, "/spec", m.getSpec)
	route(http.MethodGet, "/why", m.getWhy)
	route(http.MethodPost, "/shutdown", command(m, m.shutDown))
	route(http.MethodPost, "/services/{service}/scale", command(m, m.scale))

	route(http.MethodPost, "/requests", command(m, m.request))
	route(http.MethodPost, "/requests/cancel", command(m, m.cancel))
	route(http.MethodGet, "/requests/{request:[0-9]+}", m.getRequest)

	route(http.MethodGet, "/containers", m.getContainers)
	route(http.MethodPost, "/containers/release", command(m, m.release))
	route(http.MethodPost, "/containers/stop", command(m, m.stop))
	route(http.MethodPost, "/containers/{container}/ready", m.postReady)

	route(http.MethodGet, "/kv", m.getKeys)
	route(http.MethodGet, "/kv/{key:.+}", m.getValue)
	route(http.MethodPut, "/kv/{key:.+}", m.putValue)
	route(http.MethodDelete, "/kv/{key:.+}", m.deleteValue)
	m.mountTasks(router)
	return router
}

// Status implements page.Application.
func (m *master) Status(context.Context) (api.Status, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	status := m.core.Status()
	status.ID, status.Attempt, status.Revision = m.Manifest.Application.String(), m.Attempt, m.revision
	return status, nil
}

// Containers implements page.Application.
func (m *master) Containers(_ context.Context, service string, ended bool) ([]api.Container, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.core.Containers(service, ended)
}

// Why implements page.Application. It asks the cluster only if something is pending there.
func (m *master) Why(ctx context.Context) ([]api.Wait, error) {
	m.mu.Lock()
	asking := m.core.Asking()
	m.mu.Unlock()
	var explanation records.Explanation
	if asking {
		explanation = m.explain(ctx)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.core.Why(explanation, time.Now()), nil
}

func (m *master) getStatus(w http.ResponseWriter, r *http.Request) error {
	after, err := web.QueryInt(r, "after", -1)
	if err != nil {
		return err
	}
	if err := m.await(r, func() bool { return m.revision != after }); err != nil {
		return err
	}
	status, err := m.Status(r.Context())
	return web.Reply(w, status, err)
}

func (m *master) getSpec(w http.ResponseWriter, _ *http.Request) error {
	return web.Reply(w, m.Spec, nil)
}

func (m *master) getWhy(w http.ResponseWriter, r *http.Request) error {
	waits, err := m.Why(r.Context())
	return web.Reply(w, api.WaitList{Waits: waits}, err)
}

func (m *master) getContainers(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	ended := query.Get("ended")
	if !slices.Contains([]string{"", "true", "false"}, ended) {
		return records.Refusal(records.ErrInvalid, "ended must be true or false, not %.40q", ended)
	}
	containers, err := m.Containers(r.Context(), query.Get("service"), ended == "true")
	return web.Reply(w, api.ContainerList{Containers: containers}, err)
}

func (m *master) shutDown(_ *http.Request, outcome api.Outcome) (*api.Outcome, error) {
	switch outcome.Status {
	case "":
		outcome.Status = api.Succeeded
	case api.Succeeded, api.Failed, api.Killed:
	default:
		return nil, records.Refusal(records.ErrInvalid, "status must be succeeded, failed or killed, not %.40q", outcome.Status)
	}
	if len(outcome.Diagnostics) > maxDiagnostics {
		return nil, records.Refusal(records.ErrTooLarge, "the diagnostics are over the limit of %d bytes", maxDiagnostics)
	}
	m.core.End(outcome)
	return m.core.Outcome(), nil
}

func (m *master) scale(r *http.Request, scale api.Scale) (api.ServiceStatus, error) {
	if scale.Instances == nil {
		return api.ServiceStatus{}, records.Refusal(records.ErrInvalid, "instances is required")
	}
	service := mux.Vars(r)["service"]
	if err := m.core.Scale(service, *scale.Instances); err != nil {
		return api.ServiceStatus{}, err
	}
	m.Logger.Info("scaled", "service", service, "instances", *scale.Instances)
	return m.core.ServiceStatus(service)
}

func (m *master) request(_ *http.Request, request api.Request) (api.RequestStatus, error) {
	id, err := m.core.Request(request, m.cluster.Maximum())
	if err != nil {
		return api.RequestStatus{}, err
	}
	return m.core.RequestStatus(id, 0)
}

func (m *master) cancel(_ *http.Request, cancel api.Cancel) (api.Cancelled, error) {
	withdrawn, err := m.core.Cancel(cancel)
	return api.Cancelled{Withdrawn: withdrawn}, err
}

func (m *master) release(_ *http.Request, removal api.Removal) (done, error) {
	return m.remove(removal, m.core.Release)
}

func (m *master) stop(_ *http.Request, removal api.Removal) (done, error) {
	return m.remove(removal, m.core.Stop)
}

func (m *master) remove(removal api.Removal, end func(api.Removal) error) (done, error) {
	if own := m.Container.String(); slices.Contains(removal.Containers, own) {
		return done{}, records.Refusal(records.ErrInvalid, "%s is the master's own container; shut the application down instead", own)
	}
	return done{}, end(removal)
}

func (m *master) getRequest(w http.ResponseWriter, r *http.Request) error {
	id, _ := strconv.Atoi(mux.Vars(r)["request"]) // One out of range is clamped, and not found.
	seen, err := web.QueryInt(r, "seen", 0)
	if err != nil {
		return err
	}
	var status api.RequestStatus
	var missing error
	if err := m.await(r, func() bool {
		status, missing = m.core.RequestStatus(id, int(seen))
		return len(status.Containers) > 0 || status.Pending == 0
	}); err != nil {
		return err
	}
	if len(status.Containers) > 0 {
		// The caller counts what it has seen, so the next attempt must list the same.
		if err := m.change(r.Context(), func() ([]journal.Change, error) { return nil, nil }); err != nil {
			return err
		}
	}
	return web.Reply(w, status, missing)
}

// postReady needs no idempotency key, so ten thousand of them push out no other reply.
func (m *master) postReady(w http.ResponseWriter, r *http.Request) error {
	id, err := records.ParseContainerID(mux.Vars(r)["container"])
	if err != nil {
		return records.Refusal(records.ErrInvalid, "%v", err)
	}
	return web.Reply(w, done{}, m.change(r.Context(), func() ([]journal.Change, error) { return nil, m.core.Ready(id, time.Now()) }))
}
