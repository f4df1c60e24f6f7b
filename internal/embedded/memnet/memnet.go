// Package memnet connects clients to a server in memory. Unlike a socket, such
// a connection lets testing/synctest move the clock while it waits.
package memnet

import (
	"context"
	"net"
	"sync"
	"syscall"
)

// Listener accepts the connections that its own Dial makes.
type Listener struct {
	arrivals chan net.Conn
	closed   chan struct{}
	once     sync.Once
}

// Listen returns a listener. No port is opened.
func Listen() *Listener {
	return &Listener{arrivals: make(chan net.Conn), closed: make(chan struct{})}
}

// Addr returns a loopback address, because the cluster accepts no other. Its port is 0, which
// no socket can have, so a client that does not use Dial reaches nobody.
func (l *Listener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 0} }

// Accept waits for the next Dial.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.arrivals:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close refuses further connections. Those already made stay open.
func (l *Listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

// Dial connects to the listener's address, and is refused by any other.
func (l *Listener) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	err := error(syscall.ECONNREFUSED)
	if address == l.Addr().String() {
		client, server := net.Pipe()
		select {
		case l.arrivals <- server:
			return client, nil
		case <-l.closed:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return nil, &net.OpError{Op: "dial", Net: network, Err: err}
}
