package server

import (
	"net/http"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/internal/embedded/server/yarnjson"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

const yarnApp = wire.YARNRoot + "/apps/{app}"

// routeYARNApplications adds YARN's routes that submit applications and report on them.
func (s *server) routeYARNApplications() {
	const apps, containers = wire.YARNRoot + "/apps", yarnApp + "/appattempts/{attempt}/containers"
	s.route(http.MethodPost, apps+"/new-application", s.asUser(s.yarnNewApplication))
	s.route(http.MethodPost, apps, s.asUser(s.yarnSubmit))
	s.route(http.MethodGet, apps, s.asUser(web.Costly(s.yarnApps)))
	s.route(http.MethodGet, yarnApp, s.asUser(withApp(s.yarnApp)))
	s.route(http.MethodGet, yarnApp+"/appattempts", s.asUser(withApp(s.yarnAttempts)))
	s.route(http.MethodGet, containers, s.asUser(web.Costly(withApp(s.yarnContainers))))
	s.route(http.MethodGet, containers+"/{container}", s.asUser(web.Costly(withApp(s.yarnContainer))))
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
	if queue := r.URL.Query().Get("queue"); !s.RM.KnowsQueue(queue) {
		return httpapi.BadRequestf("unknown queue %.100q", queue)
	}
	var apps []rm.Details
	s.RM.Do(func(core *rm.Core) {
		for _, report := range query.Select(core.Applications) {
			details, _ := core.Details(report.ID) // It cannot have gone within one step.
			apps = append(apps, details)
		}
	})
	now := time.Now()
	return web.Reply(w, yarnjson.List("apps", "app", apps, func(app rm.Details) yarnjson.App { return yarnjson.NewApp(app, now) }), nil)
}

func (s *server) yarnApp(w http.ResponseWriter, _ *http.Request, id records.ApplicationID) error {
	app, err := s.RM.Details(id)
	return web.Reply(w, yarnjson.Wrap("app", yarnjson.NewApp(app, time.Now())), err)
}

func (s *server) yarnAttempts(w http.ResponseWriter, _ *http.Request, id records.ApplicationID) error {
	app, err := s.RM.Details(id)
	convert := func(attempt records.Attempt) yarnjson.Attempt { return yarnjson.NewAttempt(app, attempt) }
	return web.Reply(w, yarnjson.List("appAttempts", "appAttempt", app.Attempts, convert), err)
}

// attemptContainers returns the attempt in a request's path, and its live containers. Those
// include the ones that it took over from earlier attempts.
func (s *server) attemptContainers(r *http.Request, id records.ApplicationID) (records.AttemptID, []records.ContainerReport, error) {
	attempt, err := web.PathID(r, "attempt", records.ParseAttemptID)
	if err != nil {
		return attempt, nil, err
	}
	attempts, err := s.RM.Attempts(id)
	if err != nil {
		return attempt, nil, err
	}
	if !slices.ContainsFunc(attempts, func(known records.Attempt) bool { return known.ID == attempt }) {
		return attempt, nil, records.Refusal(records.ErrNotFound, "%s has no attempt %s", id, attempt)
	}
	reports, err := s.RM.Containers(id)
	isLater := func(report records.ContainerReport) bool { return report.Container.ID.Attempt.Number > attempt.Number }
	return attempt, slices.DeleteFunc(reports, isLater), err
}

func (s *server) yarnContainers(w http.ResponseWriter, r *http.Request, id records.ApplicationID) error {
	_, reports, err := s.attemptContainers(r, id)
	var containers yarnjson.Containers
	for _, report := range reports {
		containers.List = append(containers.List, yarnjson.NewContainer(report, time.Now()))
	}
	return web.Reply(w, containers, err)
}

func (s *server) yarnContainer(w http.ResponseWriter, r *http.Request, id records.ApplicationID) error {
	wanted, err := web.PathID(r, "container", records.ParseContainerID)
	if err != nil {
		return err
	}
	attempt, reports, err := s.attemptContainers(r, id)
	if err != nil {
		return err
	}
	for _, report := range reports {
		if report.Container.ID == wanted && wanted.Attempt == attempt {
			return web.Reply(w, yarnjson.Wrap("container", yarnjson.NewContainer(report, time.Now())), nil)
		}
	}
	return records.Refusal(records.ErrNotFound, "%s was not granted %s, or that container has ended", attempt, wanted)
}
