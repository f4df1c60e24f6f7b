package server

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

func (s *Server) getStatus(w http.ResponseWriter, r *http.Request) error {
	after, err := web.QueryInt(r, "after", -1)
	if err != nil {
		return err
	}
	return longPoll(s, w, r, func(status api.Status) (api.Status, bool, error) { return status, status.Revision != after, nil })
}

func (s *Server) getSpec(w http.ResponseWriter, r *http.Request) error {
	wanted, err := state.Read(r.Context(), s.State, func(parts state.Parts) (*spec.Spec, error) { return parts.Reconciler.Spec(), nil })
	return web.Reply(w, wanted, err)
}

func (s *Server) getEndpoints(w http.ResponseWriter, r *http.Request) error {
	after, err := web.QueryInt(r, "after", 0)
	if err != nil {
		return err
	}
	return longPoll(s, w, r, func(api.Status) (api.EndpointList, bool, error) {
		list, err := state.Read(r.Context(), s.State, func(parts state.Parts) (api.EndpointList, error) {
			return parts.Reconciler.Endpoints(r.URL.Query().Get("service"))
		})
		return list, list.Version != after, err
	})
}

func (s *Server) getWhy(w http.ResponseWriter, r *http.Request) error {
	waits, err := s.Why(r.Context())
	return web.Reply(w, api.WaitList{Waits: waits}, err)
}

func (s *Server) getContainers(w http.ResponseWriter, r *http.Request) error {
	ended, err := boolInQuery(r, "ended")
	if err != nil {
		return err
	}
	list, err := state.Read(r.Context(), s.State, func(parts state.Parts) (api.ContainerList, error) {
		containers, err := parts.Reconciler.Containers(r.URL.Query().Get("service"), ended)
		return api.ContainerList{Containers: containers, Cursor: parts.Reconciler.Cursor()}, err
	})
	return web.Reply(w, list, err)
}

func (s *Server) getContainer(w http.ResponseWriter, r *http.Request) error {
	container, err := s.container(r.Context(), mux.Vars(r)["container"])
	return web.Reply(w, container, err)
}

func (s *Server) container(ctx context.Context, name string) (api.Container, error) {
	if name == "master" || name == s.Container.String() {
		return api.Container{}, records.Refusal(records.ErrNotFound,
			`the master does not report on its own container; "bobbin containers" and "bobbin logs" do`)
	}
	return state.Read(ctx, s.State, func(parts state.Parts) (api.Container, error) { return parts.Reconciler.Container(name) })
}

func (s *Server) getRequests(w http.ResponseWriter, r *http.Request) error {
	ended, err := boolInQuery(r, "ended")
	if err != nil {
		return err
	}
	list, err := state.Read(r.Context(), s.State, func(parts state.Parts) (api.RequestList, error) {
		return api.RequestList{Requests: parts.Reconciler.Requests(ended), Cursor: parts.Reconciler.Cursor()}, nil
	})
	return web.Reply(w, list, err)
}

func boolInQuery(r *http.Request, name string) (bool, error) {
	text := r.URL.Query().Get(name)
	if !slices.Contains([]string{"", "true", "false"}, text) {
		return false, records.Refusal(records.ErrInvalid, "%s must be true or false, not %.40q", name, text)
	}
	return text == "true", nil
}

func requestInPath(r *http.Request) int {
	id, _ := strconv.Atoi(mux.Vars(r)["request"]) // A number out of range is clamped, and then not found.
	return id
}

func (s *Server) getRequest(w http.ResponseWriter, r *http.Request) error {
	seen, err := web.QueryInt(r, "seen", 0)
	if err != nil {
		return err
	}
	return longPoll(s, w, r, func(api.Status) (api.RequestStatus, bool, error) {
		request, err := state.Read(r.Context(), s.State, func(parts state.Parts) (api.RequestStatus, error) {
			return parts.Reconciler.RequestStatus(requestInPath(r), int(seen))
		})
		return request, len(request.Containers) > 0 || request.Pending == 0, err
	})
}

// longPoll calls look now and after each step, until it has news or the caller's wait is over. It
// then sends look's last answer.
func longPoll[T any](s *Server, w http.ResponseWriter, r *http.Request, look func(api.Status) (answer T, isNews bool, err error)) error {
	waiting, cancel, err := s.waitLimit(r)
	if err != nil {
		return err
	}
	defer cancel()
	for {
		status, changed, err := s.State.Status(r.Context())
		if err != nil {
			return err
		}
		if answer, isNews, err := look(status); isNews || err != nil || waiting.Err() != nil {
			return web.Reply(w, answer, err)
		}
		select {
		case <-changed:
		case <-waiting.Done():
		}
	}
}

// waitLimit reads how long a caller is willing to wait, and returns a context
// that ends by then, or with the attempt.
func (s *Server) waitLimit(r *http.Request) (context.Context, context.CancelFunc, error) {
	var wait time.Duration
	if text := r.URL.Query().Get("wait"); text != "" {
		var err error
		if wait, err = time.ParseDuration(text); err != nil || wait < 0 || wait > api.MaxWait {
			return nil, nil, records.Refusal(records.ErrInvalid, "wait takes a duration up to %s, such as 30s, not %.40q", api.MaxWait, text)
		}
	}
	ctx, cancel := context.WithTimeout(r.Context(), wait)
	stop := context.AfterFunc(s.ended, cancel)
	return ctx, func() { stop(); cancel() }, nil
}
