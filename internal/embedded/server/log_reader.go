package server

import (
	"net/http"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

// asLogReader is asUser, but also lets a master through to its own application's containers.
func (s *server) asLogReader(handle web.Handler) http.Handler {
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		token, isToken := wire.ParseCredential(web.Bearer(r))
		if !isToken || s.isUser(r) {
			s.asUser(handle).ServeHTTP(w, r)
			return nil
		}
		application, err := s.RM.AuthenticateLogReader(token)
		if err != nil {
			return err
		}
		container, err := web.PathID(r, "container", records.ParseContainerID)
		if err != nil {
			return err
		}
		if container.Attempt.Application != application {
			return httpapi.Errorf(http.StatusForbidden, httpapi.Forbidden, "the token is for %s, which %s is no part of", application, container)
		}
		return handle(w, r)
	})
}
