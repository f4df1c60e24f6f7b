package server

import (
	"context"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/skein"
	"github.com/bobbin/bobbin/internal/app/skein/pages"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/records"
)

// Status implements page.Master.
func (s *Server) Status(ctx context.Context) (api.Status, error) {
	status, _, err := s.State.Status(ctx)
	return status, err
}

// Containers implements page.Master.
func (s *Server) Containers(ctx context.Context, service string, ended bool) ([]api.Container, error) {
	return state.ReadToTheEnd(ctx, s.State, func(parts state.Parts) ([]api.Container, error) {
		return parts.Reconciler.Containers(service, ended)
	})
}

// Why implements page.Master. It asks the cluster only if something is pending there.
func (s *Server) Why(ctx context.Context) ([]api.Wait, error) {
	asking, err := state.ReadToTheEnd(ctx, s.State, func(parts state.Parts) (bool, error) { return parts.Reconciler.Asking(), nil })
	if err != nil {
		return nil, err
	}
	var explanation records.Explanation
	if asking && !s.State.Finished() {
		explanation = s.Cluster.Explain(ctx)
	}
	return state.ReadToTheEnd(ctx, s.State, func(parts state.Parts) ([]api.Wait, error) {
		return parts.Reconciler.Why(explanation, parts.Now), nil
	})
}

// Endpoints implements page.Master.
func (s *Server) Endpoints(ctx context.Context) ([]api.Endpoint, error) {
	return state.ReadToTheEnd(ctx, s.State, func(parts state.Parts) ([]api.Endpoint, error) {
		list, err := parts.Reconciler.Endpoints("")
		return list.Endpoints, err
	})
}

// HasEnded implements page.Tracked. Under Skein's rules, a failure may instead be left to the next attempt.
func (s *Server) HasEnded() bool {
	if !s.State.Finished() {
		return false
	}
	status, err := s.Status(context.Background())
	return err == nil && skein.InheritanceOf(s.Spec, int(s.Container.Attempt.Number)+1, status.Outcome, false) != skein.Nothing
}

// Pages implements page.AddedPages.
func (s *Server) Pages(ctx context.Context) ([]pages.Page, error) {
	return state.ReadToTheEnd(ctx, s.State, func(parts state.Parts) ([]pages.Page, error) { return parts.Pages.All(), nil })
}

// Page implements page.AddedPages.
func (s *Server) Page(ctx context.Context, route string) (pages.Page, error) {
	return state.Read(ctx, s.State, func(parts state.Parts) (pages.Page, error) { return parts.Pages.Get(route) })
}
