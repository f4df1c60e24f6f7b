//go:build unix

package logs_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/embedded/cluster"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/nmclient"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

const floodSize = 50 << 20

// roles has what else the test binary can be, by its first argument.
var roles = map[string]func(context.Context) error{}

// TestMain lets the test binary be the application's master.
func TestMain(m *testing.M) {
	if os.Getenv("LOGS_TEST_MASTER") == "" {
		os.Exit(m.Run())
	}
	if err := master(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// flood is every kind of byte, the same each time.
func flood() io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), floodSize) }

// master runs a container that floods its output and exits at once, one that
// drips, and one that fails.
func master(ctx context.Context) error {
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		return roles[os.Args[1]](ctx)
	}
	if len(os.Args) > 1 && os.Args[1] == "flood" {
		_, err := io.Copy(os.Stdout, flood())
		return err
	}
	if len(os.Args) > 2 && os.Args[1] == "subfolder" { // It makes one, says so in a file, and waits to be killed.
		err := errors.Join(os.Mkdir(os.Getenv("LOG_DIRS")+"/R&D", 0o700), os.WriteFile(os.Args[2], nil, 0o600))
		return errors.Join(err, clock.Sleep(ctx, 5*time.Minute))
	}
	m, err := am.Connect(ctx, am.Options{})
	if err != nil {
		return err
	}
	// Every node of a test cluster is on this machine, so the master's copy serves.
	self, err := os.Executable()
	if err != nil {
		return err
	}
	nodes, err := m.Nodes(ctx)
	if err != nil {
		return err
	}
	var exits []*am.Container
	for i, launch := range []records.Launch{
		{Name: "flood", Command: []string{self, "flood"}, Env: map[string]string{"LOGS_TEST_MASTER": "1"}},
		{Name: "drip", Command: []string{"bash", "-c", "for i in {0..9}; do seq $((i*10000)) $((i*10000+9999)); sleep 0.2; done"}},
		{Name: "fail", Command: []string{"bash", "-c", `mkdir -p "$LOG_DIRS/gc/old runs"; echo paused >"$LOG_DIRS/gc/old runs/0.log"; seq 100 >&2; exit 3`}},
	} {
		// Each node has some of the logs.
		request := records.Request{Resource: records.Resource{MemoryMiB: 1024}, Hosts: []string{nodes[i%len(nodes)].ID.Host()}, Strict: true}
		container, err := m.Request(request).Wait(ctx)
		if err != nil {
			return err
		}
		container.Launch(launch)
		exits = append(exits, container)
	}
	for _, container := range exits {
		if _, err := container.Exit().Wait(ctx); err != nil {
			return err
		}
	}
	defer fmt.Println("after unregistering")
	return m.Finish(ctx, records.Succeeded, "")
}

type workload struct {
	*testing.T
	ctx context.Context
	rm  *rmclient.Client
	nm  *nmclient.Client
	id  records.ApplicationID
}

func connect(t *testing.T, options rmclient.Options) workload {
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	t.Cleanup(cancel)
	rm, err := rmclient.New(options)
	require.NoError(t, err)
	nm := nmclient.New(rm, nmclient.Options{})
	t.Cleanup(func() { assert.NoError(t, errors.Join(nm.Close(), rm.Close())) })
	return workload{T: t, ctx: ctx, rm: rm, nm: nm}
}

func submit(t *testing.T, options rmclient.Options) workload {
	w := connect(t, options)
	var err error
	w.id, err = am.Submit(w.ctx, w.rm, am.Application{
		Name: t.Name(), Env: map[string]string{"LOGS_TEST_MASTER": "1"}, Resource: records.Resource{MemoryMiB: 1024, VCores: 1},
	})
	require.NoError(t, err)
	return w
}

func (w workload) open() *logs.Application {
	config := site.Config(w.rm.Options())
	app := logs.Open(logs.Cluster{Site: config, RM: w.rm, NM: w.nm, Subfolders: logs.NewSubfolderFinder(config)}, w.id)
	w.Cleanup(func() { assert.NoError(w, app.Close()) })
	return app
}

// checkStream compares all that the containers wrote to stdout, byte for byte.
func (w workload) checkStream(follow bool) {
	want := map[string]hash.Hash{"flood": sha256.New(), "drip": sha256.New(), "master": sha256.New()}
	_, err := io.Copy(want["flood"], flood())
	require.NoError(w, err)
	for i := range 100_000 {
		fmt.Fprintln(want["drip"], i)
	}
	fmt.Fprintln(want["master"], "after unregistering")

	got := map[string]hash.Hash{"flood": sha256.New(), "drip": sha256.New(), "master": sha256.New()}
	require.NoError(w, w.open().Stream(w.ctx, logs.Options{
		Follow:  follow,
		Files:   []string{"stdout"},
		Missing: func(err error) { assert.NoError(w, err) },
		Write: func(chunk logs.Chunk) error {
			_, err := got[chunk.Container.Name].Write(chunk.Data)
			return err
		},
	}))
	for name := range want {
		assert.Equal(w, want[name].Sum(nil), got[name].Sum(nil), name)
	}
}

func (w workload) checkAfterTheEnd() {
	w.checkStream(false)
	app := w.open()
	containers, err := app.Containers(w.ctx)
	require.NoError(w, err)
	require.Len(w, containers, 4)
	failed := containers[3]
	assert.Equal(w, "fail", failed.Name)
	assert.Equal(w, records.ExitStatus(3), failed.Exit)
	tail, err := app.Tail(w.ctx, failed.ID, "stderr", 2)
	require.NoError(w, err)
	assert.Equal(w, "99\n100\n", string(tail))
	tail, err = app.Tail(w.ctx, failed.ID, "gc/old runs/0.log", 1)
	require.NoError(w, err)
	assert.Equal(w, "paused\n", string(tail))

	_, err = app.Files(w.ctx, logs.Container{Container: records.Container{
		ID: records.NewContainerID(records.AttemptID{Application: records.ApplicationID{ClusterTime: 1, Sequence: 1}}, 0, 1), Node: failed.Node, NodeAddress: failed.NodeAddress,
	}})
	assert.ErrorIs(w, err, records.ErrNotFound)
	assert.ErrorIs(w, app.Copy(w.ctx, io.Discard, failed, "absent", 0), records.ErrNotFound)
}

func TestEmbeddedCluster(t *testing.T) {
	embedded, err := cluster.Start(cluster.Options{Dir: t.TempDir(), Nodes: cluster.Uniform(2, records.Resource{MemoryMiB: 8192, VCores: 8})})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, embedded.Close()) })
	w := submit(t, rmclient.Options{Cluster: embedded.URL, Secret: embedded.Secret})
	w.checkStream(true)
	w.checkAfterTheEnd()
}
