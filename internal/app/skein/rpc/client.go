package rpc

import (
	"context"
	"net"
	"net/http"

	"connectrpc.com/connect"
)

// A Connection calls one server, as Skein's client would.
type Connection struct {
	address string
	client  *http.Client
}

// Dial returns a connection to host:port, which is made at its first call.
func Dial(address string, identity Identity) (*Connection, error) {
	return DialWith(address, identity, nil)
}

// DialWith is Dial on another network, for tests.
func DialWith(address string, identity Identity, dial func(ctx context.Context, network, address string) (net.Conn, error)) (*Connection, error) {
	config, err := identity.TLS()
	transport := &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true, DialContext: dial}
	return &Connection{address, &http.Client{Transport: transport}}, err
}

// Close ends the connection once its calls have returned.
func (c *Connection) Close() { c.client.CloseIdleConnections() }

// Caller returns a client for the call at a path.
func Caller[In, Out any](c *Connection, path string) *connect.Client[In, Out] {
	return connect.NewClient[In, Out](c.client, "https://"+c.address+path, connect.WithGRPC(), connect.WithReadMaxBytes(MaxMessageBytes))
}
