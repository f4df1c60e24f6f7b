package server

import (
	"context"

	"github.com/bobbin/bobbin/internal/app/skein/pages"
	"github.com/bobbin/bobbin/internal/app/state"
)

// Pages implements page.AddedPages.
func (s *Server) Pages(ctx context.Context) ([]pages.Page, error) {
	return state.Read(ctx, s.State, func(parts state.Parts) ([]pages.Page, error) { return parts.Pages.All(), nil })
}

// Page implements page.AddedPages.
func (s *Server) Page(ctx context.Context, route string) (pages.Page, error) {
	return state.Read(ctx, s.State, func(parts state.Parts) (pages.Page, error) { return parts.Pages.Get(route) })
}
