package page

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"

	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/internal/web/layout"
)

// userCookie is where YARN's web proxy names the user who has logged in to it.
const userCookie = "proxy-user"

// Viewers says who may see the tracking page and the metrics.
type Viewers struct {
	Users []string
	// ProxyHosts are the only callers that are believed about who the user is, since anyone can
	// send the cookie. With none, nobody gets in.
	ProxyHosts []string
}

// Restrict returns a handler that passes on to tracking only the viewers' requests, and health checks.
func (v Viewers) Restrict(tracking http.Handler) http.Handler {
	proxies := &layout.Cache[[]netip.Addr]{Read: v.lookUpProxies}
	restricted := web.Public(func(w http.ResponseWriter, r *http.Request) {
		addresses, err := proxies.Get(r.Context())
		if err != nil {
			layout.Unavailable(w, err)
		} else if err := v.check(r, addresses); err != nil {
			http.Error(w, fmt.Sprintf("The application's acls show this page only to its owner and its ui_users, and %v.\n"+
				"The owner can see it with: bobbin ui APP", err), http.StatusForbidden)
		} else {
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

// lookUpProxies fails only if it finds no proxy at all, so that a retired host does not keep out the rest.
func (v Viewers) lookUpProxies(ctx context.Context) (addresses []netip.Addr, err error) {
	for _, host := range v.ProxyHosts {
		found, failure := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		for _, address := range found {
			addresses = append(addresses, address.Unmap())
		}
		err = errors.Join(err, failure)
	}
	if len(addresses) == 0 && err != nil {
		return nil, fmt.Errorf("cannot find YARN's web proxy: %w", err)
	}
	return addresses, nil
}

// check returns why a request is not a viewer's.
func (v Viewers) check(r *http.Request, proxies []netip.Addr) error {
	if len(proxies) == 0 {
		return errors.New("this cluster has no web proxy to say who you are")
	}
	if caller, err := netip.ParseAddrPort(r.RemoteAddr); err != nil || !slices.Contains(proxies, caller.Addr().Unmap()) {
		return errors.New("only YARN's web proxy can say who you are: open the tracking URL that bobbin status prints")
	}
	cookie, err := r.Cookie(userCookie)
	if err != nil {
		return errors.New("YARN's web proxy has not said who you are: log in to it, and open the tracking URL that bobbin status prints")
	}
	if user, err := url.QueryUnescape(cookie.Value); err != nil || user == "" || !slices.Contains(v.Users, user) {
		return fmt.Errorf("YARN's web proxy knows you as %.100q: log in to it as one of them", user)
	}
	return nil
}
