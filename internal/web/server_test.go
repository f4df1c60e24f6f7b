package web

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/embedded/memnet"
	"github.com/bobbin/bobbin/records"
)

const mebibyte = 1 << 20

var largeValue = strings.Repeat("v", mebibyte)

// rig is a server on virtual time. Its connections have no buffers, so a caller that does not read
// holds up the server's reply at once.
type rig struct {
	t        *testing.T
	server   *Server
	listener *memnet.Listener
	// release lets go of the calls to paths that start with /hold, which held counts.
	release chan struct{}
	held    atomic.Int64
}

func withRig(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		g := &rig{t: t, listener: memnet.Listen(), release: make(chan struct{})}
		answer := func(w http.ResponseWriter, r *http.Request) error {
			body, err := ReadBody(w, r, mebibyte)
			if err == nil && strings.HasPrefix(r.URL.Path, "/hold") {
				g.held.Add(1)
				select {
				case <-g.release:
				case <-r.Context().Done():
				}
			}
			return Reply(w, len(body), err)
		}
		router := NewRouter()
		router.Handle("/", Trusted(Handler(answer)))
		router.Handle("/hold", Handler(answer))
		router.Handle("/hold-costly", Costly(answer))
		router.Handle("/page", Public(Handler(answer).ServeHTTP))
		router.Handle("/relay", relayOf(http.HandlerFunc(takeOver)))
		router.Handle("/denied", Handler(func(http.ResponseWriter, *http.Request) error { return records.ErrDenied }))
		router.HandleFunc("/large", func(w http.ResponseWriter, _ *http.Request) { Send(w, http.StatusOK, "text/plain", []byte(largeValue)) })
		router.HandleFunc("/panic", func(http.ResponseWriter, *http.Request) { panic("on purpose") })
		g.server = NewServer(router, nil)
		go func() { assert.ErrorIs(t, g.server.Serve(g.listener), http.ErrServerClosed) }()
		test(t, g)

		require.NoError(t, g.server.Close())
		time.Sleep(time.Minute)
		s := g.server
		for _, r := range []*room{s.strangers, s.idle, s.reads, s.detached, s.changes, s.bodies, s.replies, s.relays} {
			r.mu.Lock()
			assert.Zero(t, r.used, "places were not given back")
			r.mu.Unlock()
		}
	})
}

// send opens a connection, and returns once the server has read all of text that it will for now.
func (g *rig) send(text string) net.Conn {
	return g.sendMany(1, text)[0]
}

func (g *rig) sendMany(count int, text string) (conns []net.Conn) {
	for range count {
		c, err := g.listener.Dial(g.t.Context(), "tcp", g.listener.Addr().String())
		require.NoError(g.t, err)
		g.t.Cleanup(func() { c.Close() })
		go func() { _, _ = io.Copy(c, io.LimitReader(strings.NewReader(text), int64(len(text)))) }()
		conns = append(conns, c)
	}
	synctest.Wait()
	return conns
}

func get(path string) string { return "GET " + path + " HTTP/1.1\r\nHost: a\r\n\r\n" }

func put(path string, size int) string {
	return fmt.Sprintf("PUT %s HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s", path, size, largeValue[:size])
}

type answer struct {
	status           int
	body, retryAfter string
	closes           bool
}

var busy = answer{
	status: http.StatusServiceUnavailable, retryAfter: "1", closes: true,
	body: func() string {
		reply := httptest.NewRecorder()
		WriteError(reply, errBusy)
		return strings.TrimSpace(reply.Body.String())
	}(),
}

func (g *rig) read(c net.Conn) answer {
	g.t.Helper()
	reply, err := http.ReadResponse(bufio.NewReader(c), nil)
	require.NoError(g.t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	require.NoError(g.t, err)
	return answer{reply.StatusCode, strings.TrimSpace(string(body)), reply.Header.Get("Retry-After"), reply.Close}
}

// open counts the connections that the server has not closed.
func open(conns []net.Conn) (count int) {
	synctest.Wait()
	for _, c := range conns {
		if c.SetDeadline(time.Time{}) == nil {
			count++
		}
	}
	return count
}

func TestStrangersWhoStallMakeWay(t *testing.T) {
	withRig(t, func(t *testing.T, g *rig) {
		known := g.send(get("/"))
		g.read(known)
		strangers := g.sendMany(3*maxStrangers, "GET / HTTP/1.1\r\nCookie: a")
		began := time.Now()
		assert.Equal(t, answer{status: 200, body: "0"}, g.read(g.send(get("/"))))
		assert.LessOrEqual(t, time.Since(began), 2*greetingGrace)
		assert.LessOrEqual(t, open(strangers), maxStrangers)
		assert.Equal(t, sparedStrangers, open(strangers[:sparedStrangers]))
		assert.Equal(t, 1, open([]net.Conn{known}))
	})
}

func TestASlowCrowdIsWaitedForWhileItComesThrough(t *testing.T) {
	withRig(t, func(t *testing.T, g *rig) {
		crowd := g.sendMany(maxStrangers, "")
		for _, c := range crowd[:20] {
			crowd = append(crowd, g.send(""))
			time.Sleep(greetingGrace / 2)
			_, err := io.WriteString(c, get("/"))
			require.NoError(t, err)
			g.read(c)
		}
		assert.Equal(t, len(crowd), open(crowd))
	})
}

func TestHeaderLimits(t *testing.T) {
	withRig(t, func(t *testing.T, g *rig) {
		with := func(header string) int {
			return g.read(g.send("PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 200\r\n" + header + "\r\n" + strings.Repeat("a\n", 100))).status
		}
		assert.Equal(t, 200, with("Cookie: "+largeValue[:8<<10]+"\r\nAuthorization: Negotiate "+largeValue[:20<<10]+"\r\n"))
		assert.Equal(t, 200, with(strings.Repeat("A: b\r\n", maxHeaderLines-10)))
		assert.Equal(t, 431, with("Cookie: "+largeValue[:60_000]+"\r\n"))
		assert.Equal(t, 400, with(strings.Repeat("A: b\r\n", maxHeaderLines)))

		kept := g.send("")
		for range 2 * maxHeaderLines {
			_, err := io.WriteString(kept, get("/"))
			require.NoError(t, err)
			require.Equal(t, 200, g.read(kept).status)
		}
		_, err := io.WriteString(kept, "GET / HTTP/1.1\r\nHost: a\r\n"+strings.Repeat("A: b\r\n", maxHeaderLines)+"\r\n")
		require.NoError(t, err)
		assert.Zero(t, open([]net.Conn{kept}))
	})
}

func TestOnlyACallerWithACredentialKeepsItsConnection(t *testing.T) {
	withRig(t, func(t *testing.T, g *rig) {
		for _, request := range []string{get("/page"), get("/denied"), get("/nowhere"), "OPTIONS * HTTP/1.1\r\nHost: a\r\n\r\n"} {
			assert.True(t, g.read(g.send(request)).closes, request)
		}
		conns := g.sendMany(10, get("/"))
		for range maxIdle / 64 {
			conns = append(conns, g.sendMany(64, get("/"))...)
		}
		for _, c := range conns[10:] {
			assert.False(t, g.read(c).closes)
		}
		assert.Zero(t, open(conns[:10]))
		assert.Equal(t, maxIdle, open(conns))
	})
}

func TestLongPollsPastTheLimitAreStillServed(t *testing.T) {
	withRig(t, func(t *testing.T, g *rig) {
		g.server.detached.capacity = 10
		usual := g.sendMany(maxReads, get("/hold"))
		assert.Equal(t, 401, g.read(g.send(get("/denied"))).status)
		assert.Zero(t, open(g.sendMany(1, get("/panic"))))
		detached := g.sendMany(10, get("/hold"))
		assert.Equal(t, busy, g.read(g.send(get("/hold"))))
		assert.Equal(t, answer{status: 200, body: "5"}, g.read(g.send(put("/", 5))))

		time.Sleep(time.Minute)
		close(g.release)
		assert.Equal(t, answer{status: 200, body: "0"}, g.read(usual[0]))
		assert.Equal(t, answer{status: 200, body: "0", closes: true}, g.read(detached[0]))
	})
}

func TestLargeBodiesTakeTurns(t *testing.T) {
	withRig(t, func(t *testing.T, g *rig) {
		const fit = maxBodyBytes / mebibyte
		first := g.sendMany(fit, put("/hold", mebibyte))
		late := g.send(put("/hold", mebibyte))
		assert.Equal(t, "100", g.read(g.send(put("/", 100))).body, "a small body does not wait")
		assert.Equal(t, busy, g.read(late))

		next := g.sendMany(3*fit, put("/hold", mebibyte))
		assert.EqualValues(t, fit, g.held.Load())
		close(g.release)
		for _, c := range append(first, next...) {
			assert.Equal(t, fmt.Sprint(mebibyte), g.read(c).body)
		}
	})
}

func TestSlowSendersAndReadersMakeWayOnlyWhenTheyMust(t *testing.T) {
	for name, test := range map[string]struct {
		slow, prompt string
		fit          int
	}{
		"bodies":  {put("/", mebibyte)[:mebibyte/2], put("/", mebibyte), maxBodyBytes / mebibyte},
		"replies": {get("/large"), get("/large"), maxReplyBytes / mebibyte},
		"calls":   {put("/", 100)[:100], put("/", 100), maxChanges},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, g *rig) {
				slow := g.sendMany(test.fit, test.slow)
				time.Sleep(time.Hour)
				assert.Equal(t, test.fit, open(slow))
				assert.Equal(t, 200, g.read(g.send(test.prompt)).status)
				assert.Equal(t, test.fit-1, open(slow))
			})
		})
	}
}

func TestRepliesThatFindNoRoomAreRefused(t *testing.T) {
	withRig(t, func(t *testing.T, g *rig) {
		g.sendMany(maxReplyBytes/mebibyte+replyQueue, get("/large"))
		assert.Equal(t, busy, g.read(g.send(get("/large"))))
		assert.Equal(t, 200, g.read(g.send(get("/"))).status)
	})
}

func TestCostlyCallsTakeTurns(t *testing.T) {
	withRig(t, func(t *testing.T, g *rig) {
		admitted := g.sendMany(maxTurns+turnQueue, get("/hold-costly"))
		assert.EqualValues(t, maxTurns, g.held.Load())
		assert.Equal(t, busy, g.read(g.send(get("/hold-costly"))))
		close(g.release)
		for _, c := range admitted {
			assert.Equal(t, 200, g.read(c).status)
		}
	})
}
