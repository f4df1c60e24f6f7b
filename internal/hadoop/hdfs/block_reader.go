package hdfs

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
)

// blockReader reads a block of either layout, replicated or striped.
type blockReader interface {
	// readAt reads at least one byte, or fails. All of data must lie within the block.
	readAt(ctx context.Context, data []byte, offset int64) (int, error)
	close()
}

// replicatedBlock reads a block from whichever replica works.
type replicatedBlock struct {
	client   *Client
	block    *hdfspb.ExtendedBlock
	token    *hdfspb.Token
	replicas []replica
	length   int64
	stream   *blockStream // nil while there is none
}

func (b *replicatedBlock) close() {
	if b.stream != nil {
		b.stream.conn.socket.Close()
		b.stream = nil
	}
}

func (b *replicatedBlock) readAt(ctx context.Context, data []byte, offset int64) (int, error) {
	if b.stream != nil && b.stream.isNear(offset) {
		// A failure is not held against the node yet, since nodes hang up on an idle reader.
		if n, err := b.stream.readAt(ctx, data, offset); err == nil {
			return n, nil
		}
	}
	b.close()
	faults := []error{fmt.Errorf("no replica of block %d can be read", int64(b.block.GetBlockId()))}
	for _, from := range b.client.readSuspects.last(b.replicas) {
		n, err := b.readFrom(ctx, from, data, offset)
		if _, isNodes := errors.AsType[*nodeError](err); !isNodes || ctx.Err() != nil {
			return n, err
		}
		b.client.readSuspects.add(from)
		faults = append(faults, err)
	}
	return 0, errors.Join(faults...)
}

// readFrom starts a stream from offset to the end of the block, and reads from it.
func (b *replicatedBlock) readFrom(ctx context.Context, from replica, data []byte, offset int64) (n int, err error) {
	conn, response, err := b.client.begin(ctx, once, from, operation{
		code: opReadBlock, token: b.token, timeout: ioTimeout,
		request: &hdfspb.OpReadBlock{Header: b.client.header(b.block, b.token), Offset: new(uint64(offset)), Len: new(uint64(b.length - offset))},
	})
	if err != nil {
		return 0, err
	}
	stream, err := newBlockStream(conn, response, offset, b.length)
	if err == nil {
		n, err = stream.readAt(ctx, data, offset)
	}
	if err != nil {
		conn.socket.Close()
		return 0, &nodeError{from, err}
	}
	b.stream = stream
	b.client.readSuspects.clear(from)
	return n, nil
}

// blockStream is a data node's answer to a read.
type blockStream struct {
	conn    *transferConn
	packets packetReader
	// data is that of the last packet, and starts at offset in the block.
	data        []byte
	offset, end int64
}

func newBlockStream(conn *transferConn, response *hdfspb.BlockOpResponse, offset, end int64) (*blockStream, error) {
	if err := refusal(response); err != nil {
		return nil, err
	}
	info := response.GetReadOpChecksumInfo()
	sums, err := newChecksum(info.GetChecksum().GetType(), info.GetChecksum().GetBytesPerChecksum())
	if err != nil {
		return nil, err
	}
	// The stream starts with the whole of the chunk that holds offset.
	start := int64(info.GetChunkOffset())
	if start < 0 || start > offset || offset-start >= int64(sums.chunk) {
		return nil, fmt.Errorf("%w: a read at %d is answered from %d", errProtocol, offset, start)
	}
	return &blockStream{conn: conn, packets: packetReader{in: conn.in, sums: sums}, offset: start, end: end}, nil
}

// isNear reports whether reading on to offset is cheaper than a new stream.
func (s *blockStream) isNear(offset int64) bool {
	return offset >= s.offset && offset <= s.offset+int64(len(s.data))+2*packetSize
}

func (s *blockStream) readAt(ctx context.Context, data []byte, offset int64) (int, error) {
	for offset >= s.offset+int64(len(s.data)) {
		if err := s.advance(ctx); err != nil {
			return 0, err
		}
	}
	return copy(data, s.data[offset-s.offset:]), nil
}

func (s *blockStream) advance(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { s.conn.socket.Close() })()
	s.conn.allow(ioTimeout)
	s.offset, s.data = s.offset+int64(len(s.data)), nil
	header, data, err := s.packets.next()
	if err != nil {
		return err
	}
	if header.GetOffsetInBlock() != s.offset || len(data) == 0 {
		return fmt.Errorf("%w: got %d bytes at %d, where data at %d was due", errProtocol, len(data), header.GetOffsetInBlock(), s.offset)
	}
	if s.data = data; s.offset+int64(len(data)) >= s.end {
		s.signOff()
	}
	return nil
}

// signOff reads the empty packet that ends a stream, and confirms it. Otherwise the node would count
// a network error. The data is all here, so a failure does not matter.
func (s *blockStream) signOff() {
	closing := packetReader{in: s.conn.in}
	if _, _, err := closing.next(); err == nil {
		_ = s.conn.send(nil, &hdfspb.ClientReadStatus{Status: hdfspb.Status_CHECKSUM_OK.Enum()})
	}
	s.conn.socket.Close()
}

const dataNodeProtocol = "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol"

// visibleLength returns how much may be read of a block that is still being written, which only its
// data nodes know. A node that has restarted cannot tell, and one may not have the block yet. If
// those are the only answers, the length is what the name node last heard.
func (c *Client) visibleLength(ctx context.Context, block *hdfspb.LocatedBlock) (int64, error) {
	var faults []error
	for _, from := range c.readSuspects.last(replicasOf(block)) {
		length, err := c.askVisibleLength(ctx, from, block)
		if err == nil && length >= 0 {
			return length, nil
		}
		if err != nil && exception(err) != "ReplicaNotFoundException" {
			if ctx.Err() == nil {
				c.readSuspects.add(from)
			}
			faults = append(faults, &nodeError{from, err})
		}
	}
	if len(faults) < len(block.GetLocs()) {
		faults = nil
	}
	return int64(block.GetB().GetNumBytes()), errors.Join(faults...)
}

func (c *Client) askVisibleLength(ctx context.Context, from replica, block *hdfspb.LocatedBlock) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	var token *tokens.Token
	if len(block.GetBlockToken().GetIdentifier()) > 0 {
		token = new(tokenOf(block.BlockToken))
	}
	node := ipc.NewClient(dataNodeProtocol, func(ctx context.Context) (net.Conn, error) {
		return c.options.ConnectDataNode(ctx, c.address(from, from.node.GetId().GetIpcPort()), dataNodeProtocol, token)
	})
	defer node.Close()
	var response hdfspb.GetReplicaVisibleLengthResponse
	err := node.Call(ctx, "getReplicaVisibleLength", &hdfspb.GetReplicaVisibleLengthRequest{Block: block.B}, &response)
	return int64(response.GetLength()), err
}
