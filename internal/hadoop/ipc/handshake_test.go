package ipc

import (
	"bytes"
	"io"
	"net"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/hadoop/sasl"
)

// recording is a server that says its piece whatever it is told.
type recording struct {
	net.Conn
	says  io.Reader
	heard bytes.Buffer
}

func play(frames ...[]byte) *recording {
	return &recording{says: bytes.NewReader(slices.Concat(frames...))}
}

func (r *recording) Read(buffer []byte) (int, error) { return r.says.Read(buffer) }
func (r *recording) Write(data []byte) (int, error)  { return r.heard.Write(data) }

func saslFrame(state pb.RpcSasl_SaslState, token string, offers ...*pb.RpcSasl_SaslAuth) []byte {
	return ipctest.Success(saslCall, &pb.RpcSasl{State: &state, Token: []byte(token), Auths: offers})
}

var (
	tokenOffer = saslFrame(pb.RpcSasl_NEGOTIATE, "", &pb.RpcSasl_SaslAuth{Method: new("TOKEN"), Challenge: []byte("nonce=n,algorithm=md5-sess")})
	tokenLogin = Identity{Method: Token, Start: func(Offer) (sasl.Mechanism, error) { return &sasl.DigestMD5{}, nil }}
)

func TestHandshakeFallsBackToSimpleOnlyIfAllowed(t *testing.T) {
	for _, insecure := range [][]byte{saslFrame(pb.RpcSasl_SUCCESS, ""), saslFrame(pb.RpcSasl_NEGOTIATE, "", &pb.RpcSasl_SaslAuth{Method: new("SIMPLE")})} {
		_, err := handshake(play(insecure), "p", Identity{Method: Kerberos})
		assert.ErrorIs(t, err, ErrLogin)
		assert.ErrorContains(t, err, "fallback-to-simple-auth-allowed")
		_, err = handshake(play(insecure), "p", Identity{Method: Kerberos, AllowSimple: true})
		assert.NoError(t, err)
	}
	_, err := handshake(play(tokenOffer), "p", Identity{Method: Kerberos, AllowSimple: true})
	assert.ErrorContains(t, err, "does not accept KERBEROS")
}

func TestHandshakeDistrustsSuccessWithoutProof(t *testing.T) {
	server := play(tokenOffer, saslFrame(pb.RpcSasl_SUCCESS, ""))
	_, err := handshake(server, "protocol", tokenLogin)
	assert.ErrorIs(t, err, ErrLogin)
	assert.NotContains(t, server.heard.String(), "protocol")
}

func TestALengthAloneClaimsLittleMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := readFrame(bytes.NewReader([]byte{0x07, 0xff, 0xff, 0xff, 1, 2, 3}))
	runtime.ReadMemStats(&after)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20))

	_, err = readFrame(bytes.NewReader([]byte{0x08, 0, 0, 1}))
	assert.ErrorIs(t, err, ErrProtocol)
}

// brackets is a layer that can be read by eye.
type brackets struct{}

func (brackets) MaxPayload() int                       { return 3 }
func (brackets) Wrap(payload []byte) ([]byte, error)   { return []byte("<" + string(payload) + ">"), nil }
func (brackets) Unwrap(message []byte) ([]byte, error) { return bytes.Trim(message, "<>"), nil }

func TestWrappedMessagesFormOneStream(t *testing.T) {
	server := play(saslFrame(pb.RpcSasl_WRAP, "<ab>"), saslFrame(pb.RpcSasl_WRAP, "<>"), saslFrame(pb.RpcSasl_WRAP, "<cde>"))
	conn := &wrappedConn{Conn: server, layer: brackets{}}
	received, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.Equal(t, "abcde", string(received))

	_, err = conn.Write([]byte("12345"))
	require.NoError(t, err)
	assert.Regexp(t, `(?s)<123>.*<45>`, server.heard.String())

	_, err = io.ReadAll(&wrappedConn{Conn: play(ipctest.Success(1, &pb.NodeId{})), layer: brackets{}})
	assert.ErrorIs(t, err, ErrProtocol, "a reply that is not wrapped")
}

// No bytes from a server that lacks the token can complete a login.
func FuzzHandshake(f *testing.F) {
	f.Add(slices.Concat(tokenOffer, saslFrame(pb.RpcSasl_SUCCESS, "rspauth=0")))
	f.Add(ipctest.Exception(-1, pb.RpcResponseHeader_FATAL, "a.B", "no"))
	f.Fuzz(func(t *testing.T, says []byte) {
		_, err := handshake(play(says), "p", tokenLogin)
		assert.Error(t, err)
	})
}

func FuzzReadReply(f *testing.F) {
	f.Add(ipctest.Success(1, &pb.NodeId{Host: new("host")}))
	f.Add(ipctest.Exception(1, pb.RpcResponseHeader_ERROR, "a.B", "no\n\tat c"))
	f.Fuzz(func(t *testing.T, data []byte) {
		answer, err := readReply(bytes.NewReader(data))
		if err == nil {
			assert.Less(t, len(answer.body), len(data))
			err = answer.decode(&pb.AllocateResponse{})
		}
		if exception, thrown := err.(*RemoteError); thrown { //nolint:errorlint // neither call wraps one
			assert.NotContains(t, exception.Message, "\n\tat ")
		}
	})
}
