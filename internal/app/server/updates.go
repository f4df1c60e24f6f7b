package server

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

// rolloutCommand is command for the calls that begin a rollout. Their bodies and replies can be as large
// as a spec, so few replies are remembered, and none that has changed nothing.
func rolloutCommand[Body any](s *Server, apply func(state.Parts, *http.Request, Body) (api.Plan, error)) web.Handler {
	return once(s, api.MaxUpdateBytes, func(parts state.Parts, r *http.Request, body Body, key, digest string) (json.RawMessage, error) {
		return parts.Plans.Once(key, digest, func() (json.RawMessage, bool, error) {
			plan, err := apply(parts, r, body)
			if err != nil {
				return nil, false, err
			}
			if plan.Rollout != nil {
				s.Logger.Info("rolling out", "kind", plan.Rollout.Kind, "state", plan.Rollout.State, "from", plan.Rollout.From, "to", plan.Rollout.To)
			}
			reply, err := json.Marshal(plan)
			return reply, plan.Rollout != nil, err
		})
	})
}

func (s *Server) update(parts state.Parts, _ *http.Request, update api.Update) (api.Plan, error) {
	wanted, err := readSpec(update.Spec)
	if err != nil {
		return api.Plan{}, records.Refusal(records.ErrInvalid, "the spec: %v", err)
	}
	return parts.Reconciler.Update(wanted, update, s.Cluster.Maximum(), parts.Now)
}

// readSpec checks a spec that a caller has sent.
func readSpec(encoded json.RawMessage) (*spec.Spec, error) {
	wanted, err := spec.FromJSON(encoded)
	if err != nil {
		return nil, err
	}
	// What the check would look for on the submitter's machine must be staged, or as it was.
	checked := *wanted
	checked.Services = maps.Clone(wanted.Services)
	files := []map[string]spec.File{wanted.Master.Files}
	for name, service := range wanted.Services {
		if service == nil {
			continue
		}
		if files = append(files, service.Files); service.Tasks.IsShipped() {
			checked.Services[name] = new(*service)
			checked.Services[name].Tasks = &spec.Tasks{Count: 1}
		}
	}
	for _, named := range files {
		for _, name := range slices.Sorted(maps.Keys(named)) {
			if named[name].Staged == nil {
				return nil, records.Refusal(records.ErrInvalid, `the file %q has not been staged; "bobbin update" does that`, name)
			}
		}
	}
	return wanted, specfile.Check(&checked)
}

func rollBack(parts state.Parts, _ *http.Request, _ struct{}) (api.Plan, error) {
	return parts.Reconciler.Rollback(parts.Now)
}

func restart(parts state.Parts, r *http.Request, _ struct{}) (api.Plan, error) {
	return parts.Reconciler.Restart(mux.Vars(r)["service"], parts.Now)
}

func (s *Server) getRollout(w http.ResponseWriter, r *http.Request) error {
	number, _ := strconv.Atoi(mux.Vars(r)["rollout"]) // A number out of range is clamped, and then not found.
	return longPoll(s, w, r, func(api.Status) (api.Rollout, bool, error) {
		rollout, err := state.Read(r.Context(), s.State, func(parts state.Parts) (api.Rollout, error) { return parts.Reconciler.Rollout(number) })
		return rollout, rollout.State.Ended(), err
	})
}
