package page

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/user"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

func visit(viewers Viewers, path, from, cookie string) *httptest.ResponseRecorder {
	r, reply := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	r.RemoteAddr = from
	r.Header.Set("Cookie", cookie)
	r.Header.Set("X-Forwarded-For", "127.0.0.2")
	viewers.Restrict(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte("shown"))
	})).ServeHTTP(reply, r)
	return reply
}

// closedAddress returns a URL at which nothing listens any more.
func closedAddress() *url.URL {
	server := httptest.NewServer(nil)
	defer server.Close()
	return &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}
}

func TestOnlyTheProxyCanNameAViewer(t *testing.T) {
	const proxy, other = "127.0.0.2:4000", "127.0.0.3:4000"
	acl := records.ACL{Users: []string{"alice", "bob@EXAMPLE.COM", ""}}
	viewers := Viewers{acl, Proxy{URLs: []*url.URL{closedAddress(), {Host: "127.0.0.2:8088"}}}}
	overTLS := Viewers{acl, Proxy{URLs: viewers.Proxy.URLs, Authenticated: true}}
	for _, test := range []struct {
		viewers            Viewers
		path, from, cookie string
		status             int
		want               string
	}{
		{viewers, "/", proxy, "proxy-user=alice", 200, "shown"},
		{viewers, "/metrics", "[::ffff:127.0.0.2]:4000", "theme=dark; proxy-user=bob%40EXAMPLE.COM", 200, "shown"},
		{viewers, "/healthz", other, "", 200, "shown"},
		{viewers, "/", proxy, "proxy-user=dr.who", 403, `knows you as "dr.who"`},
		{viewers, "/", proxy, "", 403, "has not said who you are"},
		{viewers, "/", proxy, "proxy-user=", 403, "has not said who you are"},
		{viewers, "/", other, "proxy-user=alice", 302, "only YARN's web proxy"},
		{viewers, "/metrics", other, "proxy-user=alice", 302, "bobbin ui APP"},
		{overTLS, "/", other, "proxy-user=alice", 200, "shown"},
		{overTLS, "/", other, "proxy-user=dr.who", 403, `knows you as "dr.who"`},
		{Viewers{ACL: acl}, "/", proxy, "proxy-user=alice", 403, "no web proxy"},
	} {
		reply := visit(test.viewers, test.path, test.from, test.cookie)
		assert.Equal(t, test.status, reply.Code, "%+v", test)
		assert.Contains(t, reply.Body.String(), test.want)
	}
}

func TestOtherCallersAreSentToAProxyThatIsUp(t *testing.T) {
	up := httptest.NewServer(nil)
	defer up.Close()
	application, err := records.ParseApplicationID("application_1_0002")
	require.NoError(t, err)
	proxy := Proxy{Application: application, URLs: []*url.URL{closedAddress(), {Scheme: "http", Host: up.Listener.Addr().String()}, closedAddress()}}
	reply := visit(Viewers{Proxy: proxy}, "http://elsewhere/a%3Fb?node=x%26y", "127.0.0.3:4000", "")
	assert.Equal(t, up.URL+"/proxy/redirect/application_1_0002/a%3Fb?node=x%26y", reply.Header().Get("Location"))
}

func TestAGroupsMembersAreViewers(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("masters behind YARN's proxy run on Linux")
	}
	root, err := user.LookupGroupId("0")
	require.NoError(t, err)
	for _, test := range []struct{ group, user, want string }{
		{root.Name, "root", "shown"},
		{"another", "root", `knows you as "root": log in`},
		{root.Name, "--help", "cannot list"},
	} {
		viewers := Viewers{records.ACL{Groups: []string{test.group}}, Proxy{Authenticated: true}}
		assert.Contains(t, visit(viewers, "/", "127.0.0.2:4000", "proxy-user="+test.user).Body.String(), test.want)
	}
}
