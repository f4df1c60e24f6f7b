package web

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
)

// detach serves a GET without the two goroutines and the buffers that package http keeps for a
// connection. That halves the cost of a long poll, so that 10,000 containers can wait for a key on
// a master of the default size. The price is that the connection serves no further call, and that
// the handler does not learn of a caller who leaves.
func (s *Server) detach(x *exchange, r *http.Request) {
	if _, _, err := http.NewResponseController(x.ResponseWriter).Hijack(); err != nil {
		x.leave()
		return
	}
	x.ResponseWriter, x.ctx = &lastReply{conn: x.conn, header: http.Header{}}, s.closed
	r = r.WithContext(s.closed)
	go func() {
		defer x.leave()
		defer x.conn.Close()
		defer context.AfterFunc(s.closed, x.conn.abort)()
		defer func() {
			// As in package http, a handler's panic ends only its own call.
			if cause := recover(); cause != nil {
				s.ErrorLog.Printf("panic serving %s: %v\n%s", r.URL.Path, cause, debug.Stack())
			}
		}()
		s.handler.ServeHTTP(x, r)
		_, _ = x.Write(nil) // This sends the header of a reply that has no body.
	}()
}

// lastReply writes a reply straight to a connection that will then be closed.
type lastReply struct {
	conn   *conn
	header http.Header
	status int
	begun  bool
}

func (l *lastReply) Header() http.Header { return l.header }

func (l *lastReply) WriteHeader(status int) {
	if l.status == 0 {
		l.status = status
	}
}

func (l *lastReply) Write(p []byte) (int, error) {
	if !l.begun {
		l.begun = true
		l.WriteHeader(http.StatusOK)
		hangUp(l)
		head := bytes.NewBuffer(fmt.Appendf(nil, "HTTP/1.1 %d %s\r\n", l.status, http.StatusText(l.status)))
		_ = l.header.Write(head) // A buffer takes anything.
		head.WriteString("\r\n")
		if _, err := head.WriteTo(l.conn); err != nil {
			return 0, err
		}
	}
	if len(p) == 0 {
		return 0, nil
	}
	return l.conn.Write(p)
}
