package appmaster

import (
	"context"
	"errors"
	"net/http"

	"connectrpc.com/connect"

	"github.com/bobbin/bobbin/internal/app/skein/pages"
	"github.com/bobbin/bobbin/internal/app/skein/rpc"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/internal/app/state"
)

func (s *Service) addPageCalls(calls *http.ServeMux) {
	rpc.Unary(calls, rpc.MasterService+"AddProxy", s.addPage)
	rpc.Unary(calls, rpc.MasterService+"RemoveProxy", s.removePage)
	rpc.Unary(calls, rpc.MasterService+"GetProxies", s.listPages)
	rpc.Unary(calls, rpc.MasterService+"UiInfo", s.webAddresses)
}

func (s *Service) addPage(ctx context.Context, page *skeinpb.Page) (*skeinpb.Empty, error) {
	return s.changePages(ctx, func(table *pages.Table) error {
		return table.Add(pages.Page{Route: page.Route, Target: page.Target, LinkName: page.LinkName})
	})
}

func (s *Service) removePage(ctx context.Context, page *skeinpb.Route) (*skeinpb.Empty, error) {
	return s.changePages(ctx, func(table *pages.Table) error { return table.Remove(page.Route) })
}

func (s *Service) changePages(ctx context.Context, apply func(*pages.Table) error) (*skeinpb.Empty, error) {
	done, err := state.Change(ctx, s.State, func(parts state.Parts) (*skeinpb.Empty, error) { return &skeinpb.Empty{}, apply(parts.Pages) })
	switch {
	case errors.Is(err, pages.ErrTaken):
		return nil, connect.NewError(connect.CodeAlreadyExists, err)
	case errors.Is(err, pages.ErrMissing), errors.Is(err, pages.ErrFull):
		return nil, connect.NewError(connect.CodeFailedPrecondition, err)
	}
	return done, err
}

func (s *Service) listPages(ctx context.Context, _ *skeinpb.Empty) (*skeinpb.PageList, error) {
	return state.Read(ctx, s.State, func(parts state.Parts) (*skeinpb.PageList, error) {
		list := &skeinpb.PageList{}
		for _, page := range parts.Pages.All() {
			list.Pages = append(list.Pages, &skeinpb.Page{Route: page.Route, Target: page.Target, LinkName: page.LinkName})
		}
		return list, nil
	})
}

// webAddresses gives the tracking page's address at each place where YARN's web proxy may run, or its own
// if the cluster has no proxy. Each ends with a slash, which the client cuts off to add a page's path.
func (s *Service) webAddresses(context.Context, *skeinpb.Empty) (*skeinpb.WebAddresses, error) {
	proxies, _, err := s.Manifest.WebProxies()
	if err != nil {
		return nil, err
	}
	answer := &skeinpb.WebAddresses{PagePrefix: pages.Prefix}
	for _, proxy := range proxies {
		answer.Addresses = append(answer.Addresses, proxy.JoinPath("proxy", s.Manifest.Application.String()).String()+"/")
	}
	if len(proxies) == 0 {
		answer.Addresses = []string{s.TrackingURL}
	}
	return answer, nil
}
