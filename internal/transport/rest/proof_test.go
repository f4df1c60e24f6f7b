package rest_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/embedded/cluster"
	"github.com/bobbin/bobbin/internal/embedded/memnet"
	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/internal/transport/rest"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// successor is a program that has taken a cluster's port, and notes all that it is sent.
type successor struct {
	answer http.HandlerFunc
	mu     sync.Mutex
	heard  []string
}

func (s *successor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request, _ := httputil.DumpRequest(r, true)
	s.mu.Lock()
	s.heard = append(s.heard, string(request))
	s.mu.Unlock()
	s.answer(w, r)
}

func TestWhatTakesTheClustersPortIsSentNothing(t *testing.T) {
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		want   error
	}{
		"agrees to all":  {func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }, records.ErrDenied},
		"has no route":   {http.NotFound, records.ErrDenied},
		"has a new key":  {func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"proof": "AAAA"}`) }, records.ErrDenied},
		"talks for ever": {func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(bytes.Repeat([]byte("x"), 1<<20)) }, records.ErrUnavailable},
		"says nothing":   {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, records.ErrUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx := t.Context()
				var port atomic.Pointer[memnet.Listener]
				port.Store(memnet.Listen())
				running, err := cluster.Start(cluster.Options{Listener: port.Load(), Nodes: cluster.Uniform(1, small), NoProcesses: true})
				require.NoError(t, err)
				config := site.Config{Cluster: running.URL, Secret: running.Secret, Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
					return port.Load().Dial(ctx, network, address)
				}}
				// A master's client of the nodes has no secret, only tokens.
				w := &world{T: t, rm: rest.NewRM(config), nm: rest.NewNM(site.Config{Cluster: config.Cluster, Dial: config.Dial})}
				logs := rest.NewNM(config)
				defer w.rm.Close()
				defer w.nm.Close()
				defer logs.Close()
				master, starts := w.register(), w.starts(1)
				container := starts[0].Container
				_, _, err = w.nm.Status(ctx, []records.Container{container})
				require.NoError(t, err)
				require.NoError(t, running.Close())
				synctest.Wait()

				port.Store(memnet.Listen())
				taker := &successor{answer: c.answer}
				server := &http.Server{Handler: taker}
				go func() { _ = server.Serve(port.Load()) }()
				defer server.Close()

				job := records.Launch{Command: []string{"the-job"}}
				assert.ErrorIs(t, w.rm.Submit(ctx, records.Submission{Launch: job}), c.want)
				assert.ErrorIs(t, w.rm.DrainNode(ctx, "node1"), c.want)
				_, err = master.Allocate(ctx, ask(1))
				assert.ErrorIs(t, err, c.want)
				_, err = logs.ReadLog(ctx, container, "stdout", 0)
				assert.ErrorIs(t, err, c.want)
				// This call has no credential, and its connection must not serve the next.
				brief, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				_, _ = w.nm.LogFiles(brief, container)
				_, err = w.nm.Start(ctx, []transport.Start{{Container: container, Launch: job}})
				assert.ErrorIs(t, err, c.want)

				taker.mu.Lock()
				defer taker.mu.Unlock()
				require.NotEmpty(t, taker.heard)
				for _, request := range taker.heard {
					assert.True(t, strings.HasPrefix(request, "GET "+wire.ProofRoute) || strings.Contains(request, "/logs HTTP"), request)
					assert.NotRegexp(t, "Authorization|the-job|"+running.Secret, request)
				}
			})
		})
	}
}

func TestAConnectionIsProvedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var proofs atomic.Int32
		listener := memnet.Listen()
		running, err := cluster.Start(cluster.Options{Listener: listener, NoProcesses: true, Wrap: func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == wire.ProofRoute {
					proofs.Add(1)
				}
				next.ServeHTTP(w, r)
			})
		}})
		require.NoError(t, err)
		defer running.Close()
		// The listener refuses every address but 127.0.0.1.
		client := rest.NewRM(site.Config{Cluster: "http://localhost:0", Secret: running.Secret, Dial: listener.Dial})
		defer client.Close()
		for range 10 {
			_, err := client.Info(t.Context())
			require.NoError(t, err)
		}
		assert.Equal(t, int32(1), proofs.Load())
	})
}
