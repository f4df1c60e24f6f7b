package server

import (
	"context"
	"net/http"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

// A caller is the application's owner, or one of its containers.
type caller struct {
	// container is zero for the owner.
	container records.ContainerID
	// control is set for the owner, and for the containers of a service with `control: true`.
	control bool
}

type callerKey struct{}

// authorized lets in the owner, and the containers that have not ended.
func (s *Server) authorized(next http.Handler) http.Handler {
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		who, err := s.identify(r)
		if err == nil {
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, who)))
		}
		return err
	})
}

func (s *Server) identify(r *http.Request) (caller, error) {
	if web.HasSecret(r, s.Manifest.Secret) {
		return caller{control: true}, nil
	}
	container, genuine := s.Manifest.ContainerOf(web.Bearer(r))
	if !genuine {
		return caller{}, records.Refusal(records.ErrDenied, "this needs the application's secret or a container's credential, as a bearer token")
	}
	running, control := s.State.MayRun(container)
	if !running {
		return caller{}, records.Refusal(records.ErrDenied, "this is the credential of %s, which has ended", container)
	}
	return caller{container, control}, nil
}

func callerOf(r *http.Request) caller {
	who, _ := r.Context().Value(callerKey{}).(caller)
	return who
}

// needsControl guards a route that changes what the application runs, or shows its spec.
func needsControl(next web.Handler) web.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if !callerOf(r).control {
			return httpapi.Errorf(http.StatusForbidden, httpapi.Forbidden,
				"a container may use the store and read the status; to let it do this too, give its service \"control: true\" in the spec, or pass --control")
		}
		return next(w, r)
	}
}

// ownWork guards a route by which a container reports on itself.
func ownWork(next web.Handler) web.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if who := callerOf(r); !who.control && who.container.String() != mux.Vars(r)["container"] {
			return httpapi.Errorf(http.StatusForbidden, httpapi.Forbidden, "%s may report only on itself", who.container)
		}
		return next(w, r)
	}
}
