package master

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/app/control"
	"github.com/bobbin/bobbin/internal/app/journal"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/records"
)

// maxDiagnostics bounds a shutdown's message. YARN keeps 64 KiB by default.
const maxDiagnostics = 16 << 10

// done is the answer of a command that has nothing to say.
type done struct{}

func (m *master) router() *mux.Router {
	router := httpapi.NewRouter()
	route := func(method, path string, handler httpapi.Handler) {
		router.Handle(control.Prefix+path, handler).Methods(method)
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
func (m *master) Status(context.Context) (control.Status, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	status := m.core.Status()
	status.ID, status.Attempt, status.Revision = m.Manifest.Application.String(), m.Attempt, m.revision
	return status, nil
}

// Containers implements page.Application.
func (m *master) Containers(_ context.Context, service string, ended bool) ([]control.Container, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.core.Containers(service, ended)
}

// Why implements page.Application. It asks the cluster only if something is pending there.
func (m *master) Why(ctx context.Context) ([]control.Wait, error) {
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
	after, err := httpapi.QueryInt(r, "after", -1)
	if err != nil {
		return err
	}
	if err := m.await(r, func() bool { return m.revision != after }); err != nil {
		return err
	}
	status, err := m.Status(r.Context())
	return answer(w, status, err)
}

func answer[Body any](w http.ResponseWriter, body Body, err error) error {
	if err != nil {
		return err
	}
	return httpapi.WriteJSON(w, http.StatusOK, body)
}

func (m *master) getSpec(w http.ResponseWriter, _ *http.Request) error { return answer(w, m.Spec, nil) }

func (m *master) getWhy(w http.ResponseWriter, r *http.Request) error {
	waits, err := m.Why(r.Context())
	return answer(w, control.WaitList{Waits: waits}, err)
}

func (m *master) getContainers(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	ended := query.Get("ended")
	if !slices.Contains([]string{"", "true", "false"}, ended) {
		return control.Errorf(control.ErrInvalid, "ended must be true or false, not %.40q", ended)
	}
	containers, err := m.Containers(r.Context(), query.Get("service"), ended == "true")
	return answer(w, control.ContainerList{Containers: containers}, err)
}

func (m *master) shutDown(_ *http.Request, outcome control.Outcome) (*control.Outcome, error) {
	switch outcome.Status {
	case "":
		outcome.Status = control.Succeeded
	case control.Succeeded, control.Failed, control.Killed:
	default:
		return nil, control.Errorf(control.ErrInvalid, "status must be succeeded, failed or killed, not %.40q", outcome.Status)
	}
	if len(outcome.Diagnostics) > maxDiagnostics {
		return nil, control.Errorf(control.ErrTooLarge, "the diagnostics are over the limit of %d bytes", maxDiagnostics)
	}
	m.core.End(outcome)
	return m.core.Outcome(), nil
}

func (m *master) scale(r *http.Request, scale control.Scale) (control.ServiceStatus, error) {
	if scale.Instances == nil {
		return control.ServiceStatus{}, control.Errorf(control.ErrInvalid, "instances is required")
	}
	service := mux.Vars(r)["service"]
	if err := m.core.Scale(service, *scale.Instances); err != nil {
		return control.ServiceStatus{}, err
	}
	m.Logger.Info("scaled", "service", service, "instances", *scale.Instances)
	return m.core.ServiceStatus(service)
}

func (m *master) request(_ *http.Request, request control.Request) (control.RequestStatus, error) {
	id, err := m.core.Request(request, m.cluster.Maximum())
	if err != nil {
		return control.RequestStatus{}, err
	}
	return m.core.RequestStatus(id, 0)
}

func (m *master) cancel(_ *http.Request, cancel control.Cancel) (control.Cancelled, error) {
	withdrawn, err := m.core.Cancel(cancel)
	return control.Cancelled{Withdrawn: withdrawn}, err
}

func (m *master) release(_ *http.Request, removal control.Removal) (done, error) {
	return m.remove(removal, m.core.Release)
}

func (m *master) stop(_ *http.Request, removal control.Removal) (done, error) {
	return m.remove(removal, m.core.Stop)
}

func (m *master) remove(removal control.Removal, end func(control.Removal) error) (done, error) {
	if own := m.Container.String(); slices.Contains(removal.Containers, own) {
		return done{}, control.Errorf(control.ErrInvalid, "%s is the master's own container; shut the application down instead", own)
	}
	return done{}, end(removal)
}

func (m *master) getRequest(w http.ResponseWriter, r *http.Request) error {
	id, _ := strconv.Atoi(mux.Vars(r)["request"]) // One out of range is clamped, and not found.
	seen, err := httpapi.QueryInt(r, "seen", 0)
	if err != nil {
		return err
	}
	var status control.RequestStatus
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
	return answer(w, status, missing)
}

// postReady needs no idempotency key, so ten thousand of them push out no other reply.
func (m *master) postReady(w http.ResponseWriter, r *http.Request) error {
	id, err := records.ParseContainerID(mux.Vars(r)["container"])
	if err != nil {
		return control.Errorf(control.ErrInvalid, "%v", err)
	}
	return answer(w, done{}, m.change(r.Context(), func() ([]journal.Change, error) { return nil, m.core.Ready(id, time.Now()) }))
}
