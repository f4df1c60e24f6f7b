package server

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/internal/app/tasks/inputs"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

// enqueueBody is an api.Enqueue as it is read.
type enqueueBody struct {
	Inputs []exactText `json:"inputs"`
	Close  bool        `json:"close"`
}

// exactText refuses bytes that are not UTF-8, which a plain string would have replaced without a word.
type exactText string

func (t *exactText) UnmarshalJSON(data []byte) error {
	if !utf8.Valid(data) {
		return errors.New("an input is not UTF-8 text")
	}
	return json.Unmarshal(data, (*string)(t))
}

func enqueue(parts state.Parts, r *http.Request, body enqueueBody, key, digest string) (json.RawMessage, error) {
	return parts.Enqueues.Once(key, digest, func() (json.RawMessage, bool, error) {
		add := api.Enqueue{Inputs: make([]string, len(body.Inputs)), Close: body.Close}
		for i, input := range body.Inputs {
			add.Inputs[i] = string(input)
			if err := inputs.Check(add.Inputs[i]); err != nil {
				return nil, false, records.Refusal(records.ErrInvalid, "inputs[%d] %v, so no task was added: %.40q", i, err, input)
			}
		}
		added, err := parts.Reconciler.Enqueue(mux.Vars(r)["service"], add, callerOf(r).container)
		if err != nil {
			return nil, false, err
		}
		reply, err := json.Marshal(added)
		return reply, added.Count > 0, err
	})
}

// getEnqueued repeats the reply to an earlier call, for a caller that has its key but not its exact body.
func (s *Server) getEnqueued(w http.ResponseWriter, r *http.Request) error {
	key := mux.Vars(r)["key"]
	reply, err := state.Read(r.Context(), s.State, func(parts state.Parts) (json.RawMessage, error) { return parts.Enqueues.Kept(key), nil })
	if err == nil && reply == nil {
		return records.Refusal(records.ErrNotFound, "none of the last %d calls that added tasks had the key %.128q", api.KeptEnqueues, key)
	}
	return web.Reply(w, reply, err)
}

// getTaskStates is not a longPoll, because it looks again only when enough of the service's tasks have
// finished. A look takes time for each task, and makes the loop write results that could have waited.
func (s *Server) getTaskStates(w http.ResponseWriter, r *http.Request) error {
	first, firstErr := web.QueryInt(r, "first", 0)
	count, countErr := web.QueryInt(r, "count", 1)
	if err := errors.Join(firstErr, countErr); err != nil {
		return err
	}
	waiting, cancel, err := s.waitLimit(r)
	if err != nil {
		return err
	}
	defer cancel()
	service := mux.Vars(r)["service"]
	for lookAt := 0; ; {
		status, changed, err := s.State.Status(r.Context())
		if err != nil {
			return err
		}
		if finished := finishedTasks(status, service); finished >= lookAt || waiting.Err() != nil {
			states, err := s.taskStates(r.Context(), service, int(first), int(count))
			if err != nil || states.Unfinished == 0 || waiting.Err() != nil {
				return web.Reply(w, states, err)
			}
			lookAt = finished + states.Unfinished
		}
		select {
		case <-changed:
		case <-waiting.Done():
		}
	}
}

func finishedTasks(status api.Status, service string) int {
	for _, s := range status.Services {
		if s.Name == service && s.Tasks != nil {
			return s.Tasks.Succeeded + s.Tasks.Failed
		}
	}
	return 0
}

// taskStates also answers after the application's last step, when nothing more becomes durable. No result
// is taken once there is an outcome, so what it has seen by then is what that step saved.
func (s *Server) taskStates(ctx context.Context, service string, first, count int) (states api.TaskStates, refusal error) {
	_, err := state.Read(ctx, s.State, func(parts state.Parts) (done, error) {
		states, refusal = parts.Reconciler.TaskStates(service, first, count)
		return done{}, nil
	})
	if err != nil {
		if status, _, _ := s.State.Status(ctx); status.Outcome == nil || s.ended.Err() == nil {
			return api.TaskStates{}, err
		}
	}
	return states, refusal
}

// getServiceLog sends the master's record of the tasks. Containers cannot fetch it from the master's
// node, since they have no credential for the cluster.
func (s *Server) getServiceLog(w http.ResponseWriter, _ *http.Request) error {
	if s.ServiceLog == "" {
		return records.Refusal(records.ErrNotFound, "this master has no log folder, and so no record of the tasks")
	}
	file, err := os.Open(s.ServiceLog)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(info.Size(), 10))
	_, _ = io.CopyN(w, file, info.Size()) // The caller sees a reply that is too short, and calls again.
	return nil
}

// tasksOrControl guards the routes to containers' logs. Like the store, tasks' runs and output are for any
// of the application's containers. All other logs need control.
func (s *Server) tasksOrControl(next web.Handler) web.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		path := mux.Vars(r)
		if !callerOf(r).control && slices.Contains([]string{"", logs.TaskIndexFile, logs.Stdout, logs.Stderr}, path["file"]) {
			container, err := s.container(r.Context(), path["container"])
			if errors.Is(err, records.ErrUnavailable) {
				return err
			}
			if service := s.Spec.Services[container.Service]; service != nil && service.Tasks != nil {
				return next(w, r)
			}
		}
		return needsControl(next)(w, r)
	}
}
