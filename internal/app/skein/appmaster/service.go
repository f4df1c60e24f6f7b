// Package appmaster answers the calls of skein.AppMaster from a master's state.
package appmaster

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/app/skein"
	"github.com/bobbin/bobbin/internal/app/skein/rpc"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

// Service answers for one attempt.
type Service struct {
	State  *state.State
	Logger hclog.Logger
	// Manifest says where the cluster's web proxy runs, and TrackingURL is the address that it calls.
	Manifest    *staging.Manifest
	TrackingURL string
}

// Calls returns the handler of all the calls.
func (s *Service) Calls() http.Handler {
	calls := http.NewServeMux()
	rpc.Unary(calls, rpc.MasterService+"shutdown", s.shutDown)
	rpc.Unary(calls, rpc.MasterService+"getApplicationSpec", s.getSpec)
	rpc.Unary(calls, rpc.MasterService+"SetProgress", s.setProgress)
	rpc.Unary(calls, rpc.MasterService+"getContainers", s.listInstances)
	rpc.Unary(calls, rpc.MasterService+"killContainer", s.removeInstance)
	rpc.Unary(calls, rpc.MasterService+"scale", s.scale)
	rpc.Unary(calls, rpc.MasterService+"addContainer", s.addInstance)
	s.addStoreCalls(calls)
	s.addPageCalls(calls)
	return calls
}

// change makes a change that has no answer.
func (s *Service) change(ctx context.Context, apply func(*reconcile.Reconciler) error) (*skeinpb.Empty, error) {
	return state.Change(ctx, s.State, func(parts state.Parts) (*skeinpb.Empty, error) { return &skeinpb.Empty{}, apply(parts.Reconciler) })
}

var outcomes = map[skeinpb.FinalStatus]api.FinalStatus{
	skeinpb.FinalStatus_FINAL_SUCCEEDED: api.Succeeded, skeinpb.FinalStatus_FINAL_FAILED: api.Failed, skeinpb.FinalStatus_FINAL_KILLED: api.Killed,
}

// shutDown shortens long diagnostics, as YARN would. To refuse them would leave the application running.
func (s *Service) shutDown(ctx context.Context, wanted *skeinpb.Shutdown) (*skeinpb.Empty, error) {
	status, known := outcomes[wanted.FinalStatus]
	if !known {
		return nil, records.Refusal(records.ErrInvalid, "the status must be SUCCEEDED, FAILED or KILLED")
	}
	diagnostics := cmp.Or(wanted.Diagnostics, "Shut down on request.")
	if extra := len(diagnostics) - api.MaxDiagnostics; extra > 0 {
		diagnostics = "(the start is left out) " + strings.ToValidUTF8(diagnostics[extra:], "")
	}
	return s.change(ctx, func(r *reconcile.Reconciler) error {
		r.End(api.Outcome{Status: status, Diagnostics: diagnostics})
		return nil
	})
}

func (s *Service) getSpec(ctx context.Context, _ *skeinpb.Empty) (*skeinpb.Spec, error) {
	return state.Read(ctx, s.State, func(parts state.Parts) (*skeinpb.Spec, error) { return skein.Message(parts.Reconciler.Spec()), nil })
}

func (s *Service) setProgress(ctx context.Context, progress *skeinpb.Progress) (*skeinpb.Empty, error) {
	return s.change(ctx, func(r *reconcile.Reconciler) error { return r.SetProgress(float64(progress.Fraction)) })
}
