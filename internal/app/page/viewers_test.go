package page

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTheProxyCanNameAViewer(t *testing.T) {
	const proxy, other = "127.0.0.2:4000", "127.0.0.3:4000"
	viewers := Viewers{Users: []string{"alice", "bob@EXAMPLE.COM"}, ProxyHosts: []string{"127.0.0.9", "127.0.0.2"}}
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
		{viewers, "/", other, "proxy-user=alice", 403, "only YARN's web proxy"},
		{viewers, "/metrics", other, "proxy-user=alice", 403, "bobbin ui APP"},
		{Viewers{Users: []string{""}, ProxyHosts: viewers.ProxyHosts}, "/", proxy, "proxy-user=", 403, `knows you as ""`},
		{Viewers{Users: viewers.Users}, "/", proxy, "proxy-user=alice", 403, "no web proxy"},
	} {
		r, reply := httptest.NewRequest(http.MethodGet, test.path, nil), httptest.NewRecorder()
		r.RemoteAddr = test.from
		r.Header.Set("Cookie", test.cookie)
		r.Header.Set("X-Forwarded-For", "127.0.0.2")
		test.viewers.Restrict(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte("shown"))
		})).ServeHTTP(reply, r)
		assert.Equal(t, test.status, reply.Code, "%+v", test)
		assert.Contains(t, reply.Body.String(), test.want)
	}
}
