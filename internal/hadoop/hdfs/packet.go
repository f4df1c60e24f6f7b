package hdfs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
)

// A block travels in packets, and a packet holds whole chunks, each with a checksum. Only the chunk
// at the end of what has been written may be short. A packet is laid out as:
//
//	length of the rest, less the header | length of the header | header | checksums | data
//
// The first length has four bytes and counts itself. The second has two.
const (
	lengthSize       = 4
	headerLengthSize = 2
	// maxPacket is Hadoop's own limit.
	maxPacket = 16 << 20
)

var errChecksum = errors.New("the data does not match its checksum")

// checksum is how a block's chunks are checked.
type checksum struct {
	kind  hdfspb.ChecksumType
	chunk int
	table *crc32.Table // nil if there are no checksums
}

func newChecksum(kind hdfspb.ChecksumType, chunk uint32) (checksum, error) {
	if chunk == 0 || chunk > maxPacket/2 {
		return checksum{}, fmt.Errorf("%w: a checksum covers %d bytes", errProtocol, chunk)
	}
	c := checksum{kind: kind, chunk: int(chunk)}
	switch kind {
	case hdfspb.ChecksumType_CHECKSUM_NULL:
	case hdfspb.ChecksumType_CHECKSUM_CRC32:
		c.table = crc32.IEEETable
	case hdfspb.ChecksumType_CHECKSUM_CRC32C:
		c.table = crc32.MakeTable(crc32.Castagnoli)
	default:
		return checksum{}, fmt.Errorf("%w: unknown kind of checksum %d", errProtocol, kind)
	}
	return c, nil
}

// size is how many bytes the checksums of so much data take.
func (c checksum) size(data int) int {
	if c.table == nil {
		return 0
	}
	return (data + c.chunk - 1) / c.chunk * crc32.Size
}

func (c checksum) append(out, data []byte) []byte {
	if c.table != nil {
		for chunk := range slices.Chunk(data, c.chunk) {
			out = binary.BigEndian.AppendUint32(out, crc32.Checksum(chunk, c.table))
		}
	}
	return out
}

// packet is a part of a block on its way out.
type packet struct {
	number int64
	// end is the offset in the block that follows its data.
	end     int64
	last    bool
	encoded []byte
}

// newPacket encodes a packet into buffer, or into a new one if that is too small.
func newPacket(buffer []byte, sums checksum, number, offset int64, data []byte, last, sync bool) packet {
	header, _ := proto.Marshal(&hdfspb.PacketHeader{ // It has nothing that could be invalid.
		OffsetInBlock: &offset, Seqno: &number, LastPacketInBlock: &last, DataLen: new(int32(len(data))), SyncBlock: &sync,
	})
	length := lengthSize + sums.size(len(data)) + len(data)
	out := slices.Grow(buffer[:0], length+headerLengthSize+len(header))
	out = binary.BigEndian.AppendUint32(out, uint32(length))
	out = binary.BigEndian.AppendUint16(out, uint16(len(header)))
	out = append(sums.append(append(out, header...), data), data...)
	return packet{number: number, end: offset + int64(len(data)), last: last, encoded: out}
}

// packetReader reads packets, and checks their data.
type packetReader struct {
	in           io.Reader
	sums         checksum
	buffer, want []byte
}

// next returns a packet, whose data is valid until the next call.
func (r *packetReader) next() (header *hdfspb.PacketHeader, data []byte, err error) {
	var lengths [lengthSize + headerLengthSize]byte
	if _, err := io.ReadFull(r.in, lengths[:]); err != nil {
		return nil, nil, err
	}
	bodySize, headerSize := int64(binary.BigEndian.Uint32(lengths[:]))-lengthSize, int64(binary.BigEndian.Uint16(lengths[lengthSize:]))
	if bodySize < 0 {
		return nil, nil, fmt.Errorf("%w: a packet is shorter than its length", errProtocol)
	}
	if r.buffer, err = readSized(r.in, r.buffer, headerSize+bodySize); err != nil {
		return nil, nil, err
	}
	header = new(hdfspb.PacketHeader)
	if err := proto.Unmarshal(r.buffer[:headerSize], header); err != nil {
		return nil, nil, fmt.Errorf("%w: %w", errProtocol, err)
	}
	body, size := r.buffer[headerSize:], int(header.GetDataLen())
	if size < 0 || size > len(body) || r.sums.size(size)+size != len(body) {
		return nil, nil, fmt.Errorf("%w: a packet of %d bytes claims %d of data", errProtocol, len(body), size)
	}
	sums, data := body[:len(body)-size], body[len(body)-size:]
	if r.want = r.sums.append(r.want[:0], data); !slices.Equal(r.want, sums) {
		return nil, nil, errChecksum
	}
	return header, data, nil
}

// readSized reads as many bytes as a data node has announced, into buffer if they fit.
func readSized(in io.Reader, buffer []byte, size int64) ([]byte, error) {
	if size > maxPacket {
		return nil, fmt.Errorf("%w: a packet of %d bytes is over the limit of %d", errProtocol, size, maxPacket)
	}
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	_, err := io.ReadFull(in, buffer)
	return buffer, err
}
