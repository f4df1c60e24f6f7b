package hdfs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
)

// blockWriter writes one block, and carries on when a data node fails.
type blockWriter struct {
	*openFile
	pool      string
	id, stamp uint64
	token     *hdfspb.Token
	replicas  []replica
	// failed holds the nodes that this block has given up on.
	failed   []*hdfspb.DatanodeInfo
	pipeline *pipeline // nil while there is none

	packets     int64 // how many have been made
	unacked     []packet
	spare       [][]byte // the buffers of acknowledged packets
	sent, acked int64    // offsets in the block
}

// maxPipelines is how many sets of data nodes a new block is offered to. Java stops at four, which a
// dead rack can use up.
const maxPipelines = 10

// addBlock adds a block to the file, on data nodes that work.
func (f *openFile) addBlock(previous *hdfspb.ExtendedBlock) (*blockWriter, error) {
	b := &blockWriter{openFile: f}
	var lastFault error
	for range maxPipelines {
		located, err := b.allocate(previous)
		if err != nil {
			return nil, errors.Join(err, lastFault)
		}
		b.pool, b.id, b.stamp = located.GetB().GetPoolId(), located.GetB().GetBlockId(), located.GetB().GetGenerationStamp()
		if b.token, b.replicas = located.GetBlockToken(), replicasOf(located); len(b.replicas) == 0 {
			return nil, errors.New("the name node gave a block no data nodes")
		}
		lastFault = b.connect(hdfspb.OpWriteBlock_PIPELINE_SETUP_CREATE, 0)
		fault, isNodes := errors.AsType[*nodeError](lastFault)
		if !isNodes {
			return b, lastFault
		}
		b.giveUpOn(fault.replica)
		request := &hdfspb.AbandonBlockRequest{B: b.block(), Src: &f.name, Holder: &f.client.name, FileId: &f.fileID}
		if err := f.call("abandonBlock", request, &hdfspb.AbandonBlockResponse{}); err != nil {
			return nil, err
		}
	}
	return nil, lastFault
}

// allocate asks the name node for a block. Nodes that failed for earlier blocks are left out, unless
// there are no others.
func (b *blockWriter) allocate(previous *hdfspb.ExtendedBlock) (*hdfspb.LocatedBlock, error) {
	ask := func(excluded []*hdfspb.DatanodeInfo) (*hdfspb.LocatedBlock, error) {
		var response hdfspb.AddBlockResponse
		request := &hdfspb.AddBlockRequest{Src: &b.name, ClientName: &b.client.name, Previous: previous, ExcludeNodes: excluded, FileId: &b.fileID}
		err := b.callOnceReported("addBlock", request, &response)
		return response.Block, err
	}
	suspects := b.client.writeSuspects.list()
	located, err := ask(slices.Concat(b.failed, suspects))
	if lacksDataNodes(err) && len(suspects) > len(b.failed) {
		return ask(b.failed)
	}
	return located, err
}

// block describes the block as far as every node holds it.
func (b *blockWriter) block() *hdfspb.ExtendedBlock {
	return &hdfspb.ExtendedBlock{PoolId: new(b.pool), BlockId: new(b.id), GenerationStamp: new(b.stamp), NumBytes: new(uint64(b.acked))}
}

func (b *blockWriter) giveUpOn(bad replica) {
	b.client.writeSuspects.add(bad)
	b.failed = append(b.failed, bad.node)
	b.replicas = slices.DeleteFunc(slices.Clone(b.replicas), func(r replica) bool { return r.node == bad.node })
}

// connect sets the pipeline up. A new stamp is given only in recovery.
func (b *blockWriter) connect(stage hdfspb.OpWriteBlock_BlockConstructionStage, newStamp uint64) error {
	nodes, storageIDs, storageTypes := columns(b.replicas)
	block := b.block()
	block.NumBytes = new(uint64(b.blockSize)) // Data nodes set this much space aside.
	conn, response, err := b.client.begin(context.Background(), b.wait, b.replicas[0], operation{
		code: opWriteBlock, token: b.token, timeout: b.client.pipelineTimeout(len(nodes)),
		request: &hdfspb.OpWriteBlock{
			Header: b.client.header(block, b.token), Stage: &stage, PipelineSize: new(uint32(len(nodes))),
			MinBytesRcvd: new(uint64(b.acked)), MaxBytesRcvd: new(uint64(b.sent)), LatestGenerationStamp: &newStamp,
			RequestedChecksum: &hdfspb.Checksum{Type: &b.sums.kind, BytesPerChecksum: new(uint32(b.sums.chunk))},
			StorageType:       &storageTypes[0], StorageId: &storageIDs[0],
			Targets: nodes[1:], TargetStorageTypes: storageTypes[1:], TargetStorageIds: storageIDs[1:],
		},
	})
	if err != nil {
		return err
	}
	if err := refusal(response); err != nil {
		conn.socket.Close()
		return blame(b.replicas, response, err)
	}
	b.client.writeSuspects.clear(b.replicas...)
	b.pipeline = b.client.newPipeline(conn, b.replicas)
	return nil
}

func (b *blockWriter) disconnect() {
	if b.pipeline != nil {
		b.pipeline.close()
		b.pipeline = nil
	}
}

// send passes one packet on, once there is room for it in the window.
func (b *blockWriter) send(offset int64, data []byte, last, sync bool) error {
	if err := b.awaitAllBut(window - 1); err != nil {
		return err
	}
	var buffer []byte
	if n := len(b.spare); n > 0 {
		buffer, b.spare = b.spare[n-1], b.spare[:n-1]
	}
	p := newPacket(buffer, b.sums, b.packets, offset, data, last, sync)
	b.packets, b.sent, b.unacked = b.packets+1, p.end, append(b.unacked, p)
	b.pipeline.send(p.encoded)
	return nil
}

// awaitAllBut waits until at most so many packets are unacknowledged.
func (b *blockWriter) awaitAllBut(packets int) error {
	for len(b.unacked) > packets {
		oldest := b.unacked[0]
		if fault := b.pipeline.await(oldest.number); fault != nil {
			if err := b.recover(fault); err != nil {
				return err
			}
			continue
		}
		b.acked, b.unacked, b.spare = oldest.end, b.unacked[1:], append(b.spare, oldest.encoded)
	}
	return nil
}

// finish ends the block. The last packet goes alone, so that a recovery has either data to resend or
// a block to close, and never both.
func (b *blockWriter) finish() error {
	defer b.disconnect()
	if err := b.awaitAllBut(0); err != nil {
		return err
	}
	// A later Sync would reach only the next block, so a full one is synced now.
	if err := b.send(b.sent, nil, true, b.sent == b.blockSize); err != nil {
		return err
	}
	return b.awaitAllBut(0)
}

// recover goes on without a node that has failed. The block gets a new stamp, by which the name node
// knows that node's replica to be out of date.
func (b *blockWriter) recover(fault *nodeError) error {
	b.disconnect()
	closing := b.unacked[0].last
	for b.pipeline == nil {
		if b.giveUpOn(fault.replica); len(b.replicas) == 0 {
			return fmt.Errorf("no data node of its block is left: %w", fault)
		}
		if !closing && b.wantsReplacement() {
			if err := b.addReplacement(); err != nil {
				return err
			}
		}
		err := b.restamp(closing)
		var isNodes bool
		if fault, isNodes = errors.AsType[*nodeError](err); err != nil && !isNodes {
			return err
		}
	}
	if closing {
		b.unacked = nil // Setting the pipeline up has closed the replicas.
	}
	for _, p := range b.unacked {
		b.pipeline.send(p.encoded)
	}
	return nil
}

// restamp reconnects under a new stamp. The name node refuses one if the file has been sealed.
func (b *blockWriter) restamp(closing bool) error {
	var granted hdfspb.UpdateBlockForPipelineResponse
	if err := b.call("updateBlockForPipeline", &hdfspb.UpdateBlockForPipelineRequest{Block: b.block(), ClientName: &b.client.name}, &granted); err != nil {
		return err
	}
	stage, stamp := hdfspb.OpWriteBlock_PIPELINE_SETUP_STREAMING_RECOVERY, granted.GetBlock().GetB().GetGenerationStamp()
	if closing {
		stage = hdfspb.OpWriteBlock_PIPELINE_CLOSE_RECOVERY
	}
	b.token = granted.GetBlock().GetBlockToken()
	if err := b.connect(stage, stamp); err != nil {
		return err
	}
	request := &hdfspb.UpdatePipelineRequest{ClientName: &b.client.name, OldBlock: b.block()}
	b.stamp = stamp
	request.NewBlock = b.block()
	for _, r := range b.replicas {
		request.NewNodes, request.StorageIds = append(request.NewNodes, r.node.GetId()), append(request.StorageIds, r.storageID)
	}
	return b.call("updatePipeline", request, &hdfspb.UpdatePipelineResponse{})
}

// wantsReplacement follows Java. By default, a block of three or more replicas gets a new node if it
// has lost half, or if its file is being synced and so may stay open for long.
func (b *blockWriter) wantsReplacement() bool {
	const prefix = "dfs.client.block.write.replace-datanode-on-failure."
	hadoop, left := b.client.options.Conf, len(b.replicas)
	policy := strings.ToUpper(hadoop.Get(prefix+"policy", "DEFAULT"))
	if left >= b.replication || policy == "NEVER" || !hadoop.Bool(prefix+"enable", true) {
		return false
	}
	return policy == "ALWAYS" || b.replication >= 3 && (b.synced || left <= b.replication/2)
}

// addReplacement has one of the remaining nodes copy the block so far to a new one. Unlike Java, it
// carries on if no node will do; the name node makes up the number once the block is complete.
func (b *blockWriter) addReplacement() error {
	const tries = 3
	excluded := slices.Concat(b.failed, b.client.writeSuspects.list())
	for try := range tries {
		nodes, storageIDs, _ := columns(b.replicas)
		var response hdfspb.GetAdditionalDatanodeResponse
		err := b.call("getAdditionalDatanode", &hdfspb.GetAdditionalDatanodeRequest{
			Src: &b.name, FileId: &b.fileID, Blk: b.block(), ClientName: &b.client.name, NumAdditionalNodes: new(uint32(1)),
			Existings: nodes, ExistingStorageUuids: storageIDs, Excludes: excluded,
		}, &response)
		if isUnanswered(err) {
			return err
		}
		offered := replicasOf(response.Block) // A refusal offers none.
		added := slices.IndexFunc(offered, func(offer replica) bool {
			return !slices.ContainsFunc(b.replicas, func(r replica) bool { return r.String() == offer.String() })
		})
		if added < 0 {
			return nil
		}
		if b.transfer(b.replicas[try%len(b.replicas)], offered[added], response.Block.BlockToken) == nil {
			b.replicas = append(b.replicas, offered[added])
			return nil
		}
		excluded = append(excluded, offered[added].node)
	}
	return nil
}

func (b *blockWriter) transfer(from, to replica, token *hdfspb.Token) error {
	const slowestBytesPerSecond = 2 << 20
	nodes, storageIDs, storageTypes := columns([]replica{to})
	conn, response, err := b.client.begin(context.Background(), b.wait, from, operation{
		code: opTransferBlock, token: token, timeout: b.client.pipelineTimeout(2) + time.Duration(b.sent/slowestBytesPerSecond)*time.Second,
		request: &hdfspb.OpTransferBlock{
			Header: b.client.header(b.block(), token), Targets: nodes, TargetStorageTypes: storageTypes, TargetStorageIds: storageIDs,
		},
	})
	if err != nil {
		return err
	}
	conn.socket.Close()
	return refusal(response)
}
