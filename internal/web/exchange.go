package web

import (
	"context"
	"net/http"
	"strconv"

	"github.com/bobbin/bobbin/records"
)

// errBusy refuses a call that there is no room for. It has had no effect.
var errBusy = records.Refusal(records.ErrUnavailable, "the server has too many callers at the moment; try again")

// exchange is the ResponseWriter that a [Server] gives its handler. It holds the call's places.
// A nil one stands for a call that came some other way, as in a test, and limits nothing.
type exchange struct {
	http.ResponseWriter
	server *Server
	conn   *conn
	ctx    context.Context
	places []*place
	// isFirst means that the connection has served no call before.
	isFirst bool
	// isRead means that the call is a GET, which may be refused even after its handler has run.
	isRead bool
	// hasTurn means that the handler is [Costly], and so the number of its replies is bounded.
	hasTurn bool
}

func exchangeOf(w http.ResponseWriter) *exchange {
	for {
		switch writer := w.(type) {
		case *exchange:
			return writer
		case interface{ Unwrap() http.ResponseWriter }:
			w = writer.Unwrap()
		default:
			return nil
		}
	}
}

func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

// Write starts the caller's time for reading the reply.
func (x *exchange) Write(p []byte) (int, error) {
	x.setStalled(true)
	return x.ResponseWriter.Write(p)
}

func (x *exchange) enter(r *room, size int64) bool {
	p := r.enter(x.ctx, x.conn, size)
	if p != nil {
		x.places = append(x.places, p)
	}
	return p != nil
}

func (x *exchange) setStalled(stalled bool) {
	if x == nil {
		return
	}
	for _, p := range x.places {
		p.setStalled(stalled)
	}
}

func (x *exchange) leave() {
	for _, p := range x.places {
		p.leave()
	}
}

// Send answers with a body that is in memory. If too many large replies are waiting to be read, it
// answers a GET with 503 instead.
func Send(w http.ResponseWriter, status int, contentType string, body []byte) {
	if x := exchangeOf(w); x != nil && x.isRead && !x.hasTurn && len(body) > smallBytes && !x.enter(x.server.replies, int64(len(body))) {
		WriteError(w, errBusy)
		return
	}
	header := w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(body) // This fails only if the client has gone.
}

// Costly makes the callers of a handler take turns. It is for one whose reply takes much memory to
// build, and that waits for nothing.
func Costly(next Handler) Handler {
	turns := newRoom(maxTurns, turnQueue, transferGrace)
	return func(w http.ResponseWriter, r *http.Request) error {
		if x := exchangeOf(w); x != nil {
			if x.hasTurn = x.enter(turns, 1); !x.hasTurn {
				return errBusy
			}
		}
		return next(w, r)
	}
}

// Public must wrap each handler that answers without a credential. Its callers take turns, and
// keep no connection, so however many they are, they take little from those who have a credential.
func Public(next http.HandlerFunc) Handler {
	return Costly(func(w http.ResponseWriter, r *http.Request) error {
		hangUp(w)
		next(w, r)
		return nil
	})
}

// Trusted goes behind a TLS server's check of credentials. It tells the server that a new connection
// had one. While such connections keep coming through, those still in their handshakes are taken to
// be a crowd of the same kind, and are waited for: turning them out would only make them start again.
func Trusted(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if x := exchangeOf(w); x != nil && x.isFirst {
			x.server.strangers.renew()
		}
		next.ServeHTTP(w, r)
	})
}

// hangUp has the connection closed after this reply.
func hangUp(w http.ResponseWriter) { w.Header().Set("Connection", "close") }
