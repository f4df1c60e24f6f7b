package hdfs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/klauspost/reedsolomon"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
)

// builtInPolicies holds the policies of which a name node sends only the id. Their cells are of 1 MiB.
var builtInPolicies = map[uint32]struct {
	codec        string
	data, parity uint32
}{1: {"rs", 6, 3}, 2: {"rs", 3, 2}, 3: {"rs-legacy", 6, 3}, 4: {"xor", 2, 1}, 5: {"rs", 10, 4}}

// inFull fills in a built-in policy, and returns any other, or nil, as it is.
func inFull(policy *hdfspb.ErasureCodingPolicy) *hdfspb.ErasureCodingPolicy {
	known, isBuiltIn := builtInPolicies[policy.GetId()]
	if !isBuiltIn {
		return policy
	}
	return &hdfspb.ErasureCodingPolicy{
		Id: policy.Id, Name: new(fmt.Sprintf("%s-%d-%d-1024k", strings.ToUpper(known.codec), known.data, known.parity)), CellSize: new(uint32(1 << 20)),
		Schema: &hdfspb.ECSchema{CodecName: &known.codec, DataUnits: &known.data, ParityUnits: &known.parity},
	}
}

// stripedBlock reads a block of an erasure-coded file. Its bytes are cut into cells, which are dealt
// in turn to a few parts, each on a node of its own. Further parts hold parity, from which the data
// of a lost part can be rebuilt. Hadoop calls the whole a block group, and a part an internal block.
type stripedBlock struct {
	codec string
	cell  int64
	// parts holds first the data parts, and then those of parity.
	parts     []*replicatedBlock
	dataParts int
	// faults has the error of each part that could not be read, and is not tried again.
	faults  []error
	decoder reedsolomon.Encoder // nil until a part is lost
}

func (c *Client) newStripedBlock(located *hdfspb.LocatedBlock, length int64, policy *hdfspb.ErasureCodingPolicy) (*stripedBlock, error) {
	const maxParts = 16 // A part's index is the last four bits of its block's id.
	data, parity := int64(policy.GetSchema().GetDataUnits()), int64(policy.GetSchema().GetParityUnits())
	if data == 0 || data+parity > maxParts || policy.GetCellSize() == 0 || len(located.BlockIndices) != len(located.Locs) {
		return nil, final{fmt.Errorf("the name node's description of a block striped by %q is not valid", policy.GetName())}
	}
	b := &stripedBlock{codec: policy.GetSchema().GetCodecName(), cell: int64(policy.GetCellSize()), dataParts: int(data), faults: make([]error, data+parity)}
	for index := range data + parity {
		part := &replicatedBlock{client: c, length: b.partLength(length, index), block: new(hdfspb.ExtendedBlock)}
		proto.Merge(part.block, located.GetB())
		part.block.BlockId, part.block.NumBytes = new(located.GetB().GetBlockId()+uint64(index)), new(uint64(part.length))
		b.parts = append(b.parts, part)
	}
	for i, place := range replicasOf(located) {
		if index := int(located.BlockIndices[i]); index < len(b.parts) {
			part := b.parts[index]
			if part.replicas = append(part.replicas, place); i < len(located.BlockTokens) {
				part.token = located.BlockTokens[i]
			}
		}
	}
	b.avoid(c.readSuspects.current())
	return b, nil
}

// avoid gives up beforehand on the parts whose nodes have failed lately, if the others are enough.
// Otherwise each block would wait anew for a node that is silent.
func (b *stripedBlock) avoid(suspects map[string]suspect) {
	var avoided []int
	for index, part := range b.parts {
		if part.length > 0 && !slices.ContainsFunc(part.replicas, func(r replica) bool { return suspects[r.String()].node == nil }) {
			avoided = append(avoided, index)
		}
	}
	if len(avoided) == 0 || len(avoided) > len(b.parts)-b.dataParts || b.prepareDecoder() != nil {
		return
	}
	for _, index := range avoided {
		b.faults[index] = fmt.Errorf("part %d of a striped block has no data node that worked lately", index)
	}
}

// partLength is how many of a block's bytes fall to one part. Parity is as long as the first part.
func (b *stripedBlock) partLength(length, index int64) int64 {
	if index >= int64(b.dataParts) {
		index = 0
	}
	stripe := b.cell * int64(b.dataParts)
	return length/stripe*b.cell + min(max(length%stripe-index*b.cell, 0), b.cell)
}

func (b *stripedBlock) close() {
	for _, part := range b.parts {
		part.close()
	}
}

func (b *stripedBlock) readAt(ctx context.Context, data []byte, offset int64) (int, error) {
	cell, within := offset/b.cell, offset%b.cell
	index, inPart := int(cell%int64(b.dataParts)), cell/int64(b.dataParts)*b.cell+within
	data = data[:min(int64(len(data)), b.cell-within)]
	if !b.readPart(ctx, index, data, inPart) {
		if err := b.rebuild(ctx, index, data, inPart); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// readPart fills data as far as the part goes, and reports whether it could.
func (b *stripedBlock) readPart(ctx context.Context, index int, data []byte, offset int64) bool {
	part := b.parts[index]
	data = data[:min(int64(len(data)), max(part.length-offset, 0))]
	for len(data) > 0 && b.faults[index] == nil {
		var n int
		n, b.faults[index] = part.readAt(ctx, data, offset)
		data, offset = data[n:], offset+int64(n)
	}
	return len(data) == 0
}

// rebuild computes a range of a lost part from the same range of the others. A part counts as zeros
// beyond its end.
func (b *stripedBlock) rebuild(ctx context.Context, lost int, data []byte, offset int64) error {
	if err := b.prepareDecoder(); err != nil {
		return errors.Join(b.faults[lost], err)
	}
	ranges, found := make([][]byte, len(b.parts)), 0
	for index := 0; index < len(b.parts) && found < b.dataParts; index++ {
		if buffer := make([]byte, len(data)); index != lost && b.readPart(ctx, index, buffer, offset) {
			ranges[index] = buffer
			found++
		}
	}
	if found < b.dataParts {
		return errors.Join(b.faults...)
	}
	if err := b.decoder.ReconstructData(ranges); err != nil {
		return final{err}
	}
	copy(data, ranges[lost])
	return nil
}

func (b *stripedBlock) prepareDecoder() (err error) {
	switch parity := len(b.parts) - b.dataParts; {
	case b.decoder != nil:
	case b.codec == "rs":
		b.decoder, err = reedsolomon.New(b.dataParts, parity, reedsolomon.WithCauchyMatrix())
	case b.codec == "xor" && parity == 1:
		b.decoder, err = reedsolomon.New(b.dataParts, parity, reedsolomon.WithFastOneParityMatrix())
	default:
		err = fmt.Errorf("data in the code %q can be rebuilt only by HDFS itself", b.codec)
	}
	return err
}
