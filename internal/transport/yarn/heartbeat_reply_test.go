package yarn

import (
	"math/rand/v2"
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

func decodesAlike[Message proto.Message, Record any](t *testing.T, message Message, generated func(Message) Record, direct func([][]byte) ([]Record, error)) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		proto.Reset(message)
		fillAtRandom(random, message.ProtoReflect())
		encoded, err := proto.Marshal(message)
		require.NoError(t, err)

		decoded, err := direct([][]byte{encoded})
		require.NoError(t, err)
		require.Equal(t, []Record{generated(message)}, decoded)
		_, err = direct([][]byte{encoded[:len(encoded)-1], encoded})
		assert.ErrorIs(t, err, ipc.ErrProtocol)
	}
}

func TestGrantsAndCompletionsDecodeAsWithTheGeneratedCode(t *testing.T) {
	decodesAlike(t, new(pb.Container), decodeContainer, decodeGrants)
	decodesAlike(t, new(pb.ContainerStatus), decodeStatus, decodeCompletions)
}
