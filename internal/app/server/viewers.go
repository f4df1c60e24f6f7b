package server

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/app/page"
	"github.com/bobbin/bobbin/records"
)

// trackingPage returns the page, and a handler of that and those that the application adds, restricted as the spec and the
// cluster say. If the master cannot tell where the web proxy runs, all that needs it is closed and the
// application goes on.
func (s *Server) trackingPage() (*page.Tracking, http.Handler) {
	proxies, _, err := s.Manifest.WebProxies()
	proxy := page.Proxy{URLs: proxies, Application: s.Container.Attempt.Application, Authenticated: s.TrackingTLS != nil}
	var cluster *url.URL
	if len(proxies) == 0 && err == nil {
		cluster, _ = url.Parse(s.Manifest.Cluster) // Without it, an open page only says that its master has gone.
	}
	own := page.NewTracking(s, cluster)
	tracking := page.Viewers{ACL: s.viewACL(), Proxy: proxy}.Restrict(own)
	if err != nil {
		s.Logger.Warn("added pages are closed to everyone, and so is the tracking page if it has ACLs", "error", err)
		return own, tracking
	}
	errorLog := s.Logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug})
	return own, page.WithAdded(tracking, s, page.Viewers{ACL: s.addedPagesACL(), Proxy: proxy}, errorLog)
}

// addedPagesACL returns who may use the application's own pages. Those may do more than show it, as a
// notebook does, so the spec's view lists give no right to them.
func (s *Server) addedPagesACL() records.ACL {
	if !s.Spec.ACLs.Enable {
		return s.viewACL()
	}
	return records.ACL{Users: append([]string{s.Manifest.User}, s.Spec.ACLs.UIUsers...)}
}

// viewACL returns who may see the page. The view ACL that YARN returns at registration is the one
// that was submitted, which came from the spec.
func (s *Server) viewACL() records.ACL {
	acls := s.Spec.ACLs
	administrators, enforced := s.Manifest.Administrators()
	if !acls.Enable {
		if !enforced {
			return records.ACL{Users: []string{"*"}}
		}
		return records.ACL{Users: append(administrators.Users, s.Manifest.User), Groups: administrators.Groups}
	}
	// By default everyone is an administrator, which would undo what the spec asks for.
	if page.AdmitsEveryone(administrators) {
		administrators = records.ACL{}
	}
	return records.ACL{
		Users:  slices.Concat([]string{s.Manifest.User}, acls.UIUsers, acls.ViewUsers, administrators.Users),
		Groups: slices.Concat(acls.ViewGroups, administrators.Groups),
	}
}
