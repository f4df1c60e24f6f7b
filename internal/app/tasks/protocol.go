package tasks

import (
	"context"
	"net/http"
	"net/url"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

// Route is where, under api.Prefix, a worker PUTs each Turn.
const Route = "/services/{service}/workers/{container}"

// A Turn is a worker saying that it is free.
type Turn struct {
	// Number counts the worker's turns, so that the master can tell a repeat.
	Number int `json:"number"`
	// Finished is the outcome of its last task; absent on the first turn.
	Finished *Result `json:"finished,omitempty"`
}

// Result is how one run of a task ended.
type Result struct {
	Task int `json:"task"`
	Exit int `json:"exit"`
}

// Assignment answers a Turn.
type Assignment struct {
	// Task is absent when none is left, and the worker should exit.
	Task *int `json:"task,omitempty"`
	// Input is the task's line, as bytes because file names need not be UTF-8.
	Input []byte `json:"input,omitempty"`
}

// Handler serves Route for the given services, by name.
func Handler(services map[string]*Service) web.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		path := mux.Vars(r)
		service := services[path["service"]]
		if service == nil {
			return records.Refusal(records.ErrNotFound, "no service %q has tasks", path["service"])
		}
		container, err := records.ParseContainerID(path["container"])
		if err != nil {
			return records.Refusal(records.ErrInvalid, "%v", err)
		}
		var turn Turn
		if err := web.ReadJSON(w, r, api.MaxBodyBytes, &turn); err != nil {
			return err
		}
		assignment, err := service.TakeTurn(container.String(), turn)
		if err != nil {
			return err
		}
		return web.WriteJSON(w, http.StatusOK, assignment)
	}
}

// A TurnTaker carries a worker's turns to the master.
type TurnTaker func(context.Context, Turn) (Assignment, error)

// Remote returns the TurnTaker for one container of a service.
func Remote(master *client.Client, service, container string) TurnTaker {
	path := "/services/" + url.PathEscape(service) + "/workers/" + url.PathEscape(container)
	return func(ctx context.Context, turn Turn) (Assignment, error) {
		var assignment Assignment
		err := master.Call(ctx, http.MethodPut, path, turn, &assignment)
		return assignment, err
	}
}
