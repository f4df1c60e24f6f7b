package ipc

import (
	"context"
	"crypto/rand"
	"errors"
	"math"
	"net"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
)

// ErrClosed is a call on a closed Client.
var ErrClosed = errors.New("the client is closed")

// Client calls one protocol of one server. It connects when first used, and again after the
// connection breaks or has been idle. Calls may run at once; it repeats none by itself.
type Client struct {
	protocol string
	connect  func(context.Context) (net.Conn, error)
	caller   *Caller

	life       context.Context
	end        context.CancelFunc
	connecting chan struct{} // held while connecting, so that callers share the result
	readers    sync.WaitGroup

	mu      sync.Mutex
	current *connection
	renewed int // how many times Reconnect has been called
}

// Caller is the id by which servers know a client. The clients of a high-availability group share
// one, so that a server can recognise a call that was first made to another.
type Caller struct {
	id    [16]byte
	calls atomic.Uint32
}

// NewCaller returns a caller with a random id.
func NewCaller() *Caller {
	c := new(Caller)
	rand.Read(c.id[:])
	return c
}

// Request is a call that may be sent more than once, through any client of its Caller. Each try has
// the same number. A name node remembers the calls that must not run twice, and answers a repeat as
// it did the first.
type Request struct {
	method string
	body   proto.Message
	number int32
	tries  atomic.Int32
}

// NewRequest gives a call its number.
func (c *Caller) NewRequest(method string, body proto.Message) *Request {
	return &Request{method: method, body: body, number: int32(c.calls.Add(1) & math.MaxInt32)}
}

// NewClient returns a client whose connections come from connect, with Handshake done.
func NewClient(protocol string, connect func(context.Context) (net.Conn, error)) *Client {
	return NewCaller().NewClient(protocol, connect)
}

// NewClient is like the function of that name, for a client with this caller's id.
func (c *Caller) NewClient(protocol string, connect func(context.Context) (net.Conn, error)) *Client {
	client := &Client{protocol: protocol, connect: connect, caller: c, connecting: make(chan struct{}, 1)}
	client.life, client.end = context.WithCancel(context.Background())
	return client
}

// Call sends request and fills in response. An exception is a *RemoteError. After any other error
// the call may or may not have taken effect.
func (c *Client) Call(ctx context.Context, method string, request, response proto.Message) error {
	return c.Send(ctx, c.caller.NewRequest(method, request), response)
}

// Send is Call for a request that may have been sent before. One client must not have two tries of
// it under way.
func (c *Client) Send(ctx context.Context, request *Request, response proto.Message) error {
	call := request.number
	header := requestHeader(call, c.caller.id[:])
	header.RetryCount = new(request.tries.Add(1) - 1)
	frame, err := encodeFrame(header,
		&pb.RequestHeader{MethodName: &request.method, DeclaringClassProtocolName: &c.protocol, ClientProtocolVersion: new(uint64(1))},
		request.body)
	if err != nil {
		return err
	}
	conn, replies, err := c.reserve(ctx, call)
	if err != nil {
		return err
	}
	defer conn.release(call)
	conn.send(ctx, frame)
	select {
	case answer := <-replies:
		if answer.err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		return answer.decode(response)
	case <-ctx.Done():
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			conn.retire() // the server may be gone without a word
		}
		return ctx.Err()
	}
}

// reserve finds or makes a connection for a call, and returns the channel on which the reply will
// arrive.
func (c *Client) reserve(ctx context.Context, call int32) (*connection, <-chan reply, error) {
	select {
	case c.connecting <- struct{}{}:
		defer func() { <-c.connecting }()
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	if c.life.Err() != nil {
		return nil, nil, ErrClosed
	}
	c.mu.Lock()
	conn, renewed := c.current, c.renewed
	c.mu.Unlock()
	if conn != nil {
		if replies := conn.expect(call); replies != nil {
			return conn, replies, nil
		}
	}
	socket, err := c.dial(ctx)
	if err != nil {
		return nil, nil, err
	}
	conn = newConnection(socket)
	replies := conn.expect(call)
	c.readers.Go(func() { conn.receive(c.life) })
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current = conn; c.renewed != renewed {
		conn.retire()
	}
	return conn, replies, nil
}

func (c *Client) dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	socket, err := c.connect(ctx)
	if err != nil && c.life.Err() != nil {
		return nil, ErrClosed
	}
	return socket, err
}

// Reconnect makes later calls use a new connection, and so log in afresh. Calls under way finish
// on the old one.
func (c *Client) Reconnect() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.renewed++; c.current != nil {
		c.current.retire()
	}
}

// Close fails the calls under way, and waits for the client's goroutines.
func (c *Client) Close() error {
	c.end()
	c.connecting <- struct{}{}
	defer func() { <-c.connecting }()
	c.readers.Wait()
	return nil
}
