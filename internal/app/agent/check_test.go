package agent

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnHTTPCheckNeedsA2xx(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/hinted":
			w.WriteHeader(http.StatusEarlyHints)
		case "/moved":
			w.Header().Set("Location", "/")
			w.WriteHeader(http.StatusFound)
		case "/sick":
			http.Error(w, "no\ndatabase", http.StatusServiceUnavailable)
		case "/endless":
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case "/hung":
			<-r.Context().Done()
		}
	}))
	check := checker{host: "127.0.0.1", port: server.Listener.Addr().(*net.TCPAddr).Port}
	try := func(path string, limit time.Duration) error {
		check.path = path
		return tryFor(t.Context(), limit, check.try)
	}
	for _, path := range []string{"", "/?a=b", "/hinted", "/endless"} {
		assert.NoError(t, try(path, time.Minute), path)
	}
	assert.ErrorContains(t, try("/moved", time.Minute), "answered 302 Found")
	assert.ErrorContains(t, try("/sick", time.Minute), `answered 503 Service Unavailable: "no database"`)
	assert.Regexp(t, "one try took over 100ms|timeout", try("/hung", 100*time.Millisecond))
	server.Close()
	assert.ErrorContains(t, try("", time.Minute), "refused")
}

func TestATailKeepsTheEndInBoundedMemory(t *testing.T) {
	var end tail
	for _, text := range []string{strings.Repeat("a", 100_000), strings.Repeat("b", 1500), "c"} {
		_, err := io.WriteString(&end, text)
		require.NoError(t, err)
	}
	assert.Equal(t, strings.Repeat("a", 499)+strings.Repeat("b", 1500)+"c", string(end))
	assert.Less(t, cap(end), 10_000)
}
