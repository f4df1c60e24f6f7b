package server

import (
	"net/http"
	"slices"

	"github.com/bobbin/bobbin/internal/app/page"
	"github.com/bobbin/bobbin/records"
)

// trackingPage returns the page, restricted as the spec and the cluster say. If the master cannot
// tell where the web proxy runs, a restricted page is closed and the application goes on.
func (s *Server) trackingPage() http.Handler {
	acl := s.viewACL()
	if admitsEveryone(acl) {
		return page.Tracking(s)
	}
	proxies, _, err := s.Manifest.WebProxies()
	if err != nil {
		s.Logger.Warn("the tracking page is closed to everyone", "error", err)
	}
	proxy := page.Proxy{URLs: proxies, Application: s.Container.Attempt.Application, Authenticated: s.TrackingTLS != nil}
	return page.Viewers{ACL: acl, Proxy: proxy}.Restrict(page.Tracking(s))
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
	if admitsEveryone(administrators) {
		administrators = records.ACL{}
	}
	return records.ACL{
		Users:  slices.Concat([]string{s.Manifest.User}, acls.UIUsers, acls.ViewUsers, administrators.Users),
		Groups: slices.Concat(acls.ViewGroups, administrators.Groups),
	}
}

func admitsEveryone(acl records.ACL) bool {
	return slices.Contains(acl.Users, "*") || slices.Contains(acl.Groups, "*")
}
