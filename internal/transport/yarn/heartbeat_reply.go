package yarn

import (
	"fmt"
	"net"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/records"
)

// This file reads the two lists that make up nearly all of a busy master's replies, with the field numbers
// of records.proto. The generated code makes fifty allocations for a container's grant and end.

// decodeGrants is decodeContainer for containers that are still encoded.
func decodeGrants(encoded [][]byte) (_ []records.Container, err error) {
	granted := each(encoded, func(data []byte) (c records.Container) {
		for f := (fields{rest: data, err: &err}); f.next(); {
			switch f.number {
			case 1:
				c.ID = readContainerID(f.message())
			case 2:
				c.Node = readNodeID(f.message())
			case 3:
				c.NodeAddress = decodeWebAddress(string(f.bytes))
			case 4:
				c.Resource = readResource(f.message())
			case 5:
				c.Priority = int(int32(f.message().find(1).integer))
			case 6:
				c.Token = readToken(f.message())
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
		return c
	})
	return granted, err
}

// decodeCompletions is decodeStatus for statuses that are still encoded.
func decodeCompletions(encoded [][]byte) (_ []records.ContainerStatus, err error) {
	completed := each(encoded, func(data []byte) records.ContainerStatus {
		status := records.ContainerStatus{State: records.ContainerNew, ExitStatus: records.ExitUnknown}
		for f := (fields{rest: data, err: &err}); f.next(); {
			switch f.number {
			case 1:
				status.ID = readContainerID(f.message())
			case 2:
				status.State = decodeContainerState(pb.ContainerState(f.integer))
			case 3:
				status.Diagnostics = string(f.bytes)
			case 4:
				status.ExitStatus = records.ExitStatus(int32(f.integer))
			case 8:
				status.Fetching = pb.ContainerSubState(f.integer) == pb.ContainerSubState_CSS_SCHEDULED
			}
		}
		return explained(status)
	})
	return completed, err
}

func readContainerID(f fields) (id records.ContainerID) {
	for f.next() {
		switch f.number {
		case 2:
			id.Attempt = readAttemptID(f.message())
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

func readToken(f fields) (token records.Token) {
	for f.next() {
		switch f.number {
		case 1:
			token.Identifier = f.bytes
		case 2:
			token.Password = f.bytes
		case 3:
			token.Kind = string(f.bytes)
		case 4:
			token.Service = string(f.bytes)
		}
	}
	return token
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
			f.bytes = f.bytes[:len(f.bytes):len(f.bytes)]
		default:
			size = protowire.ConsumeFieldValue(number, kind, f.rest)
		}
	}
	if size < 0 {
		*f.err = fmt.Errorf("%w: a container in a heartbeat's reply: %w", ipc.ErrProtocol, protowire.ParseError(size))
		return false
	}
	f.rest = f.rest[size:]
	return true
}

// message returns the fields within the present one.
func (f fields) message() fields { return fields{rest: f.bytes, err: f.err} }

// find returns a copy that stands at a field. If there is no such field, its values are zero.
func (f fields) find(number protowire.Number) fields {
	for f.next() && f.number != number {
	}
	return f
}
