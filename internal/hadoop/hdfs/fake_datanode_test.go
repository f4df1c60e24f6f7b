package hdfs

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
)

type fakeNode struct {
	port     uint32
	replicas map[uint64]*fakeReplica
	dialled  []string
	dead     bool
	// A silent node takes packets and never answers. A corrupt one spoils each packet that it serves.
	silent, corrupt bool
	// diesAt, if set, is asked about each packet that the node is about to take or serve.
	diesAt   func(*hdfspb.PacketHeader) bool
	received int
}

type fakeReplica struct {
	stamp    uint64
	data     []byte
	synced   int
	finished bool
}

func (n *fakeNode) survives(header *hdfspb.PacketHeader) bool {
	n.dead = n.dead || n.diesAt != nil && n.diesAt(header)
	return !n.dead
}

func (h *fakeHDFS) reach(address string) (*fakeNode, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	host, port, _ := net.SplitHostPort(address)
	number, _ := strconv.Atoi(port)
	if number < 1 || number > len(h.nodes) {
		return nil, syscall.EHOSTUNREACH
	}
	node := h.nodes[number-1]
	if node.dialled = append(node.dialled, host); node.dead {
		return nil, syscall.ECONNREFUSED
	}
	return node, nil
}

func (h *fakeHDFS) dial(_ context.Context, _, address string) (net.Conn, error) {
	node, err := h.reach(address)
	if err != nil {
		return nil, err
	}
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		conn := &transferConn{socket: server, in: bufio.NewReader(server), out: server}
		var prefix [3]byte
		if _, err := io.ReadFull(conn.in, prefix[:]); err != nil {
			return
		}
		map[byte]func(*fakeNode, *transferConn){opWriteBlock: h.takeBlock, opReadBlock: h.serveBlock, opTransferBlock: h.copyBlock}[prefix[2]](node, conn)
	}()
	return client, nil
}

func status(ok bool) *hdfspb.BlockOpResponse {
	if ok {
		return &hdfspb.BlockOpResponse{Status: hdfspb.Status_SUCCESS.Enum()}
	}
	return &hdfspb.BlockOpResponse{Status: hdfspb.Status_ERROR.Enum()}
}

func (h *fakeHDFS) sums() checksum {
	sums, err := newChecksum(h.defaults.GetChecksumType(), h.defaults.GetBytesPerChecksum())
	assert.NoError(h.t, err)
	return sums
}

// takeBlock plays the whole of a pipeline. As a real one does, it hangs up on a writer that is idle.
func (h *fakeHDFS) takeBlock(first *fakeNode, conn *transferConn) {
	var request hdfspb.OpWriteBlock
	assert.NoError(h.t, conn.receive(&request))
	nodes := []*fakeNode{first}
	for _, target := range request.Targets {
		nodes = append(nodes, h.nodes[target.Id.GetXferPort()-1])
	}
	response := h.setUp(nodes, &request)
	if conn.send(nil, response) != nil || refusal(response) != nil || request.GetStage() == hdfspb.OpWriteBlock_PIPELINE_CLOSE_RECOVERY {
		return
	}
	for packets := (packetReader{in: conn.in, sums: h.sums()}); ; {
		conn.allow(time.Minute)
		header, data, err := packets.next()
		if err != nil {
			assert.NotErrorIs(h.t, err, errChecksum)
			return
		}
		replies, silent := h.store(nodes, request.Header.BaseHeader.Block.GetBlockId(), header, data)
		if silent {
			continue
		}
		if replies[0] != hdfspb.Status_SUCCESS || conn.send(nil, &hdfspb.PipelineAck{Seqno: header.Seqno, Reply: replies}) != nil ||
			slices.Contains(replies, hdfspb.Status_ERROR) {
			return
		}
	}
}

func (h *fakeHDFS) setUp(nodes []*fakeNode, request *hdfspb.OpWriteBlock) *hdfspb.BlockOpResponse {
	h.mu.Lock()
	defer h.mu.Unlock()
	block := request.Header.BaseHeader.Block
	for _, node := range nodes {
		replica := node.replicas[block.GetBlockId()]
		switch {
		case node.dead:
			response := status(false)
			response.FirstBadLink = new(fmt.Sprint("ip:", node.port))
			return response
		case request.GetStage() == hdfspb.OpWriteBlock_PIPELINE_SETUP_CREATE:
			node.replicas[block.GetBlockId()] = &fakeReplica{stamp: block.GetGenerationStamp()}
		case assert.NotNil(h.t, replica, "node %d has no replica to recover", node.port):
			assert.LessOrEqual(h.t, block.GetGenerationStamp(), replica.stamp)
			assert.Greater(h.t, request.GetLatestGenerationStamp(), replica.stamp)
			assert.GreaterOrEqual(h.t, uint64(len(replica.data)), request.GetMinBytesRcvd())
			assert.LessOrEqual(h.t, uint64(len(replica.data)), request.GetMaxBytesRcvd())
			replica.stamp, replica.finished = request.GetLatestGenerationStamp(), request.GetStage() == hdfspb.OpWriteBlock_PIPELINE_CLOSE_RECOVERY
		}
	}
	return status(true)
}

// store gives a packet to each node up to the first that fails.
func (h *fakeHDFS) store(nodes []*fakeNode, block uint64, header *hdfspb.PacketHeader, data []byte) (replies []hdfspb.Status, silent bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, node := range nodes {
		if node.received++; node.silent {
			return nil, true
		} else if h.sealed || !node.survives(header) {
			return append(replies, hdfspb.Status_ERROR), false
		}
		replies = append(replies, hdfspb.Status_SUCCESS)
		replica, offset := node.replicas[block], int(header.GetOffsetInBlock())
		if len(data) > 0 {
			assert.Zero(h.t, offset%h.sums().chunk, "a packet starts within a chunk")
		}
		if assert.LessOrEqual(h.t, offset, len(replica.data), "a packet leaves a gap") && offset+len(data) > len(replica.data) {
			replica.data = append(replica.data, data[len(replica.data)-offset:]...)
		}
		if replica.finished = header.GetLastPacketInBlock(); header.GetSyncBlock() {
			replica.synced = len(replica.data)
		}
	}
	return replies, false
}

func (h *fakeHDFS) copyBlock(from *fakeNode, conn *transferConn) {
	var request hdfspb.OpTransferBlock
	assert.NoError(h.t, conn.receive(&request))
	h.mu.Lock()
	id, to := request.Header.BaseHeader.Block.GetBlockId(), h.nodes[request.Targets[0].Id.GetXferPort()-1]
	to.replicas[id] = &fakeReplica{stamp: from.replicas[id].stamp, data: slices.Clone(from.replicas[id].data)}
	response := status(!to.dead)
	h.mu.Unlock()
	_ = conn.send(nil, response)
}

func (h *fakeHDFS) serveBlock(node *fakeNode, conn *transferConn) {
	var request hdfspb.OpReadBlock
	assert.NoError(h.t, conn.receive(&request))
	h.mu.Lock()
	sums, replica := h.sums(), node.replicas[request.Header.BaseHeader.Block.GetBlockId()]
	offset := int64(request.GetOffset()) / int64(sums.chunk) * int64(sums.chunk)
	response := status(replica != nil && request.GetOffset()+request.GetLen() <= uint64(len(replica.data)))
	response.ReadOpChecksumInfo = &hdfspb.ReadOpChecksumInfo{
		ChunkOffset: new(uint64(offset)), Checksum: &hdfspb.Checksum{Type: &sums.kind, BytesPerChecksum: h.defaults.BytesPerChecksum},
	}
	h.mu.Unlock()
	if conn.send(nil, response) != nil || refusal(response) != nil {
		return
	}
	for last := false; !last; {
		h.mu.Lock()
		data := replica.data[offset:min(int(offset)+packetSize, len(replica.data))]
		last = len(data) == 0
		p, alive := newPacket(nil, sums, 0, offset, data, last, false), node.survives(&hdfspb.PacketHeader{OffsetInBlock: &offset})
		if node.corrupt {
			p.encoded[len(p.encoded)-1] ^= 1
		}
		h.mu.Unlock()
		if offset = p.end; !alive {
			return
		} else if _, err := conn.out.Write(p.encoded); err != nil {
			return
		}
	}
	_ = conn.receive(&hdfspb.ClientReadStatus{})
}

func (h *fakeHDFS) tellLength(node *fakeNode, call ipctest.Call) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if replica := node.replicas[decode[hdfspb.GetReplicaVisibleLengthRequest](h, call).Block.GetBlockId()]; replica != nil {
		call.Reply(&hdfspb.GetReplicaVisibleLengthResponse{Length: new(uint64(len(replica.data)))})
	} else {
		call.Throw("org.apache.hadoop.hdfs.server.datanode.ReplicaNotFoundException", "Replica not found")
	}
}
