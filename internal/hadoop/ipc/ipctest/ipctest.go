// Package ipctest is the server's side of Hadoop RPC, in memory, for tests that need replies or
// faults on cue. It behaves as a server with security off, and works under testing/synctest.
package ipctest

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
)

// Call is one request. Its handler answers with one of its methods, or not at all.
type Call struct {
	Method string
	// Caller is what the client said of itself when it connected.
	Caller *pb.IpcConnectionContext
	// Header holds the ids by which a server knows a repeated call.
	Header *pb.RpcRequestHeader

	id   int32
	body *bytes.Reader
	conn net.Conn
}

// Decode reads the request.
func (c Call) Decode(request proto.Message) error { return protodelim.UnmarshalFrom(c.body, request) }

// Reply answers with a result.
func (c Call) Reply(response proto.Message) { _, _ = c.conn.Write(Success(c.id, response)) }

// Throw answers with an exception, and leaves the connection open.
func (c Call) Throw(class, message string) {
	_, _ = c.conn.Write(Exception(c.id, pb.RpcResponseHeader_ERROR, class, message))
}

// HangUp sends any last bytes, and closes the connection.
func (c Call) HangUp(last []byte) {
	if len(last) > 0 {
		_, _ = c.conn.Write(last)
	}
	c.conn.Close()
}

// Success returns the frame of a result.
func Success(call int32, response proto.Message) []byte {
	return frame(&pb.RpcResponseHeader{CallId: new(uint32(call)), Status: pb.RpcResponseHeader_SUCCESS.Enum()}, response)
}

// Exception returns the frame of an exception.
func Exception(call int32, status pb.RpcResponseHeader_RpcStatus, class, message string) []byte {
	return frame(&pb.RpcResponseHeader{CallId: new(uint32(call)), Status: &status, ExceptionClassName: &class, ErrorMsg: &message})
}

func frame(messages ...proto.Message) []byte {
	var body bytes.Buffer
	for _, message := range messages {
		_, _ = protodelim.MarshalTo(&body, message) // our messages have no required fields to lack
	}
	return append(binary.BigEndian.AppendUint32(nil, uint32(body.Len())), body.Bytes()...)
}

// Connect returns the client's end of a connection whose calls go to handle, each on a goroutine of its own.
func Connect(handle func(Call)) net.Conn {
	client, server := net.Pipe()
	go func() {
		var handlers sync.WaitGroup
		defer handlers.Wait()
		defer server.Close()
		_ = serve(server, func(call Call) { handlers.Go(func() { handle(call) }) }) // it ends when the client hangs up
	}()
	return client
}

func serve(conn net.Conn, dispatch func(Call)) error {
	const contextCall, saslCall = -3, -33
	input := bufio.NewReader(conn)
	if _, err := input.Discard(len("hrpc") + 3); err != nil {
		return err
	}
	caller := new(pb.IpcConnectionContext)
	for {
		var size uint32
		if err := binary.Read(input, binary.BigEndian, &size); err != nil {
			return err
		}
		data := make([]byte, size)
		_, readErr := io.ReadFull(input, data)
		body := bytes.NewReader(data)
		var header pb.RpcRequestHeader
		err := errors.Join(readErr, protodelim.UnmarshalFrom(body, &header))
		switch {
		case err != nil:
		case header.GetCallId() == saslCall:
			_, err = conn.Write(Success(saslCall, &pb.RpcSasl{State: pb.RpcSasl_SUCCESS.Enum()}))
		case header.GetCallId() == contextCall:
			err = protodelim.UnmarshalFrom(body, caller)
		default:
			var method pb.RequestHeader
			if err = protodelim.UnmarshalFrom(body, &method); err == nil {
				dispatch(Call{Method: method.GetMethodName(), Caller: caller, Header: &header, id: header.GetCallId(), body: body, conn: conn})
			}
		}
		if err != nil {
			return err
		}
	}
}
