package web

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// relayOf admits any call that has no query.
func relayOf(next http.Handler) Handler {
	return Relay(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.RawQuery != "" {
			w.WriteHeader(http.StatusForbidden)
		}
		return r.URL.RawQuery == ""
	}, next)
}

// takeOver keeps the connection until that is closed, as the relay of a WebSocket does.
func takeOver(w http.ResponseWriter, _ *http.Request) {
	if c, _, err := http.NewResponseController(w).Hijack(); err == nil {
		defer c.Close()
		_, _ = c.Read(make([]byte, 1))
	}
}

func TestTheOldestRelayedCallMakesWayOnlyForOneThatIsAdmitted(t *testing.T) {
	withRig(t, func(t *testing.T, g *rig) {
		oldest := g.sendMany(1, get("/relay"))
		time.Sleep(time.Hour)
		rest := g.sendMany(maxRelays-1, get("/relay"))
		assert.Equal(t, answer{status: http.StatusForbidden, closes: true}, g.read(g.send(get("/relay?stranger"))))
		assert.Equal(t, 1, open(oldest))

		rest = append(rest, g.send(get("/relay")))
		assert.Zero(t, open(oldest))
		assert.Equal(t, maxRelays, open(rest))
		assert.Equal(t, http.StatusOK, g.read(g.send(get("/page"))).status)
	})
}
