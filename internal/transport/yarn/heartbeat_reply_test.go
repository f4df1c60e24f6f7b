package yarn

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/records"
)

// fillAtRandom sets most of a message's fields, whichever they are, and adds some that a later Hadoop might.
func fillAtRandom(random *rand.Rand, message protoreflect.Message) {
	texts := []string{"", "N/A", "http://node:8042", "::1", "memory-mb", "vcores", "yarn.io/gpu", standInTag, "Container preempted"}
	value := func(field protoreflect.FieldDescriptor, empty protoreflect.Value) protoreflect.Value {
		number, text := random.Int64N(5)-1, texts[random.IntN(len(texts))]
		switch field.Kind() {
		case protoreflect.MessageKind:
			fillAtRandom(random, empty.Message())
			return empty
		case protoreflect.EnumKind:
			return protoreflect.ValueOfEnum(protoreflect.EnumNumber(1 + random.IntN(2)))
		case protoreflect.Int32Kind:
			return protoreflect.ValueOfInt32(int32(number))
		case protoreflect.Int64Kind:
			return protoreflect.ValueOfInt64(number << 40)
		case protoreflect.BytesKind:
			return protoreflect.ValueOfBytes([]byte(text))
		}
		return protoreflect.ValueOfString(text)
	}
	for all, i := message.Descriptor().Fields(), 0; i < all.Len(); i++ {
		if field := all.Get(i); field.IsList() {
			for range random.IntN(4) {
				list := message.Mutable(field).List()
				list.Append(value(field, list.NewElement()))
			}
		} else if random.IntN(8) > 0 {
			message.Set(field, value(field, message.NewField(field)))
		}
	}
	message.SetUnknown(protowire.AppendFixed64(protowire.AppendTag(nil, 99, protowire.Fixed64Type), 7))
}

func TestIDsOfSeveralAttemptsEncodeTogether(t *testing.T) {
	first, second := records.AttemptID{Number: 1}, records.AttemptID{Number: 2}
	ids := []records.ContainerID{{Attempt: first, Number: 2}, {Attempt: first, Number: 3}, {Attempt: second, Number: 2}, {Attempt: first, Number: 4}}
	assert.Equal(t, ids, each(encodeContainerIDs(ids), decodeContainerID))
}

func TestGrantsAndCompletionsDecodeAsWithTheGeneratedCode(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		reply := &pb.AllocateResponse{ResponseId: new(random.Int32()), NumClusterNodes: new(random.Int32())}
		for range random.IntN(5) {
			grant, status := new(pb.Container), new(pb.ContainerStatus)
			fillAtRandom(random, grant.ProtoReflect())
			fillAtRandom(random, status.ProtoReflect())
			times := 1 + random.IntN(2)
			reply.AllocatedContainers = append(reply.AllocatedContainers, slices.Repeat([]*pb.Container{grant}, times)...)
			reply.CompletedContainerStatuses = append(reply.CompletedContainerStatuses, slices.Repeat([]*pb.ContainerStatus{status}, times)...)
		}
		encoded, err := proto.Marshal(reply)
		require.NoError(t, err)
		_, err = decodeAllocate(encoded[:len(encoded)-1])
		require.ErrorIs(t, err, ipc.ErrProtocol)

		decoded, err := decodeAllocate(encoded)
		require.NoError(t, err)
		clear(encoded) // Nothing may refer to the reply.
		require.Equal(t, records.AllocateResponse{
			ResponseID: reply.GetResponseId(), NodeCount: int(reply.GetNumClusterNodes()),
			Granted: each(reply.AllocatedContainers, decodeContainer), Completed: each(reply.CompletedContainerStatuses, decodeStatus),
		}, decoded)
	}
}

func TestADamagedGrantFailsTheWholeReply(t *testing.T) {
	const cutShort = "\x0a\x05"
	_, err := decodeAllocate(protowire.AppendString(protowire.AppendTag(nil, grantsField, protowire.BytesType), cutShort))
	assert.ErrorIs(t, err, ipc.ErrProtocol)
}
