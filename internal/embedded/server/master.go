package server

import (
	"context"
	"net/http"

	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

// routeMasters adds the calls that a master makes to the resource manager. YARN offers these
// only over Hadoop RPC.
func (s *server) routeMasters() {
	const root = wire.ClusterRoot + "/attempts/{attempt}"
	s.route(http.MethodPost, root+"/allocate", s.asMaster(s.allocate))
	s.route(http.MethodGet, root+"/news", s.asMaster(s.awaitNews))
	s.route(http.MethodPost, root+"/register", s.asMaster(s.register))
	s.route(http.MethodPost, root+"/finish", s.asMaster(s.finish))
	s.route(http.MethodGet, root+"/nodes", s.asMaster(func(w http.ResponseWriter, r *http.Request, _ records.AttemptID) error {
		return s.listNodes(w, r)
	}))
	s.route(http.MethodGet, root+"/why", s.asMaster(func(w http.ResponseWriter, r *http.Request, attempt records.AttemptID) error {
		return s.explain(w, r, attempt.Application)
	}))
}

func (s *server) register(w http.ResponseWriter, r *http.Request, attempt records.AttemptID) error {
	request, err := readJSON[records.RegisterRequest](w, r)
	if err != nil {
		return err
	}
	registration, err := s.RM.Register(attempt, request)
	return web.Reply(w, registration, err)
}

func (s *server) allocate(w http.ResponseWriter, r *http.Request, attempt records.AttemptID) error {
	request, err := readJSON[records.AllocateRequest](w, r)
	if err != nil {
		return err
	}
	response, err := s.RM.Allocate(attempt, request)
	return web.Reply(w, response, err)
}

func (s *server) awaitNews(w http.ResponseWriter, r *http.Request, attempt records.AttemptID) error {
	ctx, cancel := context.WithTimeout(r.Context(), wire.LongPoll)
	defer cancel()
	return web.Reply(w, wire.News{News: s.RM.AwaitNews(ctx, attempt)}, nil)
}

func (s *server) finish(w http.ResponseWriter, r *http.Request, attempt records.AttemptID) error {
	request, err := readJSON[records.FinishRequest](w, r)
	if err != nil {
		return err
	}
	return web.Reply(w, wire.Finished{Unregistered: true}, s.RM.Finish(attempt, request))
}
