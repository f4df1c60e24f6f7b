package agent

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/proctree"
)

const (
	// maxReply is the most that is read of a reply to an HTTP check, and bodyTime how long its body may
	// take. The status has decided by then, but a server that is cut off would log an error each time.
	maxReply, bodyTime = 1 << 20, 250 * time.Millisecond
	// longestVerdict is the longest that a port is taken to be another's without a new look.
	longestVerdict = 10 * time.Second
)

// A checker makes the tries of one check, one at a time.
type checker struct {
	command []string
	kind    hook
	hooks   hookRunner

	host string
	port int
	path string
	// known is the address that last accepted a connection. It saves asking a name server twice a second,
	// whose outage would fail every instance at once.
	known string
	// owner is nil if it no longer matters whose the port is.
	owner *portOwner
}

// checkerOf returns nil for no check.
func (a *resident) checkerOf(check *spec.Check, kind hook, hooks hookRunner) *checker {
	if check == nil {
		return nil
	}
	c := &checker{command: check.Command, kind: kind, hooks: hooks, host: os.Getenv("NM_HOST"), port: check.Port.Number, path: check.HTTP}
	if check.Port.Name != "" {
		c.port = a.ports.numbers[slices.Index(a.Ports, check.Port.Name)]
	}
	if kind == readyHook {
		c.owner = new(portOwner)
	}
	return c
}

func (c *checker) try(ctx context.Context) error {
	if len(c.command) > 0 {
		return c.tryCommand(ctx)
	}
	address := net.JoinHostPort(c.host, strconv.Itoa(c.port))
	conn, err := c.dial(ctx, address)
	if err != nil {
		if c.owner != nil {
			*c.owner = portOwner{} // Whoever listens next may be another.
		}
		return err
	}
	defer conn.Close()
	if c.owner != nil {
		err = c.owner.check(c.port)
	}
	if err == nil && c.path != "" {
		err = get(ctx, conn, address, c.path)
	}
	if err == nil {
		c.owner = nil
	}
	return err
}

func (c *checker) dial(ctx context.Context, address string) (conn net.Conn, err error) {
	dialer := net.Dialer{KeepAlive: -1}
	if c.known != "" {
		if conn, err = dialer.DialContext(ctx, "tcp", c.known); err == nil || ctx.Err() != nil {
			return conn, err
		}
	}
	if conn, err = dialer.DialContext(ctx, "tcp", address); err == nil {
		c.known = conn.RemoteAddr().String()
	}
	return conn, err
}

// A portOwner remembers whose a port is, since finding out takes a search of the node's processes.
type portOwner struct {
	own bool
	// foreign is why the port is not the container's, and holds for a tenth of the time that it has held.
	foreign      error
	since, until time.Time
}

func (o *portOwner) check(port int) error {
	now := time.Now()
	if o.own || now.Before(o.until) {
		return o.foreign
	}
	o.foreign, o.since = checkOwnPort(port), cmp.Or(o.since, now)
	o.own, o.until = o.foreign == nil, now.Add(min(now.Sub(o.since)/10, longestVerdict))
	return o.foreign
}

// get fails unless the reply to a GET is a 2xx. It needs no client, with its pool and its goroutines.
func get(ctx context.Context, conn net.Conn, address, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return err
	}
	request.Close = true
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	response, err := exchange(conn, request)
	if err != nil {
		if network, ok := errors.AsType[*net.OpError](err); ok {
			err = network.Err // The rest names our own port, which would make each failure look new.
		}
		return fmt.Errorf("no answer from %s: %w", address, cmp.Or(context.Cause(ctx), err))
	}
	defer response.Body.Close()
	_ = conn.SetReadDeadline(time.Now().Add(bodyTime)) // It fails only if the connection is closed.
	start, _ := io.ReadAll(io.LimitReader(response.Body, api.MaxFailureBytes))
	_, _ = io.Copy(io.Discard, response.Body)
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s answered %s: %.200q", address, response.Status, oneLine(string(start)))
	}
	return nil
}

func exchange(conn net.Conn, request *http.Request) (*http.Response, error) {
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	for replies := bufio.NewReader(io.LimitReader(conn, maxReply)); ; {
		// A 1xx has no body, and comes before the real reply.
		if response, err := http.ReadResponse(replies, request); err != nil || response.StatusCode >= http.StatusOK {
			return response, err
		}
	}
}

// A commandFailure is the failure of a check's command, with the end of what that wrote.
type commandFailure struct {
	error
	output string
}

func (c *checker) tryCommand(ctx context.Context) error {
	var end tail
	output, err := proctree.NewOutput(ctx, &end, io.Discard)
	if err != nil {
		return err
	}
	// One pipe for both streams keeps their order.
	err = c.hooks.run(ctx, c.kind, c.command, []*os.File{os.Stdin, output.Stdout, output.Stdout})
	_ = output.Finish() // A tail takes every write.
	if err != nil {
		return commandFailure{fmt.Errorf("%s: %w", c.command[0], err), string(end)}
	}
	return nil
}

// A tail keeps the end of what is written to it. That is more than a report holds, since spaces may go.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	const most = 4 * api.MaxFailureBytes
	*t = append(*t, data[max(0, len(data)-most):]...)
	*t = slices.Delete(*t, 0, max(0, len(*t)-most))
	return len(data), nil
}
