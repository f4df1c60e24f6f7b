package hdfs

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
)

// The operations of a data node's transfer protocol, and that protocol's version.
const (
	opWriteBlock    = 80
	opReadBlock     = 81
	opTransferBlock = 86
	transferVersion = 28
)

// replica is the place of one copy of a block.
type replica struct {
	node        *hdfspb.DatanodeInfo
	storageID   string
	storageType hdfspb.StorageType
}

func replicasOf(block *hdfspb.LocatedBlock) []replica {
	replicas := make([]replica, len(block.GetLocs()))
	for i, node := range block.GetLocs() {
		replicas[i] = replica{node: node, storageType: hdfspb.StorageType_DISK}
		if i < len(block.StorageIds) {
			replicas[i].storageID = block.StorageIds[i]
		}
		if i < len(block.StorageTypes) {
			replicas[i].storageType = block.StorageTypes[i]
		}
	}
	return replicas
}

// columns lays replicas out as requests take them.
func columns(replicas []replica) (nodes []*hdfspb.DatanodeInfo, storageIDs []string, storageTypes []hdfspb.StorageType) {
	for _, r := range replicas {
		nodes, storageIDs, storageTypes = append(nodes, r.node), append(storageIDs, r.storageID), append(storageTypes, r.storageType)
	}
	return nodes, storageIDs, storageTypes
}

// String is the name by which data nodes refer to each other.
func (r replica) String() string {
	return fmt.Sprintf("%s:%d", r.node.GetId().GetIpAddr(), r.node.GetId().GetXferPort())
}

func (c *Client) address(r replica, port uint32) string {
	host := r.node.GetId().GetIpAddr()
	if c.options.Conf.Bool("dfs.client.use.datanode.hostname", false) {
		host = r.node.GetId().GetHostName()
	}
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// nodeError is the fault of one data node.
type nodeError struct {
	replica replica
	err     error
}

// Error is all that shows of the cause, so that a node's exception cannot pass for the name node's.
func (e *nodeError) Error() string { return fmt.Sprintf("data node %s: %v", e.replica, e.err) }

// suspectTime is about as long as a name node takes to notice that a data node is dead.
const suspectTime = 10 * time.Minute

// suspects holds the data nodes that have failed lately. They are used only for want of others.
type suspects struct {
	mu    sync.Mutex
	nodes map[string]suspect
}

type suspect struct {
	node  *hdfspb.DatanodeInfo
	since time.Time
}

func (s *suspects) add(r replica) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.nodes == nil {
		s.nodes = map[string]suspect{}
	}
	s.nodes[r.String()] = suspect{r.node, time.Now()}
}

// clear is for nodes that have been seen to work.
func (s *suspects) clear(replicas ...replica) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range replicas {
		delete(s.nodes, r.String())
	}
}

func (s *suspects) current() map[string]suspect {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.nodes, func(_ string, node suspect) bool { return time.Since(node.since) >= suspectTime })
	return maps.Clone(s.nodes)
}

func (s *suspects) list() (nodes []*hdfspb.DatanodeInfo) {
	for _, suspect := range s.current() {
		nodes = append(nodes, suspect.node)
	}
	return nodes
}

// last moves the suspects to the end of a copy of replicas, which is otherwise nearest first.
func (s *suspects) last(replicas []replica) []replica {
	current := s.current()
	return slices.SortedStableFunc(slices.Values(replicas), func(a, b replica) int {
		return current[a.String()].since.Compare(current[b.String()].since)
	})
}

// transferConn is a connection to a data node, after any login.
type transferConn struct {
	socket net.Conn
	in     *bufio.Reader
	out    io.Writer
}

// operation is a request to a data node.
type operation struct {
	code    byte
	request proto.Message
	token   *hdfspb.Token
	timeout time.Duration
}

// begin sends an operation to a data node, and reads the first response, whose status it leaves to
// the caller. A fault of the node is a *nodeError; any other error is the name node's.
func (c *Client) begin(ctx context.Context, wait waiter, to replica, op operation) (*transferConn, *hdfspb.BlockOpResponse, error) {
	for keyRenewed := false; ; keyRenewed = true {
		login, err := c.transferLogin(ctx, wait, to, op.token)
		if err != nil {
			return nil, nil, err
		}
		conn, response, err := c.exchange(ctx, to, login, op)
		if err == nil {
			return conn, response, nil
		}
		if !errors.Is(err, errUnknownKey) || keyRenewed {
			return nil, nil, &nodeError{to, err}
		}
		c.transferKey.set(nil, time.Time{})
	}
}

func (c *Client) exchange(ctx context.Context, to replica, login *transferLogin, op operation) (*transferConn, *hdfspb.BlockOpResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, op.timeout)
	defer cancel()
	socket, err := c.options.Dial(ctx, "tcp", c.address(to, to.node.GetId().GetXferPort()))
	if err != nil {
		return nil, nil, err
	}
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	conn, response := &transferConn{socket: socket, in: bufio.NewReader(socket), out: socket}, new(hdfspb.BlockOpResponse)
	if login != nil {
		err = login.run(conn)
	}
	if err == nil {
		err = conn.send([]byte{0, transferVersion, op.code}, op.request)
	}
	if err == nil {
		err = conn.receive(response)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		socket.Close()
		return nil, nil, err
	}
	return conn, response, nil
}

func (c *Client) header(block *hdfspb.ExtendedBlock, token *hdfspb.Token) *hdfspb.ClientOperationHeader {
	return &hdfspb.ClientOperationHeader{BaseHeader: &hdfspb.BaseHeader{Block: block, Token: token}, ClientName: &c.name}
}

// send writes a prefix, and then a message after its length.
func (t *transferConn) send(prefix []byte, message proto.Message) error {
	buffer := bytes.NewBuffer(prefix)
	if _, err := protodelim.MarshalTo(buffer, message); err != nil {
		return err
	}
	_, err := t.out.Write(buffer.Bytes())
	return err
}

func (t *transferConn) receive(message proto.Message) error {
	const limit = 1 << 20 // The longest holds an error's text.
	return protodelim.UnmarshalOptions{MaxSize: limit}.UnmarshalFrom(t.in, message)
}

// allow gives the reads and writes that follow a time limit.
func (t *transferConn) allow(limit time.Duration) {
	_ = t.socket.SetDeadline(time.Now().Add(limit)) // It fails only on a closed connection, which the next use reports.
}

// refusal returns nil if the operation was accepted.
func refusal(response *hdfspb.BlockOpResponse) error {
	if response.Status != nil && response.GetStatus() == hdfspb.Status_SUCCESS {
		return nil
	}
	return fmt.Errorf("%v: %s", response.GetStatus(), cmp.Or(response.GetMessage(), "it gives no reason"))
}
