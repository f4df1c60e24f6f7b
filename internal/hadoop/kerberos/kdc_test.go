package kerberos

import (
	"context"
	"fmt"
	"net"
	"testing"

	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// serveConnections answers each connection in turn until the test ends.
func serveConnections(t *testing.T, network, address string, answer func(net.Conn)) string {
	listener, err := net.Listen(network, address)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				answer(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// kdcThatSends returns the address of a KDC that answers any request with these bytes, or never if
// there are none.
func kdcThatSends(t *testing.T, reply []byte) string {
	return serveConnections(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		_, _ = readSized32(conn, 0)
		if _, _ = conn.Write(reply); reply == nil {
			_, _ = conn.Read(make([]byte, 1))
		}
	})
}

func refusal(t *testing.T, code int32) []byte {
	message := messages.NewKRBError(grantingName("TEST"), "TEST", code, "")
	encoded, err := message.Marshal()
	require.NoError(t, err)
	return appendSized32(nil, encoded)
}

func ticketFrom(ctx context.Context, kdcs ...string) error {
	text := "[realms]\nTEST = {\n"
	for _, kdc := range kdcs {
		text += fmt.Sprintf("kdc = tcp/%s\n", kdc)
	}
	_, err := (&Client{KeytabData: twoUsers.marshal(), Settings: text}).Ticket(ctx, "HTTP/host")
	return err
}

func TestKDCsThatCannotAnswerArePassedOver(t *testing.T) {
	useless := []string{
		kdcThatSends(t, []byte{0xff, 0xff, 0xff, 0xff}),
		kdcThatSends(t, []byte{0, 0, 0, 9, 1}),
		kdcThatSends(t, refusal(t, errorcode.KDC_ERR_SVC_UNAVAILABLE)),
	}
	assert.ErrorIs(t, ticketFrom(t.Context(), useless...), ErrNoKDC)
	kdcs := append(useless, kdcThatSends(t, nil), kdcThatSends(t, refusal(t, errorcode.KDC_ERR_CLIENT_REVOKED)))
	assert.ErrorContains(t, ticketFrom(t.Context(), kdcs...), "the account first@TEST is locked")
}

func TestAMalformedReplyIsAnError(t *testing.T) {
	for _, reply := range [][]byte{{0, 0, 0, 0}, appendSized32(nil, []byte{0x6b, 2, 0x30, 0}), refusal(t, errorcode.KDC_ERR_PREAUTH_REQUIRED)} {
		assert.ErrorContains(t, ticketFrom(t.Context(), kdcThatSends(t, reply)), "get a Kerberos ticket for HTTP/host as first@TEST")
	}
}

func TestWaitingForAKDCEndsWithTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	kdc := serveConnections(t, "tcp", "127.0.0.1:0", func(net.Conn) { cancel() })
	assert.ErrorIs(t, ticketFrom(ctx, kdc), context.Canceled)
}
