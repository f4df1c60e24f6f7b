package yarn

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/records"
)

// This file reads the two lists that make up nearly all of a busy master's replies, with the field numbers
// of records.proto. The generated code makes fifty allocations for a container's grant and end.

// These are the lists' numbers in an AllocateResponse.
const grantsField, completionsField = 3, 4

// readHeartbeatReply returns the two lists of an encoded reply, and decodes the rest of it into others.
func readHeartbeatReply(encoded []byte, others *pb.AllocateResponse) (granted []records.Container, completed []records.ContainerStatus, err error) {
	var grants, completions int
	var rest []byte
	reply := fields{rest: encoded, err: &err}
	for f, from := reply, encoded; f.next(); from = f.rest {
		switch f.messageNumber() {
		case grantsField:
			grants++
		case completionsField:
			completions++
		default:
			rest = append(rest, from[:len(from)-len(f.rest)]...)
		}
	}
	granted, completed = slices.Grow(granted, grants), slices.Grow(completed, completions)
	var r listReader
	for f := reply; f.next(); {
		switch f.messageNumber() {
		case grantsField:
			granted = granted[:len(granted)+1]
			r.readGrant(f.message(), &granted[len(granted)-1])
		case completionsField:
			completed = append(completed, r.readCompletion(f.message()))
		}
	}
	return granted, completed, cmp.Or(err, ipc.Decode(rest, others))
}

// A listReader remembers the parts that a container mostly shares with the one before it. A resource
// manager grants many on one node in a row.
type listReader struct {
	attempt                                       repeated[records.AttemptID]
	node                                          repeated[records.NodeID]
	resource                                      repeated[records.Resource]
	address, tokenKind, tokenService, diagnostics repeated[string]
}

// repeated is the last value of a field. Its zero value stands for an empty field.
type repeated[T any] struct {
	encoded []byte
	value   T
}

// read calls decode only if the present field differs from the last.
func (last *repeated[T]) read(f *fields, decode func(fields) T) T {
	if !bytes.Equal(f.bytes, last.encoded) {
		last.encoded, last.value = f.bytes, decode(f.message())
	}
	return last.value
}

func readText(f fields) string { return string(f.rest) }

// readGrant is decodeContainer for a container that is still encoded.
func (r *listReader) readGrant(f fields, c *records.Container) {
	for f.next() {
		switch f.number {
		case 1:
			c.ID = r.readContainerID(f.message())
		case 2:
			c.Node = r.node.read(&f, readNodeID)
		case 3:
			c.NodeAddress = decodeWebAddress(r.address.read(&f, readText))
		case 4:
			c.Resource = r.resource.read(&f, readResource)
			c.Resource.Named = maps.Clone(c.Resource.Named)
		case 5:
			c.Priority = int(int32(f.message().find(1).integer))
		case 6:
			r.readToken(f.message(), &c.Token)
		case 7:
			c.Opportunistic = pb.ExecutionType(f.integer) == pb.ExecutionType_OPPORTUNISTIC
		case 8:
			c.RequestID = max(f.integer, 0)
		case 9:
			c.Version = int32(f.integer)
		case 10:
			c.AllocationTags = append(c.AllocationTags, string(f.bytes))
		}
	}
	if c.AllocationTags != nil {
		c.AllocationTags = decodeAllocationTags(c.AllocationTags)
	}
}

// readCompletion is decodeStatus for a status that is still encoded.
func (r *listReader) readCompletion(f fields) records.ContainerStatus {
	status := records.ContainerStatus{State: records.ContainerNew, ExitStatus: records.ExitUnknown}
	for f.next() {
		switch f.number {
		case 1:
			status.ID = r.readContainerID(f.message())
		case 2:
			status.State = decodeContainerState(pb.ContainerState(f.integer))
		case 3:
			status.Diagnostics = r.diagnostics.read(&f, readText)
		case 4:
			status.ExitStatus = records.ExitStatus(int32(f.integer))
		case 8:
			status.Fetching = pb.ContainerSubState(f.integer) == pb.ContainerSubState_CSS_SCHEDULED
		}
	}
	return explained(status)
}

func (r *listReader) readContainerID(f fields) (id records.ContainerID) {
	for f.next() {
		switch f.number {
		case 2:
			id.Attempt = r.attempt.read(&f, readAttemptID)
		case 3:
			id.Number = f.integer
		}
	}
	return id
}

func readAttemptID(f fields) records.AttemptID {
	number := int32(f.find(2).integer)
	if number <= 0 {
		return records.AttemptID{}
	}
	application := f.find(1).message()
	return records.AttemptID{Number: number, Application: records.ApplicationID{
		Sequence: int32(application.find(1).integer), ClusterTime: application.find(2).integer,
	}}
}

func readNodeID(id fields) records.NodeID {
	host := id.find(1).bytes
	if len(host) == 0 {
		return ""
	}
	return records.NodeID(net.JoinHostPort(string(host), strconv.Itoa(int(int32(id.find(2).integer)))))
}

func readResource(f fields) (resource records.Resource) {
	for f.next() {
		switch f.number {
		case 1:
			resource.MemoryMiB = f.integer
		case 2:
			resource.VCores = int(int32(f.integer))
		case 3:
			name, amount := f.message().find(1).bytes, f.message().find(2).integer
			if amount == 0 || !isNamedResource(string(name)) {
				continue
			}
			if resource.Named == nil {
				resource.Named = map[string]int64{}
			}
			resource.Named[string(name)] = amount
		}
	}
	return resource
}

// readToken copies its bytes, or one container that is held would keep the whole reply in memory.
func (r *listReader) readToken(f fields, token *records.Token) {
	for f.next() {
		switch f.number {
		case 1:
			token.Identifier = bytes.Clone(f.bytes)
		case 2:
			token.Password = bytes.Clone(f.bytes)
		case 3:
			token.Kind = r.tokenKind.read(&f, readText)
		case 4:
			token.Service = r.tokenService.read(&f, readText)
		}
	}
}

// fields steps through an encoded protobuf message.
type fields struct {
	rest []byte
	// err is set if this message, or any within it, is damaged.
	err *error

	// These are the present field's. Only the one that fits its type is set.
	number  protowire.Number
	integer int64
	bytes   []byte
}

func (f *fields) next() bool {
	if f.integer, f.bytes = 0, nil; len(f.rest) == 0 {
		return false
	}
	number, kind, size := protowire.ConsumeTag(f.rest)
	if size > 0 {
		switch f.number, f.rest = number, f.rest[size:]; kind {
		case protowire.VarintType:
			var value uint64
			value, size = protowire.ConsumeVarint(f.rest)
			f.integer = int64(value)
		case protowire.BytesType:
			f.bytes, size = protowire.ConsumeBytes(f.rest)
		default:
			size = protowire.ConsumeFieldValue(number, kind, f.rest)
		}
	}
	if size < 0 {
		*f.err = fmt.Errorf("%w: a heartbeat's reply: %w", ipc.ErrProtocol, protowire.ParseError(size))
		return false
	}
	f.rest = f.rest[size:]
	return true
}

// messageNumber is the present field's number, or 0 if its type is not that of a message.
func (f *fields) messageNumber() protowire.Number {
	if f.bytes == nil {
		return 0
	}
	return f.number
}

// message returns the fields within the present one.
func (f fields) message() fields { return fields{rest: f.bytes, err: f.err} }

// find returns a copy that stands at a field. If there is no such field, its values are zero.
func (f fields) find(number protowire.Number) fields {
	for f.next() && f.number != number {
	}
	return f
}
