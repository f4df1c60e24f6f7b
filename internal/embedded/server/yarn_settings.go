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

// routeYARNSettings adds YARN's routes that read or change one thing about an application. A change
// answers with the value that is then in force.
func (s *server) routeYARNSettings() {
	route := func(method, path string, handle appHandler) { s.route(method, yarnApp+path, s.asUser(withApp(handle))) }
	route(http.MethodGet, "/state", s.yarnState)
	route(http.MethodPut, "/state", s.yarnKill)
	route(http.MethodGet, "/queue", s.yarnQueue)
	route(http.MethodPut, "/queue", s.yarnMove)
	route(http.MethodGet, "/priority", s.yarnPriority)
	route(http.MethodPut, "/priority", s.yarnSetPriority)
	route(http.MethodGet, "/timeouts", s.yarnTimeouts)
	route(http.MethodGet, "/timeouts/{type}", s.yarnTimeout)
	route(http.MethodPut, "/timeout", s.yarnSetTimeout)
}

func readYARN[Body any](w http.ResponseWriter, r *http.Request) (body Body, err error) {
	data, err := web.ReadBody(w, r, wire.MaxBody)
	if err != nil {
		return body, err
	}
	return yarnjson.Decode[Body](data)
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

func (s *server) yarnQueue(w http.ResponseWriter, _ *http.Request, id records.ApplicationID) error {
	report, err := s.RM.Application(id)
	return web.Reply(w, wire.AppQueue{Queue: report.Queue}, err)
}

func (s *server) yarnMove(w http.ResponseWriter, r *http.Request, id records.ApplicationID) error {
	target, err := readYARN[wire.AppQueue](w, r)
	if err != nil {
		return err
	}
	if target.Queue == "" {
		return httpapi.BadRequestf(`queue is missing: send {"queue": NAME}`)
	}
	if err := s.RM.Move(id, target.Queue); err != nil {
		return err
	}
	return s.yarnQueue(w, r, id)
}

func (s *server) yarnPriority(w http.ResponseWriter, _ *http.Request, id records.ApplicationID) error {
	app, err := s.RM.Details(id)
	return web.Reply(w, yarnjson.NewAppPriority(app.Priority), err)
}

func (s *server) yarnSetPriority(w http.ResponseWriter, r *http.Request, id records.ApplicationID) error {
	target, err := readYARN[yarnjson.AppPriority](w, r)
	if err != nil {
		return err
	}
	if err := s.RM.SetPriority(id, target.Number()); err != nil {
		return err
	}
	return s.yarnPriority(w, r, id)
}

func (s *server) yarnTimeouts(w http.ResponseWriter, _ *http.Request, id records.ApplicationID) error {
	app, err := s.RM.Details(id)
	return web.Reply(w, yarnjson.Wrap("timeouts", yarnjson.NewTimeouts(app, time.Now())), err)
}

func (s *server) yarnTimeout(w http.ResponseWriter, r *http.Request, id records.ApplicationID) error {
	if err := yarnjson.CheckTimeoutType(mux.Vars(r)["type"]); err != nil {
		return err
	}
	return s.yarnLifetime(w, id)
}

func (s *server) yarnLifetime(w http.ResponseWriter, id records.ApplicationID) error {
	app, err := s.RM.Details(id)
	return web.Reply(w, yarnjson.Wrap("timeout", yarnjson.NewLifetime(app, time.Now())), err)
}

func (s *server) yarnSetTimeout(w http.ResponseWriter, r *http.Request, id records.ApplicationID) error {
	change, err := readYARN[yarnjson.TimeoutChange](w, r)
	if err != nil {
		return err
	}
	expiry, err := change.Expiry()
	if err != nil {
		return err
	}
	if err := s.RM.SetExpiry(id, expiry); err != nil {
		return err
	}
	return s.yarnLifetime(w, id)
}
