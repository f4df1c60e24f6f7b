package hdfs

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/retry"
)

const nameNodeProtocol = "org.apache.hadoop.hdfs.protocol.ClientProtocol"

// nameNodes sends calls to whichever name node is active.
type nameNodes struct {
	caller    *ipc.Caller
	addresses []string
	clients   []*ipc.Client
	active    atomic.Int32 // the index of the last that answered
}

func newNameNodes(options Options) *nameNodes {
	n := &nameNodes{caller: ipc.NewCaller(), addresses: options.NameNodes}
	for _, address := range n.addresses {
		n.clients = append(n.clients, n.caller.NewClient(nameNodeProtocol, func(ctx context.Context) (net.Conn, error) {
			return options.ConnectNameNode(ctx, address, nameNodeProtocol)
		}))
	}
	return n
}

func (n *nameNodes) close() {
	for _, client := range n.clients {
		client.Close()
	}
}

// send tries a request on each name node in turn, without waiting long for one that is frozen.
// Even a request that changes something may go to several at once: only one is active, and it knows
// which requests the one before it carried out.
func (n *nameNodes) send(ctx context.Context, request *ipc.Request, response proto.Message) error {
	if len(n.clients) == 1 {
		return n.sendTo(ctx, 0, request, response)
	}
	index, answer, err := retry.FirstAnswer(ctx, len(n.clients), int(n.active.Load()), isUnanswered,
		func(ctx context.Context, index int) (proto.Message, error) {
			answer := response.ProtoReflect().New().Interface()
			err := n.sendTo(ctx, index, request, answer)
			if isUnanswered(err) {
				err = fmt.Errorf("%s: %w", n.addresses[index], err)
			}
			return answer, err
		})
	if index >= 0 {
		n.active.Store(int32(index))
	}
	if err == nil {
		proto.Merge(response, answer)
	}
	return err
}

func (n *nameNodes) sendTo(ctx context.Context, index int, request *ipc.Request, response proto.Message) error {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	return n.clients[index].Send(ctx, request, response)
}

// waiter says how long to go on trying. It is a retry.Server or a retry.Policy.
type waiter interface {
	Do(ctx context.Context, try func() error) error
}

// once is for a call within a larger step, which its caller repeats as a whole.
var once = retry.Policy{For: -1}

// call makes one call of the name node. Every try is the same request, so none takes effect twice.
// The error is not yet explained.
func (c *Client) call(ctx context.Context, wait waiter, method string, request, response proto.Message) error {
	numbered := c.nameNodes.caller.NewRequest(method, request)
	return wait.Do(ctx, func() error { return c.nameNodes.send(ctx, numbered, response) })
}

// ask is call for an exported method: it waits out an outage, and explains the error.
func (c *Client) ask(ctx context.Context, name, method string, request, response proto.Message) error {
	return c.askWith(ctx, c.options.Server, name, method, request, response)
}

func (c *Client) askWith(ctx context.Context, wait waiter, name, method string, request, response proto.Message) error {
	if err := c.hold(); err != nil {
		return err
	}
	defer c.release()
	return c.explain(ctx, method, name, c.call(ctx, wait, method, request, response))
}

// counting is a waiter that notes whether a call was tried more than once. A name node forgets a
// request after ten minutes, so a late repeat may meet the effect of the first try.
type counting struct {
	waiter
	tries int
}

func (c *counting) Do(ctx context.Context, try func() error) error {
	return c.waiter.Do(ctx, func() error {
		c.tries++
		return try()
	})
}
