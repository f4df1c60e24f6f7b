// Package rpc serves gRPC as Skein's Python client speaks it: over TLS, to the holders of one certificate.
package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"

	"connectrpc.com/connect"
	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/records"
)

// Each of these, then a call's name, is its path.
const (
	DriverService = "/skein.Driver/"
	MasterService = "/skein.AppMaster/"
)

// MaxMessageBytes is the largest message that Skein's servers and its client accept.
const MaxMessageBytes = 4 << 20

const (
	handshakeTime = 10 * time.Second
	// drainTime is how long replies in flight get when the server stops.
	drainTime = time.Second
	// pingAfter is how long a connection may be silent before the server checks that its peer is alive.
	pingAfter = 5 * time.Minute
)

// callOptions turns compression off. The client offers to take it, but it costs more than a small call does,
// and makes a large value that does not compress outgrow the client's limit.
var callOptions = connect.WithHandlerOptions(connect.WithReadMaxBytes(MaxMessageBytes), connect.WithCompression("gzip", nil, nil))

// Unary adds a call that takes one message and answers with one.
func Unary[In, Out any](calls *http.ServeMux, path string, call func(context.Context, *In) (*Out, error)) {
	calls.Handle(path, inTurn(connect.NewUnaryHandlerSimple(path, func(ctx context.Context, in *In) (*Out, error) {
		out, err := call(ctx, in)
		return out, withCode(err)
	}, callOptions)))
}

// Stream adds a call in which both sides send messages until one of them stops.
func Stream[In, Out any](calls *http.ServeMux, path string, call func(context.Context, *connect.BidiStream[In, Out]) error) {
	calls.Handle(path, connect.NewBidiStreamHandler(path, func(ctx context.Context, stream *connect.BidiStream[In, Out]) error {
		return withCode(call(ctx, stream))
	}, callOptions))
}

// withCode gives an error the status that its kind calls for, unless it has one. The client raises
// ValueError for an invalid argument and ConnectionError for an unavailable server. Skein reports an
// unknown service or application as invalid too, so only a call that says so itself raises KeyError.
func withCode(err error) error {
	if _, has := errors.AsType[*connect.Error](err); has || err == nil {
		return err
	}
	code := connect.CodeInternal
	switch {
	case errors.Is(err, records.ErrInvalid), errors.Is(err, records.ErrNotFound):
		code = connect.CodeInvalidArgument
	case errors.Is(err, records.ErrUnavailable), errors.Is(err, records.ErrEnding):
		code = connect.CodeUnavailable
	case errors.Is(err, records.ErrDenied):
		code = connect.CodePermissionDenied
	}
	return connect.NewError(code, err)
}

// Serve answers calls until ctx ends, which is no error, or the listener fails.
func Serve(ctx context.Context, listener net.Listener, identity Identity, calls http.Handler, logger hclog.Logger) error {
	config, err := identity.TLS()
	if err != nil {
		return err
	}
	logged := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if logger.IsDebug() {
			logger.Debug("answering", "call", r.URL.Path)
		}
		calls.ServeHTTP(w, r)
	})
	server := &http.Server{
		Handler: logged, ReadHeaderTimeout: handshakeTime,
		HTTP2: &http.HTTP2Config{
			SendPingTimeout: pingAfter, MaxConcurrentStreams: maxStreams,
			MaxReceiveBufferPerStream: streamWindow, MaxReceiveBufferPerConnection: connectionWindow,
		},
		ConnState: newStrangers().follow,
		ErrorLog:  logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(tls.NewListener(listener, config)) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	if server.Shutdown(draining) != nil {
		_ = server.Close()
	}
	return err
}
