package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
)

// listener takes a connection only when there is room for it. The rest wait in the kernel's queue,
// where they cost this process nothing.
type listener struct {
	net.Listener
	strangers *room
	closed    context.Context
	close     context.CancelFunc
}

func (l *listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	for c := (&conn{Conn: accepted}); l.closed.Err() == nil; {
		if p := l.strangers.enter(l.closed, c, 1); p != nil {
			c.rest(p)
			return c, nil
		}
	}
	accepted.Close()
	return nil, net.ErrClosed
}

func (l *listener) Close() error {
	l.close()
	return l.Listener.Close()
}

// conn is a connection to a [Server], after TLS has been taken off.
type conn struct {
	net.Conn
	// resting is the connection's place while no handler runs for it.
	resting *place
	// hijacked means that a handler has taken the connection from package http, and will close it.
	hijacked bool

	// These follow a request's header as it arrives. Package http goes on reading from another
	// goroutine while a handler runs.
	headerEnded atomic.Bool
	headerLines int
	atLineStart bool
}

func (c *conn) rest(p *place) {
	c.resting = p
	p.setStalled(true)
}

// expectHeader says that a request has ended, and the next bytes are a header again.
func (c *conn) expectHeader() {
	c.headerLines, c.atLineStart = 0, false
	c.headerEnded.Store(false)
}

var errHeaderLines = fmt.Errorf("the request's header has over %d lines", maxHeaderLines)

// Read refuses a header of too many lines. Package http limits only the bytes, and short lines
// take it 25 times their size in memory.
func (c *conn) Read(p []byte) (int, error) {
	if c.headerLines > maxHeaderLines {
		return 0, errHeaderLines
	}
	n, err := c.Conn.Read(p)
	for i := 0; i < n && !c.headerEnded.Load(); i++ {
		switch {
		case p[i] != '\n':
			c.atLineStart = c.atLineStart && p[i] == '\r'
		case c.atLineStart:
			c.headerEnded.Store(true)
		default:
			c.atLineStart = true
			if c.headerLines++; c.headerLines > maxHeaderLines {
				return 0, errHeaderLines
			}
		}
	}
	if plain, is := errors.AsType[tls.RecordHeaderError](err); is && plain.Conn != nil {
		_, _ = io.WriteString(plain.Conn, "HTTP/1.0 400 Bad Request\r\n\r\nThis port takes HTTPS only.\n") // It is only a courtesy.
	}
	return n, err
}

// CloseWrite lets package http end a connection so that its last reply is not lost to a reset.
func (c *conn) CloseWrite() error {
	if half, can := c.Conn.(interface{ CloseWrite() error }); can {
		return half.CloseWrite()
	}
	return nil
}

// abort closes the connection without TLS's farewell, which would wait for the caller to read.
func (c *conn) abort() {
	if secured, is := c.Conn.(*tls.Conn); is {
		secured.NetConn().Close()
	} else {
		c.Close()
	}
}
