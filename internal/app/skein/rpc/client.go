package rpc

import (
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
	config, err := identity.TLS()
	return &Connection{address, &http.Client{Transport: &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true}}}, err
}

// Close ends the connection once its calls have returned.
func (c *Connection) Close() { c.client.CloseIdleConnections() }

// Caller returns a client for the call at a path.
func Caller[In, Out any](c *Connection, path string) *connect.Client[In, Out] {
	return connect.NewClient[In, Out](c.client, "https://"+c.address+path, connect.WithGRPC(), connect.WithReadMaxBytes(MaxMessageBytes))
}
