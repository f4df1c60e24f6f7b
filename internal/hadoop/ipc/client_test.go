package ipc

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin/bobbin/internal/hadoop/pb"
)

// fixture is a client of a server that obeys the method's name. A bubble fails if either leaves a goroutine.
type fixture struct {
	*Client
	dials atomic.Int32
}

func inBubble(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{}
		f.Client = NewClient("protocol", func(ctx context.Context) (net.Conn, error) {
			f.dials.Add(1)
			return Handshake(ctx, ipctest.Connect(obey), "protocol", Identity{Method: Simple, User: "alice"})
		})
		defer f.Close()
		test(t, f)
	})
}

func obey(call ipctest.Call) {
	var request pb.NodeId
	_ = call.Decode(&request) // a failure shows as a wrong echo
	switch call.Method {
	case "echo":
		time.Sleep(time.Duration(request.GetPort()) * time.Second)
		call.Reply(&request)
	case "throw":
		call.Throw("a.b.Outer$Inner", "a.b.Outer$Inner: it broke\n\tat a.b.Outer.run(Outer.java:1)")
	case "fatal":
		call.HangUp(ipctest.Exception(-1, pb.RpcResponseHeader_FATAL, "a.Fatal", "go away"))
	case "crash":
		call.HangUp(nil)
	case "http":
		call.HangUp([]byte("HTTP/1.1 400 Bad Request\r\n"))
	}
}

// echo takes the given number of seconds.
func (f *fixture) echo(ctx context.Context, seconds int32) error {
	var response pb.NodeId
	err := f.Call(ctx, "echo", &pb.NodeId{Port: &seconds}, &response)
	if err == nil && response.GetPort() != seconds {
		return fmt.Errorf("sent %d, but got %d", seconds, response.GetPort())
	}
	return err
}

func (f *fixture) call(ctx context.Context, method string) error {
	return f.Call(ctx, method, &pb.NodeId{}, &pb.NodeId{})
}

func TestCallsShareAConnectionAndFinishInAnyOrder(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		began := time.Now()
		var callers sync.WaitGroup
		for seconds := range int32(50) {
			callers.Go(func() { assert.NoError(t, f.echo(t.Context(), 50-seconds)) })
		}
		callers.Wait()
		assert.Equal(t, 50*time.Second, time.Since(began))
		assert.EqualValues(t, 1, f.dials.Load())
	})
}

func TestRepliesOfAnySizeAreWholeInRecycledMemory(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		var kept pb.NodeId
		for i, size := range []int{3 * firstRead, 2 * firstRead, 10, 20 * firstRead, firstRead + 1} {
			host, earlier := strings.Repeat(strconv.Itoa(i), size), strings.Clone(kept.GetHost())
			var reply Undecoded
			require.NoError(t, f.Call(t.Context(), "echo", &pb.NodeId{Host: &host}, &reply))
			require.Equal(t, earlier, kept.GetHost())
			require.NoError(t, Decode(reply.Value, &kept))
			Recycle(&reply)
			require.Equal(t, host, kept.GetHost())
			require.Empty(t, reply.Value)
		}
	})
}

func TestAnExceptionLeavesTheConnectionUsable(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		err := f.call(t.Context(), "throw")
		assert.Equal(t, &RemoteError{Class: "a.b.Outer$Inner", Message: "it broke"}, err)
		assert.EqualError(t, err, "Inner: it broke")
		assert.NoError(t, f.echo(t.Context(), 0))
		assert.EqualValues(t, 1, f.dials.Load())
	})
}

func TestABrokenConnectionFailsEveryCallAndIsReplaced(t *testing.T) {
	for method, want := range map[string]string{"fatal": "Fatal: go away", "crash": "the server closed the connection", "http": "is this an RPC port?"} {
		inBubble(t, func(t *testing.T, f *fixture) {
			bystander := make(chan error)
			go func() { bystander <- f.call(t.Context(), "never") }()
			synctest.Wait()
			assert.ErrorContains(t, f.call(t.Context(), method), want)
			assert.ErrorContains(t, <-bystander, want)
			assert.NoError(t, f.echo(t.Context(), 0))
			assert.EqualValues(t, 2, f.dials.Load())
		})
	}
}

func TestACancelledCallDisturbsNoOther(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		assert.ErrorIs(t, f.echo(ctx, 2), context.Canceled)
		assert.NoError(t, f.echo(t.Context(), 3), "the late reply arrives meanwhile")
		assert.EqualValues(t, 1, f.dials.Load())
	})
}

func TestASilentOrIdleConnectionIsDropped(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, f.call(ctx, "never"), context.DeadlineExceeded)
		for range 3 {
			require.NoError(t, f.echo(t.Context(), 0))
			time.Sleep(idleTimeout - time.Second)
		}
		assert.EqualValues(t, 2, f.dials.Load())
		time.Sleep(2 * time.Second)
		require.NoError(t, f.echo(t.Context(), 0))
		assert.EqualValues(t, 3, f.dials.Load())
	})
}

func TestReconnectLetsCallsFinish(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		slow := make(chan error)
		go func() { slow <- f.echo(t.Context(), 5) }()
		synctest.Wait()
		f.Reconnect()
		assert.NoError(t, f.echo(t.Context(), 0))
		assert.NoError(t, <-slow)
		assert.EqualValues(t, 2, f.dials.Load())
	})
}

func TestCloseFailsCalls(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		waiting := make(chan error)
		go func() { waiting <- f.call(t.Context(), "never") }()
		synctest.Wait()
		require.NoError(t, f.Close())
		assert.ErrorIs(t, <-waiting, ErrClosed)
		assert.ErrorIs(t, f.echo(t.Context(), 0), ErrClosed)
	})
}

func TestCloseInterruptsAHandshake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := NewClient("protocol", func(ctx context.Context) (net.Conn, error) {
			deaf, _ := net.Pipe()
			return Handshake(ctx, deaf, "protocol", Identity{Method: Simple})
		})
		time.AfterFunc(time.Second, func() { client.Close() })
		assert.ErrorIs(t, client.Call(t.Context(), "any", &pb.NodeId{}, &pb.NodeId{}), ErrClosed)
	})
}
