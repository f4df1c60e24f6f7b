package master

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/ending"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
	"github.com/bobbin/bobbin/internal/embedded/memnet"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// harness runs a master in the test's own process, on the mock cluster, with
// every connection in memory.
type harness struct {
	t       *testing.T
	cluster *amtest.Cluster
	config  Config
	client  *client.Client
	// nodeLogs is what the master finds when it asks a node for logs.
	nodeLogs *fakeLogs
	// control and page reach the attempt's two listeners, at the address in endpoint. Goroutines
	// other than the test's own hold mu to read them.
	mu            sync.Mutex
	control, page *memnet.Listener
	endpoint      client.Endpoint
	stop          context.CancelFunc
	ended         chan error
}

// inBubble runs a test on virtual time, against the master of a spec. An empty
// spec is an empty master.
func inBubble(t *testing.T, text string, options amtest.Options, test func(*testing.T, *harness)) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, text, options)
		h.startAttempt()
		test(t, h)
	})
}

// newHarness stages a spec, and leaves it to the test to start an attempt.
func newHarness(t *testing.T, text string, options amtest.Options) *harness {
	options.AllowLeaks = true // The cluster ends what is still running when an application does.
	h := &harness{t: t, cluster: amtest.Start(t, options)}
	s := parseSpec(t, text)
	h.config = newConfig(t, stage(t, h.cluster.Client(), s), s)
	h.config.Connect = unmanaged(h.cluster.Client())
	h.nodeLogs = &fakeLogs{}
	h.config.Logs = logs.NewNodeReader(h.config.Manifest.Site(), h.nodeLogs, h.config.Manifest.Application)
	h.client = h.newClient(client.Options{Dial: h.dial})
	return h
}

// newConfig returns the settings that a test's attempts share, all but Connect.
func newConfig(t *testing.T, manifest *staging.Manifest, s *spec.Spec) Config {
	folder, err := manifest.OpenFolder()
	require.NoError(t, err)
	return Config{
		Spec: s, Manifest: manifest, Folder: folder, JournalFolder: folder, Host: "127.0.0.1",
		Container: records.NewContainerID(records.AttemptID{Application: manifest.Application}, 0, 0),
		Logger:    hclog.New(&hclog.LoggerOptions{Output: t.Output()}),
	}
}

// dial reaches the API of the latest attempt.
func (h *harness) dial(ctx context.Context, network, address string) (net.Conn, error) {
	h.mu.Lock()
	control := h.control
	h.mu.Unlock()
	return relayed(control.Dial(ctx, network, address))
}

// newClient returns a client that follows the attempts.
func (h *harness) newClient(options client.Options) *client.Client {
	master := client.NewClient(func(context.Context) (client.Endpoint, error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		return h.endpoint, nil
	}, options)
	h.t.Cleanup(master.Close)
	return master
}

// relayed puts a relay before a connection. A bare pipe has no buffer, so two
// TLS ends that said goodbye at once would each wait for the other to read.
func relayed(server net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	near, relay := net.Pipe()
	forward := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // It ends when either side closes.
		to.Close()
		from.Close()
	}
	go forward(server, relay)
	go forward(relay, server)
	return near, nil
}

func parseSpec(t testing.TB, text string) *spec.Spec {
	if text == "" {
		return spec.New()
	}
	s, _, err := specfile.Parse(strings.NewReader(text), specfile.Options{})
	require.NoError(t, err)
	return s
}

func asJSON(t testing.TB, s *spec.Spec) json.RawMessage {
	encoded, err := json.Marshal(s)
	require.NoError(t, err)
	return encoded
}

// stage does the submitter's part, with an empty file for a program.
func stage(t testing.TB, rm *rmclient.Client, s *spec.Spec) *staging.Manifest {
	app, err := Application(s)
	require.NoError(t, err)
	shipment := staging.Shipment{Program: filepath.Join(t.TempDir(), "bobbin")}
	require.NoError(t, os.WriteFile(shipment.Program, []byte("#!/bin/sh\n"), 0o700))
	for _, file := range app.Files {
		shipment.Files = append(shipment.Files, staging.File(file))
	}
	area, err := staging.Open(t.Context(), site.Config(rm.Options()), rm)
	require.NoError(t, err)
	defer area.Close()
	id, _, err := rm.NewApplication(t.Context())
	require.NoError(t, err)
	manifest, err := area.Stage(t.Context(), id, shipment)
	require.NoError(t, err)
	return manifest
}

func unmanaged(rm *rmclient.Client) func(context.Context, am.Options) (Cluster, error) {
	return func(ctx context.Context, options am.Options) (Cluster, error) {
		return am.Unmanaged(ctx, rm, am.Application{Name: "harness"}, options)
	}
}

// startAttempt starts a master on the same staging folder as any before it.
func (h *harness) startAttempt() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.control, h.page = memnet.Listen(), memnet.Listen()
	h.config.Container.Attempt.Number++
	h.config.Control, h.config.Tracking = h.control, h.page
	manifest := h.config.Manifest
	h.endpoint = client.Endpoint{Address: h.control.Addr().String(), Secret: manifest.Secret, Certificate: []byte(manifest.Certificate)}
	ctx, stop := context.WithCancel(context.Background())
	config, ended := h.config, make(chan error, 1)
	h.stop, h.ended = stop, ended
	go func() {
		defer close(ended)
		err := Run(ctx, config)
		h.t.Logf("attempt %d ended: %v", config.Container.Attempt.Number, err)
		ended <- err
	}()
	h.t.Cleanup(func() {
		stop()
		for range ended {
		}
	})
}

// result waits for the master to finish, and returns what the cluster was told.
func (h *harness) result() records.ApplicationReport {
	require.NoError(h.t, <-h.ended)
	reports, err := h.cluster.Client().Applications(h.t.Context(), records.ApplicationFilter{})
	require.NoError(h.t, err)
	require.Len(h.t, reports, 1)
	return ending.Explain(reports[0]).ApplicationReport
}

// awaitStatus follows the status until it satisfies done.
func awaitStatus(t testing.TB, master *client.Client, done func(api.Status) bool) api.Status {
	t.Helper()
	status, err := master.Status(t.Context())
	for ; err == nil && !done(status); status, err = master.NextStatus(t.Context(), status.Revision) {
		require.Nil(t, status.Outcome)
	}
	require.NoError(t, err)
	return status
}
