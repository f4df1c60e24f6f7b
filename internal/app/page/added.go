package page

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/skein/pages"
	"github.com/bobbin/bobbin/internal/web"
)

const (
	targetDialTimeout = 10 * time.Second
	targetIdleTimeout = 30 * time.Second
	maxIdleTargets    = 16
	// maxTargetHeaderBytes keeps a page's server from filling the master's memory.
	maxTargetHeaderBytes = 64 << 10
)

var (
	// credentialHeaders are not passed to a page's server. A browser sends them to a whole host, so they
	// may belong to any other service there. YARN's web proxy passes on none of the browser's either.
	credentialHeaders = []string{"Authorization", "Cookie"}
	// hostWideHeaders are not passed back, since with them one page would change what a browser does at
	// the resource manager's other addresses, or at those of the user's own machine.
	hostWideHeaders = []string{"Set-Cookie", "Service-Worker-Allowed", "Clear-Site-Data", "Strict-Transport-Security", "Alt-Svc"}
)

// AddedPages is the pages that an application has added to its tracking page. A [Master] that has
// these methods gets links to them.
type AddedPages interface {
	Pages(ctx context.Context) ([]pages.Page, error)
	Page(ctx context.Context, route string) (pages.Page, error)
}

// linkedPages returns those of an application's pages that have a link name, in order of that.
func linkedPages(ctx context.Context, app Master) ([]pages.Page, error) {
	added, has := app.(AddedPages)
	if !has {
		return nil, nil
	}
	all, err := added.Pages(ctx)
	linked := slices.DeleteFunc(all, func(p pages.Page) bool { return p.LinkName == "" })
	slices.SortFunc(linked, func(a, b pages.Page) int { return strings.Compare(a.LinkName, b.LinkName) })
	return linked, err
}

// WithAdded returns a handler that serves the added pages to their viewers, and leaves any other path
// to tracking. Where the cluster has a web proxy, they are served only through that, even if everyone is a
// viewer, since its login may be all that guards them.
func WithAdded(tracking http.Handler, added AddedPages, viewers Viewers, errorLog *log.Logger) http.Handler {
	relay := &relay{added: added, behindProxy: len(viewers.Proxy.URLs) > 0, errorLog: errorLog, transport: &http.Transport{
		// Proxy is left unset, so that HTTP_PROXY has no say in where a call goes.
		DialContext: (&net.Dialer{Timeout: targetDialTimeout}).DialContext, TLSHandshakeTimeout: targetDialTimeout,
		MaxIdleConns: maxIdleTargets, MaxIdleConnsPerHost: maxIdleTargets, IdleConnTimeout: targetIdleTimeout,
		MaxResponseHeaderBytes: maxTargetHeaderBytes, DisableCompression: true,
	}}
	var relayed http.Handler = web.Relay(viewers.gate(addedRefusal), relay)
	if !relay.behindProxy {
		// The master is then on the user's own machine, where any site that they visit could call it.
		relayed = web.LocalOnly(relayed)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.EscapedPath(), pages.Prefix+"/") {
			relayed.ServeHTTP(w, r)
		} else {
			tracking.ServeHTTP(w, r)
		}
	})
}

// relay passes calls on to the servers of added pages.
type relay struct {
	added       AddedPages
	behindProxy bool
	transport   http.RoundTripper
	errorLog    *log.Logger
}

func (y *relay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request, err := pages.ParseRequest(r.URL)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var located *url.URL
	page, err := y.added.Page(r.Context(), request.Route)
	if err == nil {
		located, err = page.Locate(request)
	}
	if errors.Is(err, pages.ErrMissing) {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	(&httputil.ReverseProxy{
		Transport: y.transport, ErrorLog: y.errorLog,
		Rewrite: func(call *httputil.ProxyRequest) { readdress(call, located) },
		ModifyResponse: func(reply *http.Response) error {
			for _, name := range hostWideHeaders {
				reply.Header.Del(name)
			}
			return y.relocate(reply, page, request)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, fmt.Sprintf("The master cannot show the page %q: %v", page.Route, err), http.StatusBadGateway)
		},
	}).ServeHTTP(w, r)
}

// readdress makes a call look as if the browser had made it at the page's own server, with no credentials.
func readdress(call *httputil.ProxyRequest, located *url.URL) {
	call.Out.URL, call.Out.Host = located, ""
	for _, name := range credentialHeaders {
		call.Out.Header.Del(name)
	}
	// Tornado, and so Dask and Jupyter, refuse a WebSocket whose Origin is not their own Host.
	if strings.EqualFold(call.In.Header.Get("Origin"), "http://"+call.In.Host) {
		call.Out.Header.Set("Origin", located.Scheme+"://"+located.Host)
	}
}

// relocate points a reply's Location at the page's address on the master. It refuses a redirect to anywhere
// else if YARN's web proxy would get it, since that follows redirects itself, in the viewer's name.
func (y *relay) relocate(reply *http.Response, page pages.Page, request pages.Request) error {
	to, err := reply.Location()
	if errors.Is(err, http.ErrNoLocation) {
		return nil
	} else if err != nil {
		return err
	}
	location, inside := page.Redirect(request, to)
	if !inside {
		location = to.String()
		if y.behindProxy && reply.StatusCode/100 == 3 {
			return fmt.Errorf("it redirects to %s, which is outside its target", location)
		}
	}
	reply.Header.Set("Location", location)
	return nil
}
