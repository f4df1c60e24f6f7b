package hdfs

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
	"github.com/bobbin/bobbin/internal/hadoop/sasl"
)

// replaying returns a connection to a data node that says the given bytes, whatever it is told.
func replaying(said []byte) *transferConn {
	socket, _ := net.Pipe()
	return &transferConn{socket: socket, in: bufio.NewReader(bytes.NewReader(said)), out: io.Discard}
}

func delimited(f *testing.F, messages ...proto.Message) []byte {
	var out bytes.Buffer
	for _, message := range messages {
		_, err := protodelim.MarshalTo(&out, message)
		require.NoError(f, err)
	}
	return out.Bytes()
}

func FuzzReadAnswer(f *testing.F) {
	sums, err := newChecksum(hdfspb.ChecksumType_CHECKSUM_CRC32, 4)
	require.NoError(f, err)
	response := status(true)
	response.ReadOpChecksumInfo = &hdfspb.ReadOpChecksumInfo{Checksum: &hdfspb.Checksum{Type: &sums.kind, BytesPerChecksum: new(uint32(4))}}
	f.Add(append(delimited(f, response), newPacket(nil, sums, 0, 0, []byte("0123456789"), false, false).encoded...))
	f.Fuzz(func(t *testing.T, said []byte) {
		conn, response := replaying(said), new(hdfspb.BlockOpResponse)
		if conn.receive(response) != nil {
			return
		}
		stream, err := newBlockStream(conn, response, 2, 10)
		var n int
		for offset := 2; err == nil && offset < 10; offset += n {
			data := make([]byte, 10-offset)
			if n, err = stream.readAt(t.Context(), data, int64(offset)); err == nil {
				require.Positive(t, n)
				assert.True(t, bytes.Contains(said, data[:n]))
			}
		}
	})
}

func FuzzAcknowledgements(f *testing.F) {
	f.Add(delimited(f, &hdfspb.PipelineAck{Reply: []hdfspb.Status{0, 0}}, &hdfspb.PipelineAck{Seqno: new(int64(1)), Reply: []hdfspb.Status{0, 1}}))
	f.Fuzz(func(t *testing.T, said []byte) {
		replicas := []replica{{storageID: "first"}, {storageID: "second"}}
		p := New(Options{}).newPipeline(replaying(said), replicas)
		defer p.close()
		var fault *nodeError
		for number := int64(0); fault == nil; number++ {
			fault = p.await(number)
		}
		assert.Contains(t, replicas, fault.replica)
	})
}

func FuzzTransferLogin(f *testing.F) {
	f.Add(delimited(f,
		&hdfspb.DataTransferEncryptorMessage{Payload: []byte(`realm="0",nonce="n",qop="auth-conf",cipher="3des,rc4",algorithm=md5-sess`)},
		&hdfspb.DataTransferEncryptorMessage{Payload: []byte("rspauth=0"), CipherOption: []*hdfspb.CipherOption{{}}}))
	f.Fuzz(func(t *testing.T, said []byte) {
		login := New(Options{}).newTransferLogin("user", "password", "", sasl.Privacy)
		assert.Error(t, login.run(replaying(said)), "a node that does not know the password is trusted")
	})
}

func FuzzLocations(f *testing.F) {
	block := (&fakeBlock{id: 16, length: 9, nodes: []*fakeNode{{port: 1}}}).located()
	block.BlockIndices = []byte{0}
	for _, policy := range []*hdfspb.ErasureCodingPolicy{nil, {
		CellSize: new(uint32(4)), Schema: &hdfspb.ECSchema{CodecName: new("xor"), DataUnits: new(uint32(2)), ParityUnits: new(uint32(1))},
	}} {
		seed, err := proto.Marshal(&hdfspb.LocatedBlocks{Blocks: []*hdfspb.LocatedBlock{block}, IsLastBlockComplete: new(true), EcPolicy: policy})
		require.NoError(f, err)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, said []byte) {
		response := &hdfspb.GetBlockLocationsResponse{Locations: new(hdfspb.LocatedBlocks)}
		if proto.Unmarshal(said, response.Locations) != nil {
			return
		}
		h := newFakeHDFS(t, 0)
		h.intercept = func(_ string, call ipctest.Call) bool {
			if call.Method == "getBlockLocations" {
				call.Reply(response)
			}
			return call.Method == "getBlockLocations"
		}
		options := h.options("nn1")
		options.Server.Policy.For = -1
		c := New(options)
		defer c.Close()
		if r, err := c.Open(t.Context(), fileName); err == nil {
			defer r.Close()
			n, err := r.ReadAt(make([]byte, 16), r.Size()/2)
			assert.Error(t, err)
			assert.Zero(t, n, "there is no data node to read from")
		}
	})
}
