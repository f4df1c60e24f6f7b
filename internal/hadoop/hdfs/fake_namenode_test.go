package hdfs

import (
	"context"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/retry"
)

const (
	fileName      = "/file"
	fakeBlockSize = 4 * packetSize
	waitLimit     = 10 * time.Minute
)

// fakeHDFS is a cluster in memory that holds one file. Like a real one, it goes on offering data
// nodes that are dead. Tests set its fields before a call, or once all goroutines are idle.
type fakeHDFS struct {
	t assert.TestingT

	mu         sync.Mutex
	conf       conf.Conf
	defaults   *hdfspb.FsServerDefaults
	nodes      []*fakeNode
	blocks     []*fakeBlock
	stamps     uint64
	complete   bool
	sealed     bool
	encryption *hdfspb.FileEncryptionInfo
	// intercept may answer a call to a name node, or leave it unanswered, by returning true.
	intercept func(address string, call ipctest.Call) bool
	calls     map[string]int
}

type fakeBlock struct {
	id, stamp, length uint64
	nodes             []*fakeNode
}

func newFakeHDFS(t assert.TestingT, nodes int) *fakeHDFS {
	h := &fakeHDFS{t: t, conf: conf.Conf{}, calls: map[string]int{}, defaults: &hdfspb.FsServerDefaults{
		BlockSize: new(uint64(fakeBlockSize)), BytesPerChecksum: new(uint32(512)), Replication: new(uint32(3)),
		ChecksumType: hdfspb.ChecksumType_CHECKSUM_CRC32C.Enum(),
	}}
	for i := range nodes {
		h.nodes = append(h.nodes, &fakeNode{port: uint32(i + 1), replicas: map[uint64]*fakeReplica{}})
	}
	return h
}

// withFake runs a test in virtual time, which also shows that the client leaves no goroutine behind.
func withFake(t *testing.T, nodes int, test func(t *testing.T, h *fakeHDFS, c *Client)) {
	synctest.Test(t, func(t *testing.T) {
		h := newFakeHDFS(t, nodes)
		c := New(h.options("nn1"))
		defer c.Close()
		test(t, h, c)
	})
}

func (h *fakeHDFS) options(nameNodes ...string) Options {
	return Options{
		Conf: h.conf, NameNodes: nameNodes, Dial: h.dial,
		Server: &retry.Server{Name: "HDFS", Policy: retry.Policy{First: time.Second, Longest: time.Second, For: waitLimit, While: IsPassing}},
		ConnectNameNode: func(ctx context.Context, address, protocol string) (net.Conn, error) {
			conn := ipctest.Connect(func(call ipctest.Call) { h.serveNameNode(address, call) })
			return ipc.Handshake(ctx, conn, protocol, ipc.Identity{Method: ipc.Simple})
		},
		ConnectDataNode: func(ctx context.Context, address, protocol string, _ *tokens.Token) (net.Conn, error) {
			node, err := h.reach(address)
			if err != nil {
				return nil, err
			}
			conn := ipctest.Connect(func(call ipctest.Call) { h.tellLength(node, call) })
			return ipc.Handshake(ctx, conn, protocol, ipc.Identity{Method: ipc.Simple})
		},
		DecryptKey: func(_ context.Context, info *hdfspb.FileEncryptionInfo) ([]byte, error) { return info.Key, nil },
	}
}

// change alters the cluster while the client is in use.
func (h *fakeHDFS) change(alter func()) {
	synctest.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	alter()
}

func (h *fakeHDFS) count(method string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.calls[method]
}

func decode[T any, P interface {
	*T
	proto.Message
}](h *fakeHDFS, call ipctest.Call) P {
	request := P(new(T))
	assert.NoError(h.t, call.Decode(request))
	return request
}

func (h *fakeHDFS) serveNameNode(address string, call ipctest.Call) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.calls[call.Method]++; h.intercept != nil && h.intercept(address, call) {
		return
	}
	switch call.Method {
	case "getServerDefaults":
		call.Reply(&hdfspb.GetServerDefaultsResponse{ServerDefaults: h.defaults})
	case "create":
		assert.NotZero(h.t, decode[hdfspb.CreateRequest](h, call).GetCreateFlag()&0x80, "it would be striped in an erasure-coded folder")
		h.blocks, h.complete = nil, false
		call.Reply(&hdfspb.CreateResponse{Fs: &hdfspb.HdfsFileStatus{FileEncryptionInfo: h.encryption}})
	case "getBlockLocations":
		call.Reply(&hdfspb.GetBlockLocationsResponse{Locations: h.locations()})
	case "renewLease", "fsync", "rename2", "delete": //nolint:usestdlibvars // These are no HTTP methods.
		call.Reply(&hdfspb.FsyncResponse{}) // None has a field that is read.
	default:
		h.serveWriter(call)
	}
}

func (h *fakeHDFS) serveWriter(call ipctest.Call) {
	if h.sealed {
		call.Throw("org.apache.hadoop.hdfs.server.namenode.LeaseExpiredException", "No lease on /file")
		return
	}
	switch call.Method {
	case "addBlock":
		h.addBlock(call)
	case "abandonBlock":
		assert.Equal(h.t, h.last().id, decode[hdfspb.AbandonBlockRequest](h, call).B.GetBlockId())
		h.blocks = h.blocks[:len(h.blocks)-1]
		call.Reply(&hdfspb.AbandonBlockResponse{})
	case "getAdditionalDatanode":
		request := decode[hdfspb.GetAdditionalDatanodeRequest](h, call)
		offer := fakeBlock{nodes: h.choose(1, slices.Concat(request.Existings, request.Excludes))}
		located := offer.located()
		located.Locs = append(located.Locs, request.Existings...)
		call.Reply(&hdfspb.GetAdditionalDatanodeResponse{Block: located})
	case "updateBlockForPipeline":
		h.stamps++
		call.Reply(&hdfspb.UpdateBlockForPipelineResponse{Block: (&fakeBlock{id: h.last().id, stamp: h.stamps}).located()})
	case "updatePipeline":
		request, block := decode[hdfspb.UpdatePipelineRequest](h, call), h.last()
		assert.Equal(h.t, block.stamp, request.OldBlock.GetGenerationStamp())
		block.stamp, block.nodes = request.NewBlock.GetGenerationStamp(), nil
		for _, id := range request.NewNodes {
			block.nodes = append(block.nodes, h.nodes[id.GetXferPort()-1])
		}
		call.Reply(&hdfspb.UpdatePipelineResponse{})
	case "complete":
		h.commit(decode[hdfspb.CompleteRequest](h, call).Last)
		h.complete = true
		call.Reply(&hdfspb.CompleteResponse{Result: new(true)})
	default:
		call.Throw("org.apache.hadoop.ipc.RpcNoSuchMethodException", call.Method)
	}
}

func (h *fakeHDFS) last() *fakeBlock { return h.blocks[len(h.blocks)-1] }

func (h *fakeHDFS) choose(count int, excluded []*hdfspb.DatanodeInfo) (chosen []*fakeNode) {
	for _, node := range h.nodes {
		if len(chosen) < count && !slices.ContainsFunc(excluded, func(e *hdfspb.DatanodeInfo) bool { return e.Id.GetXferPort() == node.port }) {
			chosen = append(chosen, node)
		}
	}
	return chosen
}

func (h *fakeHDFS) addBlock(call ipctest.Call) {
	request := decode[hdfspb.AddBlockRequest](h, call)
	h.commit(request.Previous)
	h.stamps++
	block := &fakeBlock{id: h.stamps << 4, stamp: h.stamps, nodes: h.choose(int(h.defaults.GetReplication()), request.ExcludeNodes)}
	if len(block.nodes) == 0 {
		call.Throw("java.io.IOException", "File /file could only be written to 0 of the 1 minReplication nodes.")
		return
	}
	h.blocks = append(h.blocks, block)
	call.Reply(&hdfspb.AddBlockResponse{Block: block.located()})
}

// commit checks that the writer, the name node and each data node agree on a finished block.
func (h *fakeHDFS) commit(finished *hdfspb.ExtendedBlock) {
	if finished == nil {
		assert.Empty(h.t, h.blocks)
		return
	}
	block := h.last()
	block.length = finished.GetNumBytes()
	assert.Equal(h.t, []uint64{block.id, block.stamp}, []uint64{finished.GetBlockId(), finished.GetGenerationStamp()})
	for _, node := range block.nodes {
		replica := node.replicas[block.id]
		assert.True(h.t, replica.finished, "node %d", node.port)
		assert.Equal(h.t, block.stamp, replica.stamp, "node %d", node.port)
		assert.EqualValues(h.t, block.length, len(replica.data), "node %d", node.port)
		assert.True(h.t, slices.Equal(block.nodes[0].replicas[block.id].data, replica.data), "node %d", node.port)
	}
}

func (h *fakeHDFS) locations() *hdfspb.LocatedBlocks {
	locations := &hdfspb.LocatedBlocks{IsLastBlockComplete: &h.complete, FileEncryptionInfo: h.encryption}
	for _, block := range h.blocks {
		if locations.LastBlock = block.located(); block.length > 0 {
			locations.Blocks = append(locations.Blocks, locations.LastBlock)
		}
	}
	return locations
}

func (b *fakeBlock) located() *hdfspb.LocatedBlock {
	located := &hdfspb.LocatedBlock{B: &hdfspb.ExtendedBlock{BlockId: &b.id, GenerationStamp: &b.stamp, NumBytes: &b.length}}
	for _, node := range b.nodes {
		located.Locs = append(located.Locs, &hdfspb.DatanodeInfo{Id: &hdfspb.DatanodeID{
			IpAddr: new("ip"), HostName: new("name"), XferPort: &node.port, IpcPort: &node.port,
		}})
	}
	return located
}

// ports returns the nodes on which the name node believes a block to be.
func (b *fakeBlock) ports() (ports []uint32) {
	for _, node := range b.nodes {
		ports = append(ports, node.port)
	}
	return ports
}
