package ipc

import (
	"fmt"
	"net"
	"slices"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/hadoop/sasl"
)

// wrappedConn signs or encrypts a byte stream by carrying it inside SASL messages. One message may
// hold part of a frame, or several. One goroutine may read while another writes.
type wrappedConn struct {
	net.Conn
	layer  sasl.Layer
	unread []byte
}

func (c *wrappedConn) Write(data []byte) (written int, err error) {
	for payload := range slices.Chunk(data, c.layer.MaxPayload()) {
		wrapped, err := c.layer.Wrap(payload)
		if err != nil {
			return written, err
		}
		if err := writeSASL(c.Conn, &pb.RpcSasl{State: pb.RpcSasl_WRAP.Enum(), Token: wrapped}); err != nil {
			return written, err
		}
		written += len(payload)
	}
	return written, nil
}

func (c *wrappedConn) Read(buffer []byte) (int, error) {
	for len(c.unread) == 0 {
		message, err := readSASL(c.Conn)
		if err != nil {
			return 0, err
		}
		if c.unread, err = c.layer.Unwrap(message.Token); err != nil {
			return 0, fmt.Errorf("%w: %w", ErrProtocol, err)
		}
	}
	n := copy(buffer, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}
