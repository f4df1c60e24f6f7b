// Package hdfs is a client of HDFS, Hadoop's distributed filesystem. A name node keeps the tree of
// files, and answers by RPC. A file's content is a series of blocks, and data nodes keep a few
// copies, or replicas, of each. A writer sends a block through a pipeline: a chain of the data nodes
// that are to hold it.
//
// Errors match those of io/fs, records.ErrDenied for a refused login, and records.ErrUnavailable for
// a fault that may pass.
package hdfs

import (
	"context"
	"crypto/rand"
	"io/fs"
	"net"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/retry"
)

// ioTimeout bounds one exchange with a name node or a data node.
const ioTimeout = time.Minute

// Options say how to reach one HDFS.
type Options struct {
	Conf conf.Conf
	// NameNodes holds one address, or those of a high-availability group.
	NameNodes []string
	// Server paces the tries of a call or a read. Its policy must go on while IsPassing.
	Server *retry.Server
	// ConnectNameNode returns an RPC connection that is logged in. An error that matches
	// records.ErrDenied is final.
	ConnectNameNode func(ctx context.Context, address, protocol string) (net.Conn, error)
	// ConnectDataNode does likewise with a block's token, which is nil if the cluster uses none.
	ConnectDataNode func(ctx context.Context, address, protocol string, token *tokens.Token) (net.Conn, error)
	// Dial opens the connections that carry blocks.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// DecryptKey returns the key of a file in an encryption zone.
	DecryptKey func(context.Context, *hdfspb.FileEncryptionInfo) ([]byte, error)
}

// Client is one HDFS. It connects when first used, and is safe for concurrent use.
type Client struct {
	options Options
	// name is what the name node knows the client's open files by.
	name      string
	nameNodes *nameNodes
	lease     lease
	// A read can fail for a reason that is no cause to keep new blocks off the node.
	readSuspects, writeSuspects suspects

	defaults    cached[*hdfspb.FsServerDefaults]
	transferKey cached[*hdfspb.DataEncryptionKey]

	mu     sync.Mutex
	users  int // the calls under way and the open files
	closed bool
}

// New returns a client. It makes no connection yet.
func New(options Options) *Client {
	return &Client{options: options, name: newClientName(), nameNodes: newNameNodes(options)}
}

func newClientName() string { return "bobbin_" + rand.Text() }

// Close lets open files finish, and refuses new calls.
func (c *Client) Close() error {
	if c.hold() == nil {
		c.mu.Lock()
		c.closed = true
		c.mu.Unlock()
		c.release()
	}
	return nil
}

// hold keeps the connections to the name nodes usable until release.
func (c *Client) hold() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return fs.ErrClosed
	}
	c.users++
	return nil
}

func (c *Client) release() {
	c.mu.Lock()
	c.users--
	last := c.closed && c.users == 0
	c.mu.Unlock()
	if last {
		c.nameNodes.close()
	}
}

// serverDefaults returns the name node's settings for clients, which Java too keeps for an hour.
func (c *Client) serverDefaults(ctx context.Context, wait waiter) (*hdfspb.FsServerDefaults, error) {
	return c.defaults.get(func() (*hdfspb.FsServerDefaults, time.Time, error) {
		var response hdfspb.GetServerDefaultsResponse
		err := c.call(ctx, wait, "getServerDefaults", &hdfspb.GetServerDefaultsRequest{}, &response)
		return response.ServerDefaults, time.Now().Add(time.Hour), err
	})
}

// cached is an answer of the name node that is good for a while.
type cached[T any] struct {
	mu      sync.Mutex
	value   T
	expires time.Time
}

// get holds no lock while it fetches, so that each caller waits only as long as its own context allows.
func (c *cached[T]) get(fetch func() (T, time.Time, error)) (T, error) {
	c.mu.Lock()
	value, expires := c.value, c.expires
	c.mu.Unlock()
	if time.Now().Before(expires) {
		return value, nil
	}
	value, expires, err := fetch()
	if err == nil {
		c.set(value, expires)
	}
	return value, err
}

func (c *cached[T]) set(value T, expires time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.value, c.expires = value, expires
}
