// Package ipc is a client of the RPC protocol, version 9, that all of Hadoop's servers speak. It
// frames protobuf messages, logs in with SASL, and lets concurrent calls share one connection.
package ipc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
)

// maxFrame is Hadoop's own default limit, in both directions.
const maxFrame = 128 << 20

// These call ids mark the frames that set a connection up, and belong to no call.
const (
	contextCall = -3
	saslCall    = -33
)

// ErrProtocol is a message that breaks the protocol or its limits. Trying again will not help.
var ErrProtocol = errors.New("not valid Hadoop RPC")

// RemoteError is a Java exception that a server threw.
type RemoteError struct {
	// Class is the exception's full name.
	Class string
	// Message has no stack trace.
	Message string
}

// NewRemoteError drops the stack trace that servers append to a message.
func NewRemoteError(class, message string) *RemoteError {
	message, _, _ = strings.Cut(message, "\n\tat ")
	return &RemoteError{Class: class, Message: strings.TrimSpace(strings.TrimPrefix(message, class+": "))}
}

// Name is Class without its package or outer class, such as InvalidToken.
func (e *RemoteError) Name() string { return e.Class[strings.LastIndexAny(e.Class, ".$")+1:] }

func (e *RemoteError) Error() string { return e.Name() + ": " + e.Message }

// encodeFrame lays out a four-byte length and then each message after its own varint length.
func encodeFrame(messages ...proto.Message) ([]byte, error) {
	size := 0
	for _, message := range messages {
		size += protowire.SizeBytes(proto.Size(message))
	}
	if size > maxFrame {
		return nil, fmt.Errorf("%w: a request of %d bytes is over the limit of %d", ErrProtocol, size, maxFrame)
	}
	frame := binary.BigEndian.AppendUint32(make([]byte, 0, 4+size), uint32(size))
	options := proto.MarshalOptions{UseCachedSize: true}
	for _, message := range messages {
		var err error
		frame = protowire.AppendVarint(frame, uint64(options.Size(message)))
		if frame, err = options.MarshalAppend(frame, message); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrProtocol, err)
		}
	}
	return frame, nil
}

func requestHeader(call int32, clientID []byte) *pb.RpcRequestHeader {
	return &pb.RpcRequestHeader{
		RpcKind:  pb.RpcKind_RPC_PROTOCOL_BUFFER.Enum(),
		RpcOp:    pb.RpcRequestHeader_RPC_FINAL_PACKET.Enum(),
		CallId:   &call,
		ClientId: clientID,
	}
}

// firstRead is the most that readFrame allocates before any of a frame has come.
const firstRead = 64 << 10

// spareFrame holds the memory of one large reply that has been read. A busy master's would otherwise be
// a quarter of its garbage. A sync.Pool would lose it, as such a master collects garbage between any two.
var spareFrame = make(chan []byte, 1)

// largestSpare is the most memory that is kept in that way.
const largestSpare = 4 << 20

// readFrame grows its buffer only as bytes arrive, so that a peer cannot make it allocate much
// memory just by announcing a large length. It grows sixteenfold, so that a reply of a megabyte is copied once.
func readFrame(r io.Reader) ([]byte, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return nil, err
	}
	announced := binary.BigEndian.Uint32(prefix[:])
	if announced > maxFrame {
		return nil, fmt.Errorf("%w: the reply starts with %q, a length over the limit of %d; is this an RPC port?", ErrProtocol, prefix[:], maxFrame)
	}
	var frame []byte
	if announced > firstRead {
		select {
		case frame = <-spareFrame:
		default:
		}
	}
	for size := int(announced); len(frame) < size; {
		have := len(frame)
		more := min(size-have, max(15*have, firstRead))
		frame = slices.Grow(frame, more)[:have+more]
		if _, err := io.ReadFull(r, frame[have:]); err != nil {
			return nil, err
		}
	}
	return frame, nil
}

// Undecoded, as a call's response, gets the reply's bytes as they came, for a caller that reads them itself.
type Undecoded = wrapperspb.BytesValue

// Recycle empties a reply, and lets a later one have its memory. Nothing may still refer to its bytes.
func Recycle(reply *Undecoded) {
	spare := reply.Value
	if reply.Value = nil; cap(spare) > firstRead && cap(spare) <= largestSpare {
		select {
		case spareFrame <- spare[:0]:
		default:
		}
	}
}

// decodeNext reads one length-prefixed message, and returns what follows it.
func decodeNext(data []byte, message proto.Message) ([]byte, error) {
	encoded, size := protowire.ConsumeBytes(data)
	if size < 0 {
		return nil, fmt.Errorf("%w: %w", ErrProtocol, protowire.ParseError(size))
	}
	return data[size:], Decode(encoded, message)
}

// Decode fills in a message. Its error matches ErrProtocol.
func Decode(encoded []byte, message proto.Message) error {
	if undecoded, ok := message.(*Undecoded); ok {
		undecoded.Value = encoded
	} else if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(encoded, message); err != nil {
		return fmt.Errorf("%w: %w", ErrProtocol, err)
	}
	return nil
}

// reply is the answer to one call: an encoded body, or the exception it threw.
type reply struct {
	call int32
	body []byte
	err  error
}

// readReply reads one reply. An exception that concerns one call is put in the reply. An error that
// it returns, which may be an exception that the server marks as fatal, ends the connection.
func readReply(r io.Reader) (reply, error) {
	frame, err := readFrame(r)
	if err != nil {
		return reply{}, err
	}
	var header pb.RpcResponseHeader
	body, err := decodeNext(frame, &header)
	if err != nil {
		return reply{}, err
	}
	answer := reply{call: int32(header.GetCallId()), body: body}
	if header.GetStatus() == pb.RpcResponseHeader_SUCCESS {
		return answer, nil
	}
	answer.err = NewRemoteError(header.GetExceptionClassName(), header.GetErrorMsg())
	if header.GetStatus() != pb.RpcResponseHeader_ERROR {
		return reply{}, answer.err
	}
	return answer, nil
}

func (r reply) decode(message proto.Message) error {
	if r.err != nil {
		return r.err
	}
	_, err := decodeNext(r.body, message)
	return err
}
