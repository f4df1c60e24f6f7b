package server

import (
	"context"
	"net/http"

	"github.com/bobbin/bobbin/internal/embedded/server/yarnjson"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

// routeApplications adds Bobbin's own client routes. They carry what YARN's JSON cannot: argument
// lists, named resources, the master's address, and waits.
func (s *server) routeApplications() {
	const root, app = wire.ClusterRoot, wire.ClusterRoot + "/apps/{app}"
	s.route(http.MethodGet, root+"/info", s.asUser(s.info))
	s.route(http.MethodPost, root+"/apps/new-application", s.asUser(s.newApplication))
	s.route(http.MethodPost, root+"/apps", s.asUser(s.submit))
	s.route(http.MethodGet, root+"/apps", s.asUser(web.Costly(s.listApplications)))
	s.route(http.MethodGet, app, s.asUser(withApp(s.report)))
	s.route(http.MethodGet, app+"/attempts", s.asUser(withApp(s.listAttempts)))
	s.route(http.MethodGet, app+"/containers", s.asUser(web.Costly(withApp(s.listContainers))))
	s.route(http.MethodGet, app+"/why", s.asUser(withApp(s.explain)))
	s.route(http.MethodGet, app+"/master-token", s.asUser(withApp(s.masterToken)))
}

func (s *server) info(w http.ResponseWriter, _ *http.Request) error {
	return web.Reply(w, s.RM.Info(), nil)
}

func (s *server) newApplication(w http.ResponseWriter, _ *http.Request) error {
	id, maximum := s.RM.NewApplication()
	return web.Reply(w, wire.NewApplication{ID: id, Maximum: maximum}, nil)
}

func (s *server) submit(w http.ResponseWriter, r *http.Request) error {
	submission, err := readJSON[records.Submission](w, r)
	if err != nil {
		return err
	}
	return s.accept(w, r, submission)
}

// accept submits an application. Its owner is the query's user.name, as on a YARN cluster
// without Kerberos.
func (s *server) accept(w http.ResponseWriter, r *http.Request, submission records.Submission) error {
	if err := s.RM.Submit(submission, r.URL.Query().Get("user.name")); err != nil {
		return err
	}
	w.Header().Set("Location", "http://"+r.Host+r.URL.Path+"/"+submission.ID.String())
	w.WriteHeader(http.StatusAccepted)
	return nil
}

func (s *server) listApplications(w http.ResponseWriter, r *http.Request) error {
	query, err := yarnjson.ParseAppQuery(r)
	if err != nil {
		return err
	}
	return web.Reply(w, wire.Applications{Applications: query.Select(s.RM.Applications)}, nil)
}

func (s *server) report(w http.ResponseWriter, r *http.Request, id records.ApplicationID) error {
	ctx, cancel := context.WithTimeout(r.Context(), wire.LongPoll)
	defer cancel()
	// Without "after", known is empty and matches no revision, so the report is sent at once.
	known := r.URL.Query().Get("after")
	report, err := s.RM.AwaitChange(ctx, id, func(now records.ApplicationReport) bool { return wire.Revision(now) != known })
	if err != nil {
		return err
	}
	w.Header().Set("Bobbin-Revision", wire.Revision(report))
	return web.Reply(w, report, nil)
}

func (s *server) listAttempts(w http.ResponseWriter, _ *http.Request, id records.ApplicationID) error {
	attempts, err := s.RM.Attempts(id)
	return web.Reply(w, wire.Attempts{Attempts: attempts}, err)
}

func (s *server) listContainers(w http.ResponseWriter, _ *http.Request, id records.ApplicationID) error {
	containers, err := s.RM.Containers(id)
	return web.Reply(w, wire.Containers{Containers: containers}, err)
}

func (s *server) explain(w http.ResponseWriter, _ *http.Request, id records.ApplicationID) error {
	explanation, err := s.RM.Explain(id)
	return web.Reply(w, explanation, err)
}

func (s *server) masterToken(w http.ResponseWriter, _ *http.Request, id records.ApplicationID) error {
	attempt, token, err := s.RM.MasterToken(id)
	return web.Reply(w, wire.MasterToken{Attempt: attempt, Token: token}, err)
}
