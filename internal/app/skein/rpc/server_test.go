package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"connectrpc.com/connect"
	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/records"
)

var ownIdentity = sync.OnceValues(NewIdentity)

var failures = map[string]error{
	"invalid": records.Refusal(records.ErrInvalid, "100%% wrong, café"), "too large": records.ErrTooLarge, "unknown": records.ErrNotFound,
	"ending": records.ErrEnding, "away": records.ErrUnavailable, "denied": records.ErrDenied, "other": errors.New("other"),
	"own": connect.NewError(connect.CodeNotFound, records.ErrInvalid),
}

// serve answers a call with the failure that it names.
func serve(t *testing.T) (address string, identity Identity) {
	identity, err := ownIdentity()
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	calls := http.NewServeMux()
	Unary(calls, DriverService+"fail", func(_ context.Context, name *skeinpb.QueueName) (*skeinpb.Empty, error) {
		return &skeinpb.Empty{}, failures[name.Name]
	})
	var held atomic.Int64
	Unary(calls, MasterService+"hold", func(_ context.Context, put *skeinpb.Put) (*skeinpb.Empty, error) {
		defer held.Add(-int64(len(put.Value)))
		assert.LessOrEqual(t, held.Add(int64(len(put.Value))), int64(largeMessageRoom))
		return &skeinpb.Empty{}, nil
	})
	ended := make(chan error)
	go func() { ended <- Serve(t.Context(), listener, identity, calls, hclog.NewNullLogger()) }()
	t.Cleanup(func() { assert.NoError(t, <-ended) })
	return listener.Addr().String(), identity
}

func TestEachKindOfErrorHasItsCode(t *testing.T) {
	connection, err := Dial(serve(t))
	require.NoError(t, err)
	defer connection.Close()
	call := func(name string) error {
		_, err := Caller[skeinpb.QueueName, skeinpb.Empty](connection, DriverService+"fail").CallUnary(t.Context(), connect.NewRequest(&skeinpb.QueueName{Name: name}))
		return err
	}
	require.NoError(t, call(""))
	for name, code := range map[string]connect.Code{
		"invalid": connect.CodeInvalidArgument, "too large": connect.CodeInvalidArgument, "unknown": connect.CodeInvalidArgument,
		"ending": connect.CodeUnavailable, "away": connect.CodeUnavailable, "denied": connect.CodePermissionDenied,
		"other": connect.CodeInternal, "own": connect.CodeNotFound, string(make([]byte, MaxMessageBytes)): connect.CodeResourceExhausted,
	} {
		assert.Equal(t, code, connect.CodeOf(call(name)), "%.20q", name)
	}
	assert.ErrorContains(t, call("invalid"), "100% wrong, café")
}

func TestLargeCallsOnOneConnectionDoNotBlockEachOther(t *testing.T) {
	connection, err := Dial(serve(t))
	require.NoError(t, err)
	defer connection.Close()
	hold, put := Caller[skeinpb.Put, skeinpb.Empty](connection, MasterService+"hold"), &skeinpb.Put{Value: make([]byte, 1<<20)}
	_, err = hold.CallUnary(t.Context(), connect.NewRequest(put)) // The rest then share its connection.
	require.NoError(t, err)
	var callers sync.WaitGroup
	for range 80 {
		callers.Go(func() {
			_, err := hold.CallUnary(t.Context(), connect.NewRequest(put))
			assert.NoError(t, err)
		})
	}
	callers.Wait()
}

func TestOnlyHoldersOfTheCertificateGetIn(t *testing.T) {
	address, identity := serve(t)
	own, err := identity.TLS()
	require.NoError(t, err)
	another, err := NewIdentity()
	require.NoError(t, err)
	others, err := another.TLS()
	require.NoError(t, err)
	withoutItsKey := tls.Certificate{Certificate: own.Certificates[0].Certificate, PrivateKey: others.Certificates[0].PrivateKey}

	greeting := func(version uint16, shown ...tls.Certificate) error {
		conn, err := tls.Dial("tcp", address, &tls.Config{InsecureSkipVerify: true, NextProtos: []string{"h2"}, MaxVersion: version, Certificates: shown})
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = io.ReadFull(conn, make([]byte, 1)) // A server of HTTP/2 speaks first.
		return err
	}
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		assert.NoError(t, greeting(version, own.Certificates[0]))
		assert.Error(t, greeting(version))
		assert.Error(t, greeting(version, others.Certificates[0]))
		assert.Error(t, greeting(version, withoutItsKey))
	}
	_, err = tls.Dial("tcp", address, others)
	assert.ErrorContains(t, err, "the peer has another certificate")
}

func TestTheOldestStrangerMakesRoomOnceItHasHadItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := newStrangers(), time.Now()
		arrive := func() (server, caller net.Conn) {
			server, caller = net.Pipe()
			s.follow(server, http.StateNew)
			return server, caller
		}
		admitted, _ := arrive()
		_, oldest := arrive()
		for range maxStrangers - 2 {
			arrive()
		}
		s.follow(admitted, http.StateActive)
		arrive()
		assert.Zero(t, time.Since(began), "a connection that has shown the certificate takes no place")
		arrive()
		assert.Equal(t, strangerGrace, time.Since(began))
		_, err := oldest.Read(make([]byte, 1))
		assert.ErrorIs(t, err, io.EOF)
		assert.Len(t, s.waiting, maxStrangers)
	})
}
