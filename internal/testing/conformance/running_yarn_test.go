//go:build yarn

package conformance

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/records"
)

// A cuttingConn sends a chosen call, and closes when its reply comes.
type cuttingConn struct {
	net.Conn
	// toCut holds the methods whose next reply is to be lost.
	toCut   *sync.Map
	cutting atomic.Bool
}

func (c *cuttingConn) Write(data []byte) (int, error) {
	for method := range c.toCut.Range {
		if bytes.Contains(data, []byte(method.(string))) {
			c.toCut.Delete(method)
			c.cutting.Store(true)
		}
	}
	return c.Conn.Write(data)
}

func (c *cuttingConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	if c.cutting.Load() {
		c.Close()
		return 0, net.ErrClosed
	}
	return n, err
}

func TestYARNMakesAChangeOnceThoughItsReplyIsLost(t *testing.T) {
	t.Parallel()
	var toCut sync.Map
	for _, method := range []string{"signalToContainer", "restartContainer", "reInitializeContainer", "commitLastReInitialization"} {
		toCut.Store(method, true)
	}
	options := reach(yarntest.Shared(t))
	options.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &cuttingConn{Conn: conn, toCut: &toCut}, nil
	}
	s := newTestEnv(t, options)
	m, launches := s.versions(am.Callbacks{})
	container := s.started(m, s.serve(`trap 'echo >>"$OUT/heard"' QUIT; trap 'exit 0' TERM`))
	await(s, container.Signal(records.SignalQuit))
	s.awaitLines(container, "heard", 1)
	await(s, container.Restart())
	s.awaitStarts(container, 2)
	await(s, container.Upgrade(launches[1]))
	s.awaitStarts(container, 3)
	await(s, container.Commit())
	container.StopWithin(scenarioTimeout)
	assert.Equal(s, records.ExitSuccess, await(s, container.Exit()).Status)
	s.awaitLines(container, "heard", 1)
	s.awaitStarts(container, 3)
	for method := range toCut.Range {
		t.Errorf("no reply to %s was lost", method)
	}
}
