package server

import (
	"net/http"
	"time"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/embedded/server/yarnjson"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

// routeYARN adds the routes that existing YARN REST clients use.
func (s *server) routeYARN() {
	const root, app = wire.YARNRoot, wire.YARNRoot + "/apps/{app}"
	s.route(http.MethodGet, root, s.asUser(s.yarnInfo))
	s.route(http.MethodGet, root+"/info", s.asUser(s.yarnInfo))
	s.route(http.MethodGet, root+"/metrics", s.asUser(s.yarnMetrics))
	s.route(http.MethodGet, root+"/nodes", s.asUser(web.Costly(s.yarnNodes)))
	s.route(http.MethodGet, root+"/nodes/{node}", s.asUser(s.yarnNode))
	s.route(http.MethodPost, root+"/apps/new-application", s.asUser(s.yarnNewApplication))
	s.route(http.MethodPost, root+"/apps", s.asUser(s.yarnSubmit))
	s.route(http.MethodGet, root+"/apps", s.asUser(web.Costly(s.yarnApps)))
	s.route(http.MethodGet, app, s.asUser(withApp(s.yarnApp)))
	s.route(http.MethodGet, app+"/appattempts", s.asUser(withApp(s.yarnAttempts)))
	s.route(http.MethodGet, app+"/state", s.asUser(withApp(s.yarnState)))
	s.route(http.MethodPut, app+"/state", s.asUser(withApp(s.yarnKill)))
}

func (s *server) yarnInfo(w http.ResponseWriter, _ *http.Request) error {
	return web.Reply(w, yarnjson.Wrap("clusterInfo", yarnjson.NewClusterInfo(s.RM.Info())), nil)
}

func (s *server) yarnMetrics(w http.ResponseWriter, _ *http.Request) error {
	return web.Reply(w, yarnjson.Wrap("clusterMetrics", yarnjson.NewMetrics(s.RM.Metrics())), nil)
}

func (s *server) yarnNodes(w http.ResponseWriter, r *http.Request) error {
	nodes, err := yarnjson.SelectNodes(r, s.RM.Nodes())
	return web.Reply(w, yarnjson.List("nodes", "node", nodes, yarnjson.NewNode), err)
}

func (s *server) yarnNode(w http.ResponseWriter, r *http.Request) error {
	node, err := s.RM.Node(mux.Vars(r)["node"])
	return web.Reply(w, yarnjson.Wrap("node", yarnjson.NewNode(node)), err)
}

func (s *server) yarnNewApplication(w http.ResponseWriter, _ *http.Request) error {
	return web.Reply(w, yarnjson.NewReservation(s.RM.NewApplication()), nil)
}

func (s *server) yarnSubmit(w http.ResponseWriter, r *http.Request) error {
	body, err := web.ReadBody(w, r, wire.MaxBody)
	if err != nil {
		return err
	}
	submission, err := yarnjson.ParseSubmission(body)
	if err != nil {
		return err
	}
	return s.accept(w, r, submission)
}

func (s *server) yarnApps(w http.ResponseWriter, r *http.Request) error {
	query, err := yarnjson.ParseAppQuery(r)
	if err != nil {
		return err
	}
	return web.Reply(w, yarnjson.List("apps", "app", query.Select(s.RM.Applications), s.yarnReport), nil)
}

func (s *server) yarnApp(w http.ResponseWriter, _ *http.Request, id records.ApplicationID) error {
	report, err := s.RM.Application(id)
	return web.Reply(w, yarnjson.Wrap("app", s.yarnReport(report)), err)
}

func (s *server) yarnReport(report records.Application) yarnjson.App {
	var master records.Container
	// An application that was forgotten this instant is still reported, without its master.
	if attempts, _ := s.RM.Attempts(report.ID); len(attempts) > 0 {
		master = attempts[len(attempts)-1].Master
	}
	return yarnjson.NewApp(report, master, time.Now())
}

func (s *server) yarnAttempts(w http.ResponseWriter, _ *http.Request, id records.ApplicationID) error {
	attempts, err := s.RM.Attempts(id)
	return web.Reply(w, yarnjson.List("appAttempts", "appAttempt", attempts, yarnjson.NewAttempt), err)
}

func (s *server) yarnState(w http.ResponseWriter, _ *http.Request, id records.ApplicationID) error {
	report, err := s.RM.Application(id)
	return web.Reply(w, wire.AppState{State: report.State}, err)
}

// yarnKill kills an application. YARN may answer 202 while a kill is under way, but here it
// takes effect at once.
func (s *server) yarnKill(w http.ResponseWriter, r *http.Request, id records.ApplicationID) error {
	target, err := readJSON[wire.AppState](w, r)
	if err != nil {
		return err
	}
	report, err := s.RM.Application(id)
	switch {
	case err != nil:
	case target.State == records.ApplicationKilled:
		err = s.RM.Kill(id, target.Diagnostics)
	case target.State != report.State:
		err = httpapi.BadRequestf("the target state must be KILLED, not %.100q", target.State)
	}
	if err != nil {
		return err
	}
	return s.yarnState(w, r, id)
}
