package server

import (
	"net/http"
	"slices"

	"github.com/bobbin/bobbin/internal/app/page"
	"github.com/bobbin/bobbin/internal/staging"
)

// trackingPage returns the page, restricted as the spec's acls say. If the master cannot tell who
// the owner is or where the web proxy runs, the page is closed and the application goes on.
func (s *Server) trackingPage() http.Handler {
	acls := s.Spec.ACLs
	if !acls.Enable || slices.Contains(acls.UIUsers, "*") {
		return page.Tracking(s)
	}
	var viewers page.Viewers
	manifest, err := staging.Current()
	if err == nil {
		viewers.Users = append(slices.Clone(acls.UIUsers), manifest.User)
		viewers.ProxyHosts, err = manifest.WebProxyHosts()
	}
	if err != nil {
		s.Logger.Warn("the tracking page is closed to everyone", "error", err)
	}
	return viewers.Restrict(page.Tracking(s))
}
