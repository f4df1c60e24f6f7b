package ipc

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// idleTimeout is that of Hadoop's own clients. Servers may drop a connection after twice as long,
// and a master that has used a thousand nodes should not hold a thousand sockets.
const idleTimeout = 10 * time.Second

var errHungUp = errors.New("the server closed the connection")

// connection routes replies to the calls that wait for them.
type connection struct {
	socket  net.Conn
	writing chan struct{}

	mu      sync.Mutex
	waiting map[int32]chan reply
	idle    *time.Timer
	retired bool // takes no more calls, and closes when none waits
}

func newConnection(socket net.Conn) *connection {
	return &connection{socket: socket, writing: make(chan struct{}, 1), waiting: make(map[int32]chan reply)}
}

// expect returns where the call's reply will arrive, or nil if the connection takes no more calls.
func (c *connection) expect(call int32) <-chan reply {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.retired {
		return nil
	}
	replies := make(chan reply, 1)
	c.waiting[call] = replies
	return replies
}

// release ends the wait that expect began.
func (c *connection) release(call int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.waiting, call)
	switch {
	case len(c.waiting) > 0:
	case c.retired:
		c.socket.Close()
	case c.idle == nil:
		c.idle = time.AfterFunc(idleTimeout, c.retire)
	default:
		c.idle.Reset(idleTimeout)
	}
}

func (c *connection) retire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.retired = true; len(c.waiting) == 0 {
		c.socket.Close()
	}
}

// send writes a frame, and reports no error of its own. After a failed write the reading goroutine
// is about to fail too. It reports the failure, since it may first receive the server's reason for
// hanging up.
func (c *connection) send(ctx context.Context, frame []byte) {
	select {
	case c.writing <- struct{}{}:
		defer func() { <-c.writing }()
	case <-ctx.Done():
		return
	}
	if ctx.Err() != nil {
		return
	}
	// Half a frame spoils the stream, so giving up on a write ends the connection.
	defer context.AfterFunc(ctx, func() { c.socket.Close() })()
	if _, err := c.socket.Write(frame); err != nil {
		c.retire()
		if c.socket.SetReadDeadline(time.Now().Add(time.Second)) != nil {
			c.socket.Close()
		}
	}
}

// receive runs until the connection or life ends, and then fails the calls that still wait.
func (c *connection) receive(life context.Context) {
	defer context.AfterFunc(life, func() { c.socket.Close() })()
	buffered := bufio.NewReader(c.socket)
	answer, err := readReply(buffered)
	for ; err == nil; answer, err = readReply(buffered) {
		c.mu.Lock()
		offer(c.waiting[answer.call], answer)
		c.mu.Unlock()
	}
	if life.Err() != nil {
		err = ErrClosed
	} else if errors.Is(err, io.EOF) {
		err = errHungUp
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retired = true
	c.socket.Close()
	if c.idle != nil {
		c.idle.Stop()
	}
	for _, replies := range c.waiting {
		offer(replies, reply{err: err})
	}
}

// offer drops a reply that nobody waits for, or that follows another to the same call.
func offer(replies chan<- reply, answer reply) {
	select {
	case replies <- answer:
	default:
	}
}
