package hdfs

import (
	"context"
	"crypto/cipher"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
	"github.com/bobbin/bobbin/internal/retry"
)

// The flags of a new file. The second makes a replicated file even in an erasure-coded folder, where
// a striped one could not be synced. Hadoop 2 ignores it.
const flagCreate, flagReplicate = 0x01, 0x80

// packetSize is how much data a full packet holds, as in Java.
const packetSize = 64 << 10

// openFile is what the blocks of a file being written have in common.
type openFile struct {
	client      *Client
	name        string
	fileID      uint64
	blockSize   int64
	replication int
	sums        checksum
	// synced means that Sync has been called.
	synced bool
	// wait is short, because the file's writer can start again when an outage is over.
	wait retry.Policy
}

func (f *openFile) call(method string, request, response proto.Message) error {
	return f.client.call(context.Background(), f.wait, method, request, response)
}

var errUnreported = errors.New("no data node has reported its last block to the name node")

// untilReported paces the wait for data nodes to report a block. That usually takes a millisecond or
// two, but a site may have them batch their reports.
var untilReported = retry.Policy{First: time.Millisecond, Longest: time.Second, For: ioTimeout, While: func(err error) bool {
	return errors.Is(err, errUnreported) || exception(err) == "NotReplicatedYetException"
}}

func (f *openFile) callOnceReported(method string, request, response proto.Message) error {
	return untilReported.Do(context.Background(), func() error { return f.call(method, request, response) })
}

// Writer is a new file. After any error it is of no further use, except to Close.
type Writer struct {
	mu   sync.Mutex
	file *openFile
	// encrypter is nil outside an encryption zone.
	encrypter cipher.Stream
	previous  *hdfspb.ExtendedBlock // the last finished block
	block     *blockWriter          // nil between blocks
	// recorded means that the name node has been made to save its record of the latest block.
	recorded bool
	// pending is the next packet's data, which starts at a chunk's boundary, at offset in the block.
	// After a Sync it begins with the short chunk that was sent last, which has to be sent again.
	pending []byte
	offset  int64
	// unsynced means that something has been written since the last Sync.
	unsynced bool
	err      error
	closed   bool
}

// Create fails if the file exists or its folder does not. The context bounds only this call.
func (c *Client) Create(ctx context.Context, name string, mode fs.FileMode) (w *Writer, err error) {
	if err := c.hold(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			c.release()
		}
	}()
	file, err := c.describeNewFile(ctx, name)
	if err != nil {
		return nil, c.explain(ctx, "create", name, err)
	}
	var response hdfspb.CreateResponse
	wait := &counting{waiter: c.options.Server}
	err = c.explain(ctx, "create", name, c.call(ctx, wait, "create", &hdfspb.CreateRequest{
		Src: &name, Masked: permission(mode), ClientName: &c.name, CreateFlag: new(uint32(flagCreate | flagReplicate)),
		CreateParent: new(false), Replication: new(uint32(file.replication)), BlockSize: new(uint64(file.blockSize)),
		CryptoProtocolVersion: []hdfspb.CryptoProtocolVersion{hdfspb.CryptoProtocolVersion_ENCRYPTION_ZONES},
	}, &response))
	if wait.tries > 1 && errors.Is(err, fs.ErrExist) {
		// The try whose reply was lost may have made the file, which nobody can write to now.
		return nil, fmt.Errorf("%w: %w", ErrCutOff, err)
	} else if err != nil {
		return nil, err
	}
	file.fileID = response.Fs.GetFileId()
	w = &Writer{file: file}
	if key, err := c.fileCipher(ctx, name, response.Fs.GetFileEncryptionInfo()); err != nil {
		// The name is freed for another try. If that fails, the empty file goes with its folder.
		_ = c.call(ctx, once, "delete", &hdfspb.DeleteRequest{Src: &name, Recursive: new(false)}, &hdfspb.DeleteResponse{})
		return nil, err
	} else if key != nil {
		w.encrypter = key.at(0)
	}
	c.holdLease()
	return w, nil
}

func (c *Client) describeNewFile(ctx context.Context, name string) (*openFile, error) {
	defaults, err := c.serverDefaults(ctx, c.options.Server)
	if err != nil {
		return nil, err
	}
	file := &openFile{
		client: c, name: name, blockSize: int64(defaults.GetBlockSize()), wait: c.options.Server.Policy,
		replication: int(c.options.Conf.Int("dfs.replication", int64(defaults.GetReplication()))),
	}
	file.wait.While = func(err error) bool { return IsPassing(err) && !lacksDataNodes(err) && !untilReported.While(err) }
	if file.sums, err = newChecksum(defaults.GetChecksumType(), defaults.GetBytesPerChecksum()); err != nil {
		return nil, final{err}
	}
	if file.blockSize <= 0 || file.blockSize%int64(file.sums.chunk) != 0 {
		return nil, final{fmt.Errorf("the name node's dfs.blocksize, %d, is no multiple of its dfs.bytes-per-checksum", file.blockSize)}
	}
	return file, nil
}

// step runs one operation, unless an earlier one has failed.
func (w *Writer) step(operation func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return fs.ErrClosed
	}
	if w.err == nil {
		w.err = w.file.client.cutOff(w.file.name, operation())
	}
	if w.block != nil && w.err != nil {
		w.block.disconnect()
	}
	return w.err
}

func (w *Writer) Write(data []byte) (written int, err error) {
	err = w.step(func() error {
		chunk := w.file.sums.chunk
		for written < len(data) {
			full := int(min(int64(max(packetSize/chunk, 1)*chunk), w.file.blockSize-w.offset))
			start, n := len(w.pending), min(len(data)-written, full-len(w.pending))
			w.pending, w.unsynced = append(w.pending, data[written:written+n]...), true
			if w.encrypter != nil {
				w.encrypter.XORKeyStream(w.pending[start:], w.pending[start:])
			}
			if written += n; len(w.pending) == full {
				if err := w.sendPending(false); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return written, err
}

// sendPending sends one packet, which may be empty, and ends the block if that fills it.
func (w *Writer) sendPending(sync bool) (err error) {
	if w.block == nil {
		if w.block, err = w.file.addBlock(w.previous); err != nil {
			return err
		}
		w.recorded = false
	}
	if err := w.block.send(w.offset, w.pending, false, sync); err != nil {
		return err
	}
	whole := len(w.pending) - len(w.pending)%w.file.sums.chunk
	w.offset += int64(whole)
	w.pending = append(w.pending[:0], w.pending[whole:]...)
	if w.offset == w.file.blockSize {
		return w.finishBlock()
	}
	return nil
}

func (w *Writer) finishBlock() error {
	if err := w.block.finish(); err != nil {
		return err
	}
	w.previous, w.block, w.offset = w.block.block(), nil, 0
	return nil
}

// Sync returns once everything written is on the disk of each data node that is left.
func (w *Writer) Sync() error {
	return w.step(func() error {
		if w.file.synced = true; !w.unsynced {
			return nil
		}
		if w.block != nil || len(w.pending) > 0 {
			if err := w.sendPending(true); err != nil {
				return err
			}
			if err := w.block.awaitAllBut(0); err != nil {
				return err
			}
		}
		if w.unsynced = false; w.recorded {
			return nil
		}
		w.recorded = true
		request := &hdfspb.FsyncRequest{Src: &w.file.name, Client: &w.file.client.name, FileId: &w.file.fileID}
		if w.block != nil {
			request.LastBlockLength = new(w.block.acked)
		}
		return w.file.call("fsync", request, &hdfspb.FsyncResponse{})
	})
}

// Close returns once the file's length and time are final. After an error the file stays open in
// HDFS, until it is sealed or removed.
func (w *Writer) Close() error {
	err := w.step(w.complete)
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.closed {
		w.closed = true
		w.file.client.releaseLease()
		w.file.client.release()
	}
	return err
}

func (w *Writer) complete() error {
	if w.unsynced && len(w.pending) > 0 {
		if err := w.sendPending(false); err != nil {
			return err
		}
	}
	if w.block != nil {
		if err := w.finishBlock(); err != nil {
			return err
		}
	}
	f := w.file
	return untilReported.Do(context.Background(), func() error {
		var response hdfspb.CompleteResponse
		err := f.call("complete", &hdfspb.CompleteRequest{Src: &f.name, ClientName: &f.client.name, Last: w.previous, FileId: &f.fileID}, &response)
		if err == nil && !response.GetResult() {
			return errUnreported
		}
		return err
	})
}
