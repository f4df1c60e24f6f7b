package hdfs

import (
	"bytes"
	"io"
	"io/fs"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
)

func content(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func create(t *testing.T, c *Client) *Writer {
	t.Helper()
	w, err := c.Create(t.Context(), fileName, 0o600)
	require.NoError(t, err)
	return w
}

func put(t *testing.T, c *Client, data []byte) {
	t.Helper()
	w := create(t, c)
	_, err := w.Write(data)
	require.NoError(t, err)
	require.NoError(t, w.Close())
}

func appendSynced(w *Writer, data []byte) error {
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Sync()
}

func assertHolds(t *testing.T, c *Client, want []byte) {
	t.Helper()
	r, err := c.Open(t.Context(), fileName)
	require.NoError(t, err)
	defer r.Close()
	got, err := io.ReadAll(r)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(want, got), "read %d bytes, wrote %d", len(got), len(want))
}

func inMidBlock(header *hdfspb.PacketHeader) bool { return header.GetOffsetInBlock() >= 2*packetSize }

func TestFilesOfEverySizeAndChecksum(t *testing.T) {
	for kind := range hdfspb.ChecksumType_name {
		for _, size := range []int{0, 1, 512, packetSize, packetSize + 1, fakeBlockSize, 2*fakeBlockSize + 700} {
			withFake(t, 3, func(t *testing.T, h *fakeHDFS, c *Client) {
				h.defaults.ChecksumType = new(hdfspb.ChecksumType(kind))
				put(t, c, content(size))
				assertHolds(t, c, content(size))
				assert.Len(t, h.blocks, (size+fakeBlockSize-1)/fakeBlockSize)
			})
		}
	}
}

func TestAWriteOutlivesAnyOneDataNode(t *testing.T) {
	faults := map[string]struct {
		cause func(*fakeNode)
		call  string
	}{
		"dead beforehand":          {func(n *fakeNode) { n.dead = true }, "abandonBlock"},
		"dies at the first packet": {func(n *fakeNode) { n.diesAt = func(*hdfspb.PacketHeader) bool { return true } }, "updatePipeline"},
		"dies in mid-block":        {func(n *fakeNode) { n.diesAt = inMidBlock }, "updatePipeline"},
		"dies as the block closes": {func(n *fakeNode) { n.diesAt = (*hdfspb.PacketHeader).GetLastPacketInBlock }, "updatePipeline"},
	}
	for name, fault := range faults {
		for position, survivors := range [][]uint32{{2, 3}, {1, 3}, {1, 2}} {
			t.Run(name, func(t *testing.T) {
				withFake(t, 3, func(t *testing.T, h *fakeHDFS, c *Client) {
					fault.cause(h.nodes[position])
					put(t, c, content(3*fakeBlockSize))
					assertHolds(t, c, content(3*fakeBlockSize))
					assert.Equal(t, 1, h.count("abandonBlock")+h.count("updatePipeline"), "later blocks avoid the node")
					assert.Equal(t, 1, h.count(fault.call))
					for _, block := range h.blocks {
						assert.Equal(t, survivors, block.ports())
					}
				})
			})
		}
	}
}

func TestASilentNodeIsLeftBehindAndTheWindowIsBounded(t *testing.T) {
	withFake(t, 3, func(t *testing.T, h *fakeHDFS, c *Client) {
		h.defaults.BlockSize, h.nodes[0].silent = new(uint64(1<<30)), true
		data, done := content(2*window*packetSize), make(chan struct{})
		go func() {
			defer close(done)
			put(t, c, data)
		}()
		h.change(func() { assert.Equal(t, window, h.nodes[0].received) })
		<-done
		assert.Equal(t, []uint32{2, 3}, h.last().ports())
		h.change(func() { h.nodes[0].dead = true })
		assertHolds(t, c, data)
	})
}

func TestAFailedNodeIsReplacedWhereJavaWouldAsk(t *testing.T) {
	const policy = "dfs.client.block.write.replace-datanode-on-failure.policy"
	for name, test := range map[string]struct {
		nodes  int
		synced bool
		policy string
		dying  []int
		want   []uint32
	}{
		"a synced file":             {nodes: 4, synced: true, dying: []int{1}, want: []uint32{1, 3, 4}},
		"no node to spare":          {nodes: 3, synced: true, dying: []int{1}, want: []uint32{1, 3}},
		"the first spare is dead":   {nodes: 5, synced: true, dying: []int{1, 3}, want: []uint32{1, 3, 5}},
		"every spare is dead":       {nodes: 8, synced: true, dying: []int{1, 3, 4, 5, 6, 7}, want: []uint32{1, 3}},
		"an upload":                 {nodes: 4, dying: []int{1}, want: []uint32{1, 3}},
		"an upload that loses two":  {nodes: 4, dying: []int{0, 2}, want: []uint32{2, 4}},
		"the site always wants one": {nodes: 4, policy: "always", dying: []int{1}, want: []uint32{1, 3, 4}},
		"the site never wants one":  {nodes: 4, synced: true, policy: "NEVER", dying: []int{1}, want: []uint32{1, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			withFake(t, test.nodes, func(t *testing.T, h *fakeHDFS, c *Client) {
				h.conf[policy] = test.policy
				data, w := content(3*packetSize), create(t, c)
				_, err := w.Write(data[:packetSize+100])
				require.NoError(t, err)
				if test.synced {
					require.NoError(t, w.Sync())
				}
				h.change(func() {
					for _, index := range test.dying {
						h.nodes[index].dead = true
					}
				})
				_, err = w.Write(data[packetSize+100:])
				require.NoError(t, err)
				require.NoError(t, w.Close())
				assert.Equal(t, test.want, h.last().ports())
				assertHolds(t, c, data)
			})
		})
	}
}

func TestWhatWasSyncedSurvivesRandomDeaths(t *testing.T) {
	data := content(4 * fakeBlockSize)
	for seed := range uint64(40) {
		withFake(t, 5, func(t *testing.T, h *fakeHDFS, c *Client) {
			random, w := rand.New(rand.NewPCG(seed, 0)), create(t, c)
			h.change(func() {
				for _, index := range random.Perm(5)[:2] {
					left := random.IntN(30)
					h.nodes[index].diesAt = func(*hdfspb.PacketHeader) bool { left--; return left < 0 }
				}
			})
			for written := 0; written < len(data); {
				end := min(written+1+random.IntN([]int{700, 3 * packetSize}[random.IntN(2)]), len(data))
				require.NoError(t, appendSynced(w, data[written:end]), "seed %d", seed)
				written = end
				h.change(func() {
					for _, node := range h.last().nodes {
						if replica := node.replicas[h.last().id]; !replica.finished {
							assert.Equal(t, (written-1)%fakeBlockSize+1, replica.synced, "seed %d", seed)
						}
					}
				})
			}
			require.NoError(t, w.Close())
			assertHolds(t, c, data)
		})
	}
}

func TestWithNoDataNodeAWriteIsCutOffAtOnceAndTheNextTriesThemAgain(t *testing.T) {
	withFake(t, 2, func(t *testing.T, h *fakeHDFS, c *Client) {
		began, w := time.Now(), create(t, c)
		require.NoError(t, appendSynced(w, []byte("x")))
		h.change(func() { h.nodes[0].dead, h.nodes[1].dead = true, true })
		err := appendSynced(w, []byte("y"))
		assert.ErrorIs(t, err, ErrCutOff)
		assert.NotErrorIs(t, err, io.EOF)
		assert.ErrorIs(t, w.Close(), ErrCutOff)
		assert.ErrorIs(t, w.Close(), fs.ErrClosed)

		w = create(t, c)
		err = appendSynced(w, []byte("x"))
		assert.ErrorIs(t, err, ErrCutOff)
		assert.ErrorContains(t, err, "data node ip:2: connection refused")
		assert.Error(t, w.Close())
		assert.Zero(t, time.Since(began))

		h.change(func() { h.nodes[1].dead = false })
		put(t, c, []byte("back"))
		assertHolds(t, c, []byte("back"))
	})
}

func TestRecoveryDoesNotUndoASeal(t *testing.T) {
	withFake(t, 4, func(t *testing.T, h *fakeHDFS, c *Client) {
		w := create(t, c)
		defer w.Close()
		require.NoError(t, appendSynced(w, []byte("kept")))
		h.change(func() { h.sealed = true })
		assert.ErrorContains(t, appendSynced(w, []byte("late")), "No lease")
		assertHolds(t, c, []byte("kept"))
	})
}

func TestBatchedReportsAreWaitedFor(t *testing.T) {
	withFake(t, 3, func(t *testing.T, h *fakeHDFS, _ *Client) {
		options := h.options("nn1")
		options.Server.Policy.For = -1
		c := New(options)
		defer c.Close()
		began := time.Now()
		h.intercept = func(_ string, call ipctest.Call) bool {
			switch {
			case call.Method == "addBlock" && len(h.blocks) == 2 && time.Since(began) < 20*time.Second:
				call.Throw("org.apache.hadoop.hdfs.server.namenode.NotReplicatedYetException", "Not replicated yet: /file")
			case call.Method == "complete" && time.Since(began) < 40*time.Second:
				call.Reply(&hdfspb.CompleteResponse{Result: new(false)})
			default:
				return false
			}
			return true
		}
		put(t, c, content(3*fakeBlockSize))
		assert.True(t, h.complete)
		assertHolds(t, c, content(3*fakeBlockSize))
	})
}

func TestTheLeaseIsRenewedOnlyWhileAFileIsOpenForWriting(t *testing.T) {
	withFake(t, 3, func(t *testing.T, h *fakeHDFS, c *Client) {
		w := create(t, c)
		require.NoError(t, appendSynced(w, []byte("one ")))
		time.Sleep(10*time.Minute + time.Second)
		assert.Equal(t, 20, h.count("renewLease"))
		require.NoError(t, appendSynced(w, []byte("two")))
		assert.Zero(t, h.count("updatePipeline"), "heartbeats keep an idle pipeline open")
		assert.Equal(t, 1, h.count("fsync"), "the name node hears of a block once")
		require.NoError(t, w.Close())

		r, err := c.Open(t.Context(), fileName)
		require.NoError(t, err)
		defer r.Close()
		time.Sleep(time.Hour)
		assert.Equal(t, 20, h.count("renewLease"))
	})
}

func TestCloseLetsAnOpenFileFinish(t *testing.T) {
	withFake(t, 3, func(t *testing.T, h *fakeHDFS, c *Client) {
		w := create(t, c)
		require.NoError(t, c.Close())
		synctest.Wait()
		_, err := c.Stat(t.Context(), fileName)
		assert.ErrorIs(t, err, fs.ErrClosed)
		require.NoError(t, appendSynced(w, []byte("x")))
		require.NoError(t, w.Close())
		assert.True(t, h.complete)
	})
}
