package web

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/httpapi"
)

// Server is an HTTP server whose memory does not grow with the number of its callers.
//
// Every connection holds a place in a room of fixed size. It starts among the strangers, moves to
// the room for its kind of call while a handler runs, and is then idle. A refusal, or a
// [Public] reply, closes the connection, so that strangers do not crowd out the idle.
type Server struct {
	*http.Server
	handler http.Handler

	strangers, idle          *room
	reads, detached, changes *room
	bodies, replies, relays  *room

	// closed ends with Close, and ends the detached calls, which package http has lost sight of.
	closed context.Context
	close  context.CancelFunc
}

type connKey struct{}

// NewServer returns a server that drops stalled and idle clients, and lets long polls and log
// streams take their time.
func NewServer(handler http.Handler, logger hclog.Logger) *Server {
	if logger == nil {
		logger = hclog.NewNullLogger()
	}
	s := &Server{
		handler:   handler,
		strangers: newRoom(maxStrangers, 1, greetingGrace),
		idle:      newRoom(maxIdle, 0, 0),
		reads:     newRoom(maxReads, 0, transferGrace),
		detached:  newRoom(maxDetached, 0, transferGrace),
		changes:   newRoom(maxChanges, 0, transferGrace),
		bodies:    newRoom(maxBodyBytes, bodyQueue, transferGrace),
		replies:   newRoom(maxReplyBytes, replyQueue, transferGrace),
		relays:    newRoom(maxRelays, relayQueue, transferGrace),
	}
	s.strangers.spared = sparedStrangers
	s.closed, s.close = context.WithCancel(context.Background())
	s.Server = &http.Server{
		Handler:           http.HandlerFunc(s.admit),
		ReadHeaderTimeout: headerTime,
		// This is longer than the client's timeout, so that the client closes an idle
		// connection first and never writes to one that the server is closing.
		IdleTimeout:    2 * httpapi.IdleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
		// Its answer to "OPTIONS *" would let anyone keep a connection.
		DisableGeneralOptionsHandler: true,
		// With HTTP/2, one connection could carry many calls, and the rooms count connections.
		Protocols:   new(http.Protocols),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
		ConnState: func(c net.Conn, state http.ConnState) {
			switch state {
			case http.StateActive:
				c.(*conn).headerEnded.Store(true)
			case http.StateIdle:
				c.(*conn).expectHeader()
			case http.StateHijacked:
				c.(*conn).hijacked = true
			case http.StateClosed:
				c.(*conn).resting.leave()
			}
		},
	}
	s.Protocols.SetHTTP1(true)
	return s
}

// Serve is [http.Server.Serve] within the limits. For TLS, pass it what tls.NewListener returns.
func (s *Server) Serve(inner net.Listener) error {
	limited := &listener{Listener: inner, strangers: s.strangers}
	limited.closed, limited.close = context.WithCancel(context.Background())
	return s.Server.Serve(limited)
}

// Close stops the server and ends every call.
func (s *Server) Close() error {
	s.close()
	return s.Server.Close()
}

// admit passes a call to the handler if there is room for it.
func (s *Server) admit(w http.ResponseWriter, r *http.Request) {
	c := r.Context().Value(connKey{}).(*conn)
	c.resting.leave()
	x := &exchange{
		ResponseWriter: w, server: s, conn: c, ctx: r.Context(),
		isFirst: c.resting.room == s.strangers, isRead: r.Method == http.MethodGet && r.ContentLength == 0,
	}
	calls := s.changes
	if x.isRead {
		calls = s.reads
	}
	admitted := x.enter(calls, 1)
	if !admitted && x.isRead && x.enter(s.detached, 1) {
		s.detach(x, r)
		return
	}
	defer func() {
		x.leave()
		if c.hijacked {
			return
		}
		// Package http has yet to send the reply's end and skip the body's, at the caller's pace.
		if r.Close || w.Header().Get("Connection") == "close" {
			_ = c.SetDeadline(time.Now().Add(headerTime)) // This fails only if it is closed already.
			c.rest(s.strangers.squeezeIn(c))
		} else {
			c.rest(s.idle.squeezeIn(c))
		}
	}()
	if admitted {
		s.handler.ServeHTTP(x, r)
	} else {
		WriteError(w, errBusy)
	}
}
