package hdfs

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/hex"
	"io"
	"io/fs"
	"slices"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
	"github.com/bobbin/bobbin/records"
)

func open(ctx context.Context, t *testing.T, c *Client) *Reader {
	t.Helper()
	r, err := c.Open(ctx, fileName)
	require.NoError(t, err)
	t.Cleanup(func() { r.Close() })
	return r
}

func TestAReadMovesOnToAnotherReplica(t *testing.T) {
	for name, fault := range map[string]func(*fakeNode){
		"dead":              func(n *fakeNode) { n.dead = true },
		"dies in mid-block": func(n *fakeNode) { n.diesAt = inMidBlock },
		"corrupt":           func(n *fakeNode) { n.corrupt = true },
		"lacks the block":   func(n *fakeNode) { clear(n.replicas) },
	} {
		t.Run(name, func(t *testing.T) {
			withFake(t, 3, func(t *testing.T, h *fakeHDFS, c *Client) {
				put(t, c, content(3*fakeBlockSize))
				h.change(func() { fault(h.nodes[0]); fault(h.nodes[1]); h.nodes[1].dialled = nil })
				began := time.Now()
				assertHolds(t, c, content(3*fakeBlockSize))
				assert.Zero(t, time.Since(began))
				assert.LessOrEqual(t, len(h.nodes[1].dialled), 2, "later blocks avoid the node")
			})
		})
	}
}

func TestAReadWaitsForItsOnlyDataNode(t *testing.T) {
	withFake(t, 1, func(t *testing.T, h *fakeHDFS, c *Client) {
		put(t, c, []byte("content"))
		h.change(func() { h.nodes[0].dead = true })
		began := time.Now()
		_, err := io.ReadAll(open(t.Context(), t, c))
		assert.ErrorIs(t, err, records.ErrUnavailable)
		assert.ErrorContains(t, err, "data node ip:1")
		assert.Equal(t, waitLimit, time.Since(began))

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = io.ReadAll(open(ctx, t, c))
		assert.ErrorIs(t, err, context.DeadlineExceeded)

		time.AfterFunc(time.Minute, func() { h.change(func() { h.nodes[0].dead = false }) })
		assertHolds(t, c, []byte("content"))
	})
}

func TestAReadNeverMixesTwoFiles(t *testing.T) {
	withFake(t, 1, func(t *testing.T, h *fakeHDFS, c *Client) {
		put(t, c, []byte("old"))
		r := open(t.Context(), t, c)
		h.change(func() { clear(h.nodes[0].replicas) })
		put(t, c, []byte("new"))
		_, err := io.ReadAll(r)
		assert.ErrorIs(t, err, fs.ErrNotExist)
	})
}

func TestAFileIsReadWhileItIsWritten(t *testing.T) {
	withFake(t, 3, func(t *testing.T, h *fakeHDFS, c *Client) {
		data, w := content(fakeBlockSize+900), create(t, c)
		defer w.Close()
		require.NoError(t, appendSynced(w, data))
		h.change(func() { h.nodes[0].dead = true })
		assertHolds(t, c, data)
		h.change(func() { delete(h.nodes[1].replicas, h.last().id); delete(h.nodes[2].replicas, h.last().id) })
		assertHolds(t, c, data[:fakeBlockSize]) // It is as if the last block's pipeline were not yet set up.
		h.change(func() { h.sealed = true })
	})
}

func TestDataNodesAreDialledByNameIfTheSiteSaysSo(t *testing.T) {
	for setting, want := range map[string]string{"": "ip", "true": "name"} {
		withFake(t, 1, func(t *testing.T, h *fakeHDFS, c *Client) {
			h.conf["dfs.client.use.datanode.hostname"] = setting
			w := create(t, c)
			defer w.Close()
			require.NoError(t, appendSynced(w, []byte("x")))
			assertHolds(t, c, []byte("x"))
			assert.Equal(t, []string{want, want, want}, h.nodes[0].dialled)
		})
	}
}

func TestAFileInAZoneIsEncryptedAndReadsFromAnywhere(t *testing.T) {
	withFake(t, 1, func(t *testing.T, h *fakeHDFS, c *Client) {
		// The counter carries into its upper half within the file.
		key, iv, data := content(32), append(content(8), 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xf0), content(1500)
		h.defaults.BlockSize = new(uint64(1024))
		h.encryption = &hdfspb.FileEncryptionInfo{Suite: hdfspb.CipherSuite_AES_CTR_NOPADDING.Enum(), Key: key, Iv: iv, KeyName: new("k")}
		w := create(t, c)
		for part := range slices.Chunk(data, 333) {
			require.NoError(t, appendSynced(w, part))
		}
		require.NoError(t, w.Close())

		block, err := aes.NewCipher(key)
		require.NoError(t, err)
		stored := slices.Concat(h.nodes[0].replicas[h.blocks[0].id].data, h.nodes[0].replicas[h.blocks[1].id].data)
		cipher.NewCTR(block, iv).XORKeyStream(stored, stored)
		assert.True(t, bytes.Equal(data, stored))
		assert.NoError(t, iotest.TestReader(withoutSeek{open(t.Context(), t, c)}, data))

		h.change(func() { h.encryption.Suite = hdfspb.CipherSuite_SM4_CTR_NOPADDING.Enum() })
		_, err = c.Create(t.Context(), fileName, 0o600)
		assert.ErrorIs(t, err, ErrEncrypted)
		assert.ErrorContains(t, err, "SM4")
		assert.Equal(t, 1, h.count("delete"))
	})
}

// withoutSeek hides Seek, which iotest expects to go past the end.
type withoutSeek struct {
	readers interface {
		io.Reader
		io.ReaderAt
	}
}

func (s withoutSeek) Read(p []byte) (int, error)             { return s.readers.Read(p) }
func (s withoutSeek) ReadAt(p []byte, at int64) (int, error) { return s.readers.ReadAt(p, at) }

const stripedText = "Striped data is dealt to six nodes, cell by cell."

// stripe lays stripedText out in cells of five bytes, with parity from Hadoop's own RSRawEncoder.
func stripe(t *testing.T, h *fakeHDFS, codec string) {
	parts := make([][]byte, 6)
	for i, cell := range slices.Collect(slices.Chunk([]byte(stripedText), 5)) {
		parts[i%6] = append(parts[i%6], cell...)
	}
	for _, text := range []string{"259e39732ea0c3cd8c3c", "fe2395ee003b902c0db8", "551e31a17060773e6306"} {
		parity, err := hex.DecodeString(text)
		require.NoError(t, err)
		parts = append(parts, parity)
	}
	located := (&fakeBlock{id: 16, length: uint64(len(stripedText)), nodes: h.nodes}).located()
	for i, node := range h.nodes {
		index := len(parts) - 1 - i // The name node lists them in no order.
		node.replicas[16+uint64(index)] = &fakeReplica{data: parts[index]}
		located.BlockIndices = append(located.BlockIndices, byte(index))
	}
	h.intercept = func(_ string, call ipctest.Call) bool {
		if call.Method == "getBlockLocations" {
			call.Reply(&hdfspb.GetBlockLocationsResponse{Locations: &hdfspb.LocatedBlocks{
				Blocks: []*hdfspb.LocatedBlock{located}, IsLastBlockComplete: new(true), EcPolicy: &hdfspb.ErasureCodingPolicy{
					CellSize: new(uint32(5)), Schema: &hdfspb.ECSchema{CodecName: &codec, DataUnits: new(uint32(6)), ParityUnits: new(uint32(3))},
				},
			}})
		}
		return call.Method == "getBlockLocations"
	}
}

func TestAStripedFileIsRebuiltWithoutAnyThreeOfNineNodes(t *testing.T) {
	for first := range 9 {
		for second := range first + 1 {
			for third := range second + 1 {
				withFake(t, 9, func(t *testing.T, h *fakeHDFS, c *Client) {
					stripe(t, h, "rs")
					h.nodes[first].dead, h.nodes[second].dead, h.nodes[third].corrupt = true, true, true
					assertHolds(t, c, []byte(stripedText))
					assertHolds(t, c, []byte(stripedText))
					assert.LessOrEqual(t, len(h.nodes[first].dialled), 1, "a dead node is tried once")
				})
			}
		}
	}
}

func TestAStripedFileThatCannotBeRebuiltIsWaitedFor(t *testing.T) {
	for codec, lost := range map[string]int{"rs": 4, "rs-legacy": 1} {
		withFake(t, 9, func(t *testing.T, h *fakeHDFS, c *Client) {
			stripe(t, h, codec)
			for _, node := range h.nodes[9-lost:] {
				node.dead = true
			}
			time.AfterFunc(time.Minute, func() { h.change(func() { h.nodes[8].dead = false }) })
			began := time.Now()
			assert.NoError(t, iotest.TestReader(withoutSeek{open(t.Context(), t, c)}, []byte(stripedText)))
			assert.GreaterOrEqual(t, time.Since(began), time.Minute)
		})
	}
}
