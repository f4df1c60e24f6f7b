package amtest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/clock"
)

// Call is one of the calls that a master makes.
type Call string

// The calls whose replies can be dropped. Each is the last part of its route.
const (
	CallRegister Call = "register"
	CallAllocate Call = "allocate" // the heartbeat
	CallFinish   Call = "finish"
	CallStart    Call = "start"
	CallStop     Call = "stop"
	CallSignal   Call = "signal" // also the TERM of StopWithin
	CallRestart  Call = "restart"
	CallUpgrade  Call = "upgrade"
	CallCommit   Call = "commit"
	CallRollback Call = "rollback"
	CallUpdate   Call = "update" // tells a node of a resize or a promotion
)

var calls = []Call{
	CallRegister, CallAllocate, CallFinish, CallStart, CallStop, CallSignal, CallRestart, CallUpgrade, CallCommit, CallRollback, CallUpdate,
}

// DropReplies applies the next count calls of a kind, and then cuts their
// connections instead of replying.
func (c *Cluster) DropReplies(call Call, count int) {
	c.t.Helper()
	if !slices.Contains(calls, call) {
		c.t.Errorf("amtest: the call must be one of %q, not %q", calls, call)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drops[call] = count
}

// intercept wraps the cluster's routes, to delay calls and drop replies as the test has asked.
func (c *Cluster) intercept(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := Call(path.Base(r.URL.Path))
		if slices.Contains(calls, call) {
			c.maybeInjectFault()
		}
		drop, delay := c.faultsFor(call, r.URL.Path)
		if delay > 0 && !c.delayCall(r, delay) {
			panic(http.ErrAbortHandler)
		}
		if drop {
			routes.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		routes.ServeHTTP(w, r)
	})
}

func (c *Cluster) faultsFor(call Call, route string) (drop bool, delay time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if drop = c.drops[call] > 0; drop {
		c.drops[call]--
	}
	if rest, toNode := strings.CutPrefix(route, "/nodes/"); toNode {
		host, _, _ := strings.Cut(rest, "/")
		delay = c.delays[host]
	}
	return drop, delay
}

// delayCall waits, and reports whether the call can go on. It reads the body first, so that the
// call takes effect even if its caller hangs up meanwhile.
func (c *Cluster) delayCall(r *http.Request, delay time.Duration) bool {
	body, err := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return err == nil && clock.Sleep(c.ctx, delay) == nil
}
