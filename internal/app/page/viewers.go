package page

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

const (
	// userCookie is where YARN's web proxy names the user who has logged in to it.
	userCookie    = "proxy-user"
	groupsTimeout = 10 * time.Second
)

// Each of these takes the reason why a caller is refused.
const (
	trackingRefusal = "This page is shown only to the application's owner and to those whom its acls name, and %v.\n" +
		"The owner can see it with: bobbin ui APP"
	addedRefusal = "An application's own pages are shown only to its owner and to those whom its acls admit, and %v."
)

// Viewers says who may see some of what the tracking port serves.
type Viewers struct {
	records.ACL
	// Proxy is the only caller that is believed about who the user is, since anyone can send the cookie.
	Proxy Proxy
}

// AdmitsEveryone reports whether an ACL has the name that stands for all users.
func AdmitsEveryone(acl records.ACL) bool {
	return slices.Contains(acl.Users, "*") || slices.Contains(acl.Groups, "*")
}

// Restrict returns a handler that passes on to tracking only the viewers' requests, and health checks.
func (v Viewers) Restrict(tracking http.Handler) http.Handler {
	if AdmitsEveryone(v.ACL) {
		return tracking
	}
	admit := v.gate(trackingRefusal)
	restricted := web.Public(func(w http.ResponseWriter, r *http.Request) {
		if admit(w, r) {
			tracking.ServeHTTP(w, r)
		}
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == healthPath {
			tracking.ServeHTTP(w, r)
		} else {
			restricted.ServeHTTP(w, r)
		}
	})
}

// gate returns a function that reports whether a request is a viewer's, and answers it if it is not.
func (v Viewers) gate(refusal string) func(http.ResponseWriter, *http.Request) bool {
	isProxy := v.Proxy.recognizer()
	return func(w http.ResponseWriter, r *http.Request) bool {
		fromProxy, err := isProxy(r)
		status := http.StatusForbidden
		switch {
		case err != nil:
			templates.Unavailable(w, r, "the master", err)
			return false
		case AdmitsEveryone(v.ACL) && (fromProxy || len(v.Proxy.URLs) == 0):
		case fromProxy:
			err = v.check(r)
		case len(v.Proxy.URLs) == 0:
			err = errors.New("this cluster has no web proxy to say who you are")
		default:
			w.Header().Set("Location", v.Proxy.redirect(r))
			status, err = http.StatusFound, errors.New("only YARN's web proxy can say who you are: open the tracking URL that bobbin status prints")
		}
		if err != nil {
			http.Error(w, fmt.Sprintf(refusal, err), status)
		}
		return err == nil
	}
}

// check returns why a request of the proxy's is not a viewer's.
func (v Viewers) check(r *http.Request) error {
	var user string
	if cookie, err := r.Cookie(userCookie); err == nil {
		user, _ = url.QueryUnescape(cookie.Value)
	}
	if user == "" {
		return errors.New("YARN's web proxy has not said who you are: log in to it, and open the tracking URL that bobbin status prints")
	}
	if slices.Contains(v.Users, user) {
		return nil
	}
	if len(v.Groups) > 0 {
		groups, err := groupsOf(r.Context(), user)
		if slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(v.Groups, group) }) {
			return nil
		} else if err != nil {
			return fmt.Errorf("YARN's web proxy knows you as %.100q, whose groups the master's node cannot list", user)
		}
	}
	return fmt.Errorf("YARN's web proxy knows you as %.100q: log in to it as one of them", user)
}

// groupsOf asks the node, as Hadoop does by default. Package os/user would miss the groups that come
// from a directory, such as LDAP. If one group has no name, it returns the rest with an error.
func groupsOf(ctx context.Context, user string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, groupsTimeout)
	defer cancel()
	names, err := exec.CommandContext(ctx, "id", "-Gnz", "--", user).Output()
	return strings.FieldsFunc(string(names), func(r rune) bool { return r == 0 }), err
}
