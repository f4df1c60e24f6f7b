package page

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/skein/pages"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

var (
	everyone      = records.ACL{Users: []string{"*"}}
	proxyHere     = Proxy{URLs: []*url.URL{{Scheme: "http", Host: "127.0.0.1:8088"}}}
	proxyFarAway  = Proxy{URLs: []*url.URL{{Scheme: "http", Host: "127.0.0.2:8088"}}}
	withoutAProxy = Viewers{ACL: everyone}
)

// appWithPages is an application that has nothing else.
type appWithPages struct{ *pages.Table }

func (appWithPages) Status(context.Context) (api.Status, error) { return api.Status{}, nil }
func (appWithPages) Why(context.Context) ([]api.Wait, error)    { return nil, nil }
func (appWithPages) Containers(context.Context, string, bool) ([]api.Container, error) {
	return nil, nil
}
func (appWithPages) Endpoints(context.Context) ([]api.Endpoint, error) { return nil, nil }
func (appWithPages) HasEnded() bool                                    { return false }
func (a appWithPages) Pages(context.Context) ([]pages.Page, error)     { return a.All(), nil }
func (a appWithPages) Page(_ context.Context, route string) (pages.Page, error) {
	return a.Get(route)
}

// trackingPort serves added pages, and returns its address.
func trackingPort(t *testing.T, viewers Viewers, added ...pages.Page) string {
	table, err := pages.New(nil)
	require.NoError(t, err)
	for _, page := range added {
		require.NoError(t, table.Add(page))
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := web.NewServer(WithAdded(NewTracking(appWithPages{table}, nil), appWithPages{table}, viewers, nil), nil)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return "http://" + listener.Addr().String()
}

// servedBy returns the page "p", whose target is the folder /dir/ of a new server.
func servedBy(t *testing.T, handler http.HandlerFunc) pages.Page {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return pages.Page{Route: "p", Target: server.URL + "/dir/"}
}

type received struct {
	status int
	header http.Header
	body   string
}

// call sends a GET, or a POST if there is a body, and follows no redirect.
func call(t *testing.T, address, body string, header http.Header) received {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	r, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	require.NoError(t, err)
	if header != nil {
		r.Header, r.Host = header, header.Get("Host")
	}
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	require.NoError(t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	return received{reply.StatusCode, reply.Header, string(text)}
}

func TestAPageGetsTheCallButNoCredentials(t *testing.T) {
	page := servedBy(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Set-Cookie", "hadoop.auth=other; Path=/")
		w.Header().Set("Service-Worker-Allowed", "/")
		w.Header().Set("ETag", r.Header.Get("If-Match"))
		w.WriteHeader(http.StatusTeapot)
		fmt.Fprintf(w, "%s http://%s%s %s [%s%s]", r.Method, r.Host, r.RequestURI, body, r.Header.Get("Cookie"), r.Header.Get("Authorization"))
	})
	reply := call(t, trackingPort(t, Viewers{everyone, proxyHere}, page)+"/pages/p/a%2Fb?user.name=alice", "text", http.Header{
		"Host": {"elsewhere"}, "Cookie": {"proxy-user=alice; hadoop.auth=secret"}, "Authorization": {"Negotiate secret"}, "If-Match": {"7"},
	})
	assert.Equal(t, http.StatusTeapot, reply.status)
	assert.Equal(t, "POST "+page.Target+"a%2Fb?user.name=alice text []", reply.body)
	assert.Equal(t, "7", reply.header.Get("ETag"))
	assert.NotContains(t, reply.header, "Set-Cookie")
	assert.NotContains(t, reply.header, "Service-Worker-Allowed")
}

func TestWhoReachesAnAddedPage(t *testing.T) {
	page := servedBy(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") })
	down := pages.Page{Route: "down", Target: closedAddress().String() + "?token=hunter2"}
	alice, asAlice := records.ACL{Users: []string{"alice"}}, http.Header{"Cookie": {"proxy-user=alice"}}
	for _, test := range []struct {
		viewers Viewers
		path    string
		header  http.Header
		status  int
		want    string
	}{
		{Viewers{alice, proxyHere}, "p/", asAlice, 200, "served"},
		{Viewers{alice, proxyHere}, "p/", http.Header{"Cookie": {"proxy-user=bob"}}, 403, `knows you as "bob"`},
		{Viewers{alice, proxyHere}, "missing/", nil, 403, "has not said who you are"},
		{Viewers{alice, proxyFarAway}, "p/", asAlice, 302, "only YARN's web proxy"},
		{Viewers{everyone, proxyHere}, "p/", nil, 200, "served"},
		{Viewers{everyone, proxyFarAway}, "p/", nil, 302, "only YARN's web proxy"},
		{Viewers{ACL: alice}, "p/", asAlice, 403, "no web proxy"},
		{withoutAProxy, "p/", nil, 200, "served"},
		{withoutAProxy, "p/", http.Header{"Host": {"other.example"}}, 403, "foreign"},
		{withoutAProxy, "p/", http.Header{"Origin": {"http://other.example"}}, 403, "foreign"},
		{withoutAProxy, "p/%2e%2e/", nil, 400, "must not have"},
		{withoutAProxy, "missing/", nil, 404, `no page has the route "missing"`},
		{withoutAProxy, "down/", nil, 502, `cannot show the page "down"`},
	} {
		reply := call(t, trackingPort(t, test.viewers, page, down)+"/pages/"+test.path, "", test.header)
		assert.Equal(t, test.status, reply.status, "%+v", test)
		assert.Contains(t, reply.body, test.want)
		assert.NotContains(t, reply.body, "hunter2")
	}
}

func TestTheWebProxyIsRedirectedOnlyWithinAPage(t *testing.T) {
	page := servedBy(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.URL.RawQuery, http.StatusFound) })
	proxied, direct := trackingPort(t, Viewers{everyone, proxyHere}, page), trackingPort(t, withoutAProxy, page)
	assert.Equal(t, "./../p/status", call(t, proxied+"/pages/p/?/dir/status", "", nil).header.Get("Location"))

	outside := strings.TrimSuffix(page.Target, "dir/") + "login"
	assert.Equal(t, outside, call(t, direct+"/pages/p/?/login", "", nil).header.Get("Location"))
	refused := call(t, proxied+"/pages/p/?/login", "", nil)
	assert.Equal(t, http.StatusBadGateway, refused.status)
	assert.Contains(t, refused.body, "it redirects to "+outside)
}

func TestAReplyIsPassedOnAsItComes(t *testing.T) {
	page := servedBy(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "first")
		assert.NoError(t, http.NewResponseController(w).Flush())
		<-r.Context().Done()
	})
	address := trackingPort(t, withoutAProxy, page)
	for range 5 { // These are more than may render the tracking page at once.
		reply, err := http.Get(address + "/pages/p/")
		require.NoError(t, err)
		defer reply.Body.Close()
		line, err := bufio.NewReader(reply.Body).ReadString('\n')
		require.NoError(t, err)
		assert.Equal(t, "first\n", line)
	}
}

func TestAWebSocketIsPassedOnFromThePagesOwnOrigin(t *testing.T) {
	page := servedBy(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "http://"+r.Host, r.Header.Get("Origin"))
		conn, _, err := http.NewResponseController(w).Hijack()
		if assert.NoError(t, err) {
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
			_, _ = io.CopyN(conn, conn, 4)
		}
	})
	address := trackingPort(t, withoutAProxy, page)
	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address+"/pages/p/ws", nil)
	require.NoError(t, err)
	r.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Origin": {address}}
	reply, err := http.DefaultClient.Do(r)
	require.NoError(t, err)
	defer reply.Body.Close()
	require.Equal(t, []string{"Upgrade"}, reply.Header["Connection"])
	fmt.Fprint(reply.Body.(io.Writer), "ping")
	echoed, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	assert.Equal(t, "ping", string(echoed))
}

func TestTheTrackingPageLinksToPagesThatHaveAName(t *testing.T) {
	address := trackingPort(t, withoutAProxy,
		pages.Page{Route: `"><b>`, Target: "http://worker/?token=hunter2", LinkName: "<i>Logs"},
		pages.Page{Route: "unnamed", Target: "http://worker/"})
	shown := call(t, address, "", nil).body
	assert.Contains(t, shown, `<a href="./pages/%22%3E%3Cb%3E/">&lt;i&gt;Logs</a>`)
	assert.NotContains(t, shown, "unnamed")
	assert.NotContains(t, shown, "hunter2")
}
