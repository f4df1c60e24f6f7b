package server

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

const maxIdempotencyKey = 128

var visibleASCII = lazyregexp.New(`^[!-~]*$`)

// command serves a POST. It calls apply under the state's lock, at most once for an idempotency
// key, and sends the answer once the changes are durable.
func command[Body, Answer any](s *Server, apply func(*reconcile.Reconciler, *http.Request, Body) (Answer, error)) web.Handler {
	return once(s, api.MaxBodyBytes, func(parts state.Parts, r *http.Request, body Body, key, digest string) (json.RawMessage, error) {
		return parts.Replies.Once(key, digest, func() (json.RawMessage, bool, error) {
			answer, err := apply(parts.Reconciler, r, body)
			if err != nil {
				return nil, false, err
			}
			reply, err := json.Marshal(answer)
			return reply, true, err
		})
	})
}

// once reads a POST, and calls apply with its idempotency key and a digest of the rest.
func once[Body any](s *Server, limit int64, apply func(parts state.Parts, r *http.Request, body Body, key, digest string) (json.RawMessage, error)) web.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		key, err := idempotencyKey(r)
		if err != nil {
			return err
		}
		var body Body
		if err := web.ReadJSON(w, r, limit, &body); err != nil {
			return err
		}
		canonical, err := json.Marshal(body)
		if err != nil {
			return err
		}
		digest := fmt.Sprintf("%.16x", sha256.Sum256(append([]byte(r.URL.Path), canonical...)))
		reply, err := state.Change(r.Context(), s.State, func(parts state.Parts) (json.RawMessage, error) {
			return apply(parts, r, body, key, digest)
		})
		return web.Reply(w, reply, err)
	}
}

func idempotencyKey(r *http.Request) (string, error) {
	key := r.Header.Get(api.IdempotencyHeader)
	if len(key) > maxIdempotencyKey || !visibleASCII().MatchString(key) {
		return "", records.Refusal(records.ErrInvalid, "%s takes up to %d ASCII characters, with no spaces", api.IdempotencyHeader, maxIdempotencyKey)
	}
	return key, nil
}

func shutDown(app *reconcile.Reconciler, _ *http.Request, outcome api.Outcome) (*api.Outcome, error) {
	switch outcome.Status {
	case "":
		outcome.Status = api.Succeeded
	case api.Succeeded, api.Failed, api.Killed:
	default:
		return nil, records.Refusal(records.ErrInvalid, "status must be succeeded, failed or killed, not %.40q", outcome.Status)
	}
	if len(outcome.Diagnostics) > api.MaxDiagnostics {
		return nil, records.Refusal(records.ErrTooLarge, "the diagnostics are over the limit of %d bytes", api.MaxDiagnostics)
	}
	// End derives the cause from the status, whatever the caller has sent.
	outcome.Cause, outcome.ExitStatus, outcome.Requested = "", nil, true
	app.End(outcome)
	return app.Outcome(), nil
}

func (s *Server) scale(app *reconcile.Reconciler, r *http.Request, scale api.Scale) (api.ServiceStatus, error) {
	service := mux.Vars(r)["service"]
	if err := app.Scale(service, scale); err != nil {
		return api.ServiceStatus{}, err
	}
	status, err := app.ServiceStatus(service)
	s.Logger.Info("scaled", "service", service, "instances", status.Instances)
	return status, err
}

func (s *Server) request(app *reconcile.Reconciler, _ *http.Request, request api.Request) (api.RequestStatus, error) {
	id, err := app.Request(request, s.Cluster.Maximum())
	if err != nil {
		return api.RequestStatus{}, err
	}
	return app.RequestStatus(id, 0)
}

func cancelRequests(app *reconcile.Reconciler, _ *http.Request, cancel api.Cancel) (api.Cancelled, error) {
	withdrawn, err := app.Cancel(cancel)
	return api.Cancelled{Withdrawn: withdrawn}, err
}

func cancelRequest(app *reconcile.Reconciler, r *http.Request, cancel api.CancelRequest) (api.Cancelled, error) {
	withdrawn, err := app.CancelRequest(requestInPath(r), cancel)
	return api.Cancelled{Withdrawn: withdrawn}, err
}

func (s *Server) launch(app *reconcile.Reconciler, r *http.Request, launch api.Launch) (api.Container, error) {
	name := mux.Vars(r)["container"]
	if name == s.Container.String() {
		return api.Container{}, records.Refusal(records.ErrAlreadyStarted, "%s is the master's own container", name)
	}
	return app.Launch(name, launch)
}

func (s *Server) release(app *reconcile.Reconciler, _ *http.Request, removal api.Removal) (done, error) {
	return s.remove(removal, app.Release)
}

func (s *Server) stop(app *reconcile.Reconciler, _ *http.Request, removal api.Removal) (done, error) {
	return s.remove(removal, app.Stop)
}

func (s *Server) remove(removal api.Removal, end func(api.Removal) error) (done, error) {
	if own := s.Container.String(); slices.Contains(removal.Containers, own) {
		return done{}, records.Refusal(records.ErrInvalid, "%s is the master's own container; shut the application down instead", own)
	}
	return done{}, end(removal)
}
