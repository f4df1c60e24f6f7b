package server

import (
	"net/http"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

func (s *server) isUser(r *http.Request) bool { return s.NoAuth || web.HasSecret(r, s.Secret) }

// asUser lets a request through only if it carries the cluster's secret.
func (s *server) asUser(handle web.Handler) http.Handler {
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		switch {
		case s.isUser(r):
			return handle(w, r)
		case web.Bearer(r) == "":
			return unauthorized("this cluster needs its secret as a bearer token; `bobbin cluster` wrote it to a file in its user's config folder")
		default:
			return unauthorized("that is not this cluster's secret; a restarted cluster has a new one")
		}
	})
}

type masterHandler func(http.ResponseWriter, *http.Request, records.AttemptID) error

// asMaster lets a request through only if it carries the master token of the attempt in its
// path.
func (s *server) asMaster(handle masterHandler) http.Handler {
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		token, ok := wire.ParseCredential(web.Bearer(r))
		if !ok {
			return unauthorized("this route needs a master token as its bearer token")
		}
		bearer, err := s.RM.AuthenticateMaster(token)
		if err != nil {
			return err
		}
		attempt, err := web.PathID(r, "attempt", records.ParseAttemptID)
		if err != nil {
			return err
		}
		if attempt != bearer {
			return httpapi.Errorf(http.StatusForbidden, httpapi.Forbidden, "the token is for %s, not %s", bearer, attempt)
		}
		return handle(w, r, attempt)
	})
}

// asNodeClient lets a request through only if it carries a token for the node in its path.
func (s *server) asNodeClient(handle func(http.ResponseWriter, *http.Request, rm.NodeSession) error) http.Handler {
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		token, ok := wire.ParseCredential(web.Bearer(r))
		if !ok {
			return unauthorized("this route needs the node's token as its bearer token; it comes with the first grant on the node")
		}
		session, err := s.RM.OpenNode(mux.Vars(r)["node"], token)
		if err != nil {
			return err
		}
		return handle(w, r, session)
	})
}

// prove shows a client that this server knows the client's credential, before the client sends it.
// Anyone may ask, since the answer gives nothing away.
func (s *server) prove(w http.ResponseWriter, r *http.Request) error {
	challenge, err := wire.ParseChallenge(r.URL.Query())
	if err != nil {
		return err
	}
	key := []byte(s.Secret)
	if len(challenge.Identifier) > 0 {
		key = s.RM.Password(challenge.Node, challenge.Identifier)
	}
	return web.Reply(w, challenge.Answer(key), nil)
}

func unauthorized(reason string) error {
	return httpapi.Errorf(http.StatusUnauthorized, httpapi.Unauthorized, "%s", reason)
}
