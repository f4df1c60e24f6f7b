package hdfs

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"sort"
	"sync"

	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
)

// Reader is an open file, as far as it went when it was opened.
type Reader struct {
	client *Client
	// ctx is that of Open. It ends the wait for a data node, since Read takes none.
	ctx  context.Context
	name string
	size int64
	// policy is nil unless the file is striped, and key unless it is encrypted.
	policy *hdfspb.ErasureCodingPolicy
	key    *counterCipher

	mu     sync.Mutex
	blocks []fileBlock
	// current reads blocks[currentIndex]. It is nil at first, and after a failure.
	current      blockReader
	currentIndex int
	// stale means that the name node must be asked where the blocks are now, and for new tokens.
	stale  bool
	offset int64
	closed bool
}

type fileBlock struct {
	located    *hdfspb.LocatedBlock
	start, end int64
}

// Open opens a file for reading, which may be one that is still being written.
func (c *Client) Open(ctx context.Context, name string) (*Reader, error) {
	if err := c.hold(); err != nil {
		return nil, err
	}
	r := &Reader{client: c, ctx: ctx, name: name}
	var locations *hdfspb.LocatedBlocks
	err := c.explain(ctx, "open", name, c.options.Server.Do(ctx, func() (err error) {
		if locations, err = r.locate(); err != nil {
			return err
		}
		return r.layOut(locations)
	}))
	if err == nil {
		r.key, err = c.fileCipher(ctx, name, locations.FileEncryptionInfo)
	}
	if err != nil {
		c.release()
		return nil, err
	}
	return r, nil
}

// locate returns all of the file's blocks, with any that is being written.
func (r *Reader) locate() (*hdfspb.LocatedBlocks, error) {
	var response hdfspb.GetBlockLocationsResponse
	request := &hdfspb.GetBlockLocationsRequest{Src: &r.name, Offset: new(uint64(0)), Length: new(uint64(math.MaxInt64))}
	if err := r.client.call(r.ctx, once, "getBlockLocations", request, &response); err != nil {
		return nil, err
	}
	locations := response.Locations
	if locations == nil {
		return nil, final{fs.ErrNotExist}
	}
	if last := locations.LastBlock; last != nil && findBlock(locations.Blocks, last) < 0 {
		locations.Blocks = append(locations.Blocks, last)
	}
	return locations, nil
}

func findBlock(blocks []*hdfspb.LocatedBlock, like *hdfspb.LocatedBlock) int {
	return slices.IndexFunc(blocks, func(b *hdfspb.LocatedBlock) bool { return b.GetB().GetBlockId() == like.GetB().GetBlockId() })
}

// layOut finds where each block starts and ends in the file.
func (r *Reader) layOut(locations *hdfspb.LocatedBlocks) (err error) {
	r.policy, r.blocks, r.size = inFull(locations.EcPolicy), nil, 0
	for i, located := range locations.Blocks {
		length := int64(located.GetB().GetNumBytes())
		if i == len(locations.Blocks)-1 && !locations.GetIsLastBlockComplete() {
			if r.policy != nil {
				break // A striped block cannot be read until it is complete.
			}
			if length, err = r.client.visibleLength(r.ctx, located); err != nil {
				return err
			}
		}
		if length < 0 || r.size+length < 0 {
			return final{fmt.Errorf("the name node gives a block the length %d", length)}
		}
		r.blocks = append(r.blocks, fileBlock{located, r.size, r.size + length})
		r.size += length
	}
	return nil
}

// relocate learns where the same blocks are now.
func (r *Reader) relocate() error {
	locations, err := r.locate()
	if err != nil {
		return err
	}
	for i := range r.blocks {
		block := &r.blocks[i]
		if i < len(locations.Blocks) && findBlock(locations.Blocks[i:i+1], block.located) == 0 {
			block.located = locations.Blocks[i]
		} else if block.end > block.start {
			return final{fmt.Errorf("%w: it was replaced while it was being read", fs.ErrNotExist)}
		}
	}
	r.stale = false
	return nil
}

// Size is the file's length when it was opened.
func (r *Reader) Size() int64 { return r.size }

func (r *Reader) Read(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n, err := r.readSome(data, r.offset)
	r.offset += int64(n)
	return n, err
}

// ReadAt implements io.ReaderAt.
func (r *Reader) ReadAt(data []byte, offset int64) (total int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for total < len(data) && err == nil {
		var n int
		n, err = r.readSome(data[total:], offset+int64(total))
		total += n
	}
	return total, err
}

// readSome waits out the absence of a block's data nodes as any call waits for a name node.
func (r *Reader) readSome(data []byte, offset int64) (n int, err error) {
	switch {
	case r.closed:
		return 0, fs.ErrClosed
	case offset < 0:
		return 0, &fs.PathError{Op: "read", Path: r.name, Err: fs.ErrInvalid}
	case offset >= r.size:
		return 0, io.EOF
	case len(data) == 0:
		return 0, nil
	}
	err = r.client.options.Server.Do(r.ctx, func() (err error) {
		// Locations that are old get a second try at once, since their tokens may just have expired.
		wereOld := !r.stale
		if n, err = r.readOnce(data, offset); IsPassing(err) && wereOld && r.ctx.Err() == nil {
			n, err = r.readOnce(data, offset)
		}
		return err
	})
	if r.key != nil && n > 0 {
		r.key.at(offset).XORKeyStream(data[:n], data[:n])
	}
	return n, r.client.explain(r.ctx, "read", r.name, err)
}

func (r *Reader) readOnce(data []byte, offset int64) (n int, err error) {
	if r.stale {
		if err := r.relocate(); err != nil {
			return 0, err
		}
	}
	index := sort.Search(len(r.blocks), func(i int) bool { return r.blocks[i].end > offset })
	block := r.blocks[index]
	if r.current == nil || r.currentIndex != index {
		r.closeBlock()
		current, err := r.openBlock(block)
		if err != nil {
			return 0, err
		}
		r.current, r.currentIndex = current, index
	}
	if n, err = r.current.readAt(r.ctx, data[:min(int64(len(data)), block.end-offset)], offset-block.start); err != nil {
		r.closeBlock()
		r.stale = true
	}
	return n, err
}

func (r *Reader) openBlock(block fileBlock) (blockReader, error) {
	located, length := block.located, block.end-block.start
	if r.policy != nil {
		return r.client.newStripedBlock(located, length, r.policy)
	}
	return &replicatedBlock{client: r.client, block: located.B, token: located.BlockToken, replicas: replicasOf(located), length: length}, nil
}

func (r *Reader) closeBlock() {
	if r.current != nil {
		r.current.close()
		r.current = nil
	}
}

// Seek implements io.Seeker, within the file.
func (r *Reader) Seek(offset int64, whence int) (int64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch whence {
	case io.SeekCurrent:
		offset += r.offset
	case io.SeekEnd:
		offset += r.size
	}
	if offset < 0 || offset > r.size {
		return r.offset, &fs.PathError{Op: "seek", Path: r.name, Err: fs.ErrInvalid}
	}
	r.offset = offset
	return offset, nil
}

// Close implements io.Closer.
func (r *Reader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return fs.ErrClosed
	}
	r.closed = true
	r.closeBlock()
	r.client.release()
	return nil
}
