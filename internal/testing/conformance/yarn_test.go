//go:build yarn

package conformance

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

func reach(cluster *yarntest.Cluster) rmclient.Options {
	return rmclient.Options{Cluster: rmclient.YARN, HadoopConfDir: cluster.ConfDir}
}

// boot starts a private cluster. With no HDFS, staging would otherwise go to the user's home.
func boot(t *testing.T, settings []string, variants ...yarntest.Variant) (*yarntest.Cluster, rmclient.Options) {
	cluster := yarntest.Start(t, yarntest.Options{Variants: variants, Settings: settings})
	options := reach(cluster)
	if slices.Contains(variants, yarntest.NoHDFS) {
		options.Staging = fileURL(cluster.Dir + "/staging")
	}
	return cluster, options
}

func TestYARNCapacityScheduler(t *testing.T) { runSuite(t, reach(yarntest.Shared(t))) }

// A release ends a container as a master's death does: the resource manager aborts it at once, and its
// node stops it later.
func TestYARNKnowsWhetherAnAbortedContainerSucceeded(t *testing.T) {
	s := newTestEnv(t, reach(yarntest.Shared(t)))
	m := s.master()
	succeeded := func(container records.Container) bool { return must(m.SucceededAnyway(s.ctx, container))(s) }

	assert.True(t, succeeded(s.run(m, s.shell("true")).Container))
	assert.False(t, succeeded(s.run(m, s.shell("false")).Container))

	unstarted, stopped, late := s.grant(m, small), s.gated(s.grant(m, small), "trap 'exit 0' TERM"), s.gated(s.grant(m, small), "")
	unstarted.Release()
	stopped.Release()
	assert.False(t, succeeded(unstarted.Container))
	assert.False(t, succeeded(stopped.Container))
	s.openGate()
	assert.True(t, succeeded(late.Container), "it must wait for the container's end")
}

// The nodes' proxy is one that the client's files do not announce.
func TestYARNFairSchedulerWithOpportunisticContainersAndAProxy(t *testing.T) {
	// Fair would take constraints under this handler, and never grant them.
	_, options := boot(t, []string{placementProcessor}, yarntest.Fair, yarntest.NoHDFS, yarntest.Opportunistic, yarntest.AMRMProxy)
	t.Run("opportunistic containers", func(t *testing.T) { opportunisticContainers(newTestEnv(t, options)) })
	runSuite(t, options)
}

// A boot is slow, so each of these two clusters serves several scenarios in turn.

func TestYARNFaults(t *testing.T) {
	cluster, options := boot(t, []string{"yarn.nm.liveness-monitor.expiry-interval-ms=15000", placementScheduler, "yarn.cluster.max-application-priority=5"},
		yarntest.Recovery, yarntest.Rollover, yarntest.VMemCheck, yarntest.NoHDFS, yarntest.Attributes)
	t.Run("placement", func(t *testing.T) { runPlacementOnYARN(t, options) })
	t.Run("resizing", func(t *testing.T) { resizing(newTestEnv(t, options)) })
	t.Run("priorities", func(t *testing.T) { priorities(newTestEnv(t, options)) })
	t.Run("virtual memory check", func(t *testing.T) { virtualMemoryCheck(newTestEnv(t, options)) })
	t.Run("rolled token", func(t *testing.T) { rolledToken(t, options) })
	t.Run("resource manager restarted", func(t *testing.T) {
		during, after := changesAcrossRestart(newTestEnv(t, options))
		survives(newTestEnv(t, options), func() { cluster.Kill(t, yarntest.RM1); during() }, func() { cluster.Restart(t, yarntest.RM1) })
		after()
	})
	t.Run("node manager killed", func(t *testing.T) { nodeKilled(newTestEnv(t, options), cluster) })
}

func TestYARNHighAvailability(t *testing.T) {
	cluster, options := boot(t, []string{placementScheduler}, yarntest.HA, yarntest.HDFSHA, yarntest.Resources, yarntest.Labels)
	t.Run("queues, labels and GPUs", func(t *testing.T) { queuesLabelsAndGPUs(newTestEnv(t, options)) })
	t.Run("a label with a constraint", func(t *testing.T) { labelWithConstraint(newTestEnv(t, options)) })
	t.Run("a resize of vcores", func(t *testing.T) { resizeOfVCores(newTestEnv(t, options)) })
	t.Run("failover", func(t *testing.T) {
		survives(newTestEnv(t, options), func() { cluster.Kill(t, yarntest.RM1) }, func() {
			cluster.Activate(t, yarntest.NameNode2)
			cluster.Activate(t, yarntest.RM2)
		})
	})
	t.Run("submit after failover", func(t *testing.T) { managedMaster(newTestEnv(t, options)) })
}

// survives takes the resource manager away from a managed and an unmanaged master, the second with a
// container in every state, and checks that none is lost, doubled or reported twice.
func survives(s *testEnv, crash, restore func()) {
	managed := s.submit(s.managed())
	s.awaitReport(managed, "worker")
	var completed []records.ContainerID
	m := s.masterOf(am.Application{}, am.Callbacks{Completed: func(exit callbacks.Exit) { completed = append(completed, exit.Container.ID) }})
	running, released, stopped := s.gated(s.grant(m, small), ""), s.gated(s.grant(m, small), ""), s.gated(s.grant(m, small), "")
	unstarted := s.grant(m, small)
	resume := s.hold(m)
	pending := requestMany(m, small, 3)
	pending[0].Why(s.ctx) // time enough for the asks to arrive; the test holds either way

	crash()
	released.Release()
	await(s, stopped.Stop())
	pending = append(pending, m.Request(at(2)))
	resume()
	restore()

	fresh := s.grants(pending)
	assert.Equal(s, callbacks.NoFault, await(s, released.Exit()).Fault)
	assert.Equal(s, records.ExitStopped, await(s, stopped.Exit()).Status)
	unstarted.Launch(s.shell("true"))
	assert.Equal(s, callbacks.ClusterFault, await(s, unstarted.Exit()).Fault, "the restart voids a grant that no node had seen")
	s.settlesAt(m, append(fresh, running)...)
	s.gated(fresh[0], "")

	assert.EqualValues(s, 1, s.succeeds(managed).Attempt.Number)
	require.NoError(s, await(s, running.Exit()).Err())
	require.NoError(s, await(s, fresh[0].Exit()).Err())
	assert.Equal(s, "started\n", s.read(running.ID.String()))
	require.NoError(s, m.Finish(s.ctx, records.Succeeded, ""))
	assert.ElementsMatch(s, []records.ContainerID{running.ID, released.ID, stopped.ID, unstarted.ID, fresh[0].ID}, completed)
}

// This takes a node's name from the resource manager, and kills a master that has a worker there.
// The next attempt's registration then fails half-way.
func TestYARNCannotResolveANode(t *testing.T) {
	if !yarntest.ReadsHostsFile() {
		t.Skip("JDK 8 cannot be made to forget a name")
	}
	cluster, options := boot(t, []string{placementProcessor}, yarntest.Named, yarntest.NoHDFS, yarntest.Attributes)
	t.Run("placement processor", func(t *testing.T) { runPlacement(t, options) }) // It shares the boot, and launches nothing.
	s := newTestEnv(t, options)
	app := s.managed()
	app.MaxAttempts, app.KeepContainers, app.Env[doomedVariable], app.Env[hostVariable] = 2, true, "yes", yarntest.NamedHost
	// The resource manager would wait for the name if it put a master on that node, so none fits there.
	filler := on(yarntest.NamedHost)
	filler.Resource.MemoryMiB, app.Resource.MemoryMiB = 6144, 3072
	s.grant(s.master(), filler)
	id := s.submit(app)
	var pid int
	must(fmt.Sscan(s.awaitReport(id, "attempt-1"), &pid))(s)
	first := s.awaitReport(id, "worker")
	restore := cluster.HideNamedHost(s.T)
	defer restore()
	require.NoError(s, must(os.FindProcess(pid))(s).Kill())
	s.awaitReport(id, "attempt-2")
	restore()

	log := string(must(os.ReadFile(filepath.Join(cluster.Dir, "logs", "rm1.log")))(s))
	assert.True(s, strings.Contains(log, "already registered : "+id.String()), "the registration was not repeated")
	assert.EqualValues(s, 2, s.succeeds(id).Attempt.Number)
	assert.Equal(s, first, s.read("worker"), "the second attempt adopted the first one's worker")
}

func nodeKilled(s *testEnv, cluster *yarntest.Cluster) {
	updates := make(chan records.Node, 64)
	m := s.masterOf(am.Application{}, am.Callbacks{NodesUpdated: func(nodes []records.Node) {
		for _, node := range nodes {
			if node.State == records.NodeLost {
				updates <- node
			}
		}
	}})
	lost, stopped := s.gated(s.grant(m, on(yarntest.Host2)), ""), s.gated(s.grant(m, on(yarntest.Host2)), "")
	cluster.Kill(s.T, yarntest.NM2)
	stopped.Stop()

	healthy := s.grant(m, on(yarntest.Host1))
	healthy.Launch(s.shell("true"))
	require.NoError(s, await(s, healthy.Exit()).Err())
	exit := await(s, lost.Exit())
	assert.Equal(s, records.ExitAborted, exit.Status)
	assert.Equal(s, callbacks.ClusterFault, exit.Fault)
	assert.Equal(s, callbacks.NoFault, await(s, stopped.Exit()).Fault)
	s.eventually(func(t *assert.CollectT) { assert.NotEmpty(t, updates) })
	assert.Equal(s, lost.Node, (<-updates).ID)
	s.settlesAt(m)
}

// rolledToken waits until a token younger than the master's first has stopped working, and then cuts
// the master's connections, so that it must log in again.
func rolledToken(t *testing.T, options rmclient.Options) {
	var connections sync.Map
	options.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil {
			connections.Store(conn, nil)
		}
		return conn, err
	}
	s := newTestEnv(t, options)
	m, witness := s.master(), s.bareMaster()
	for ; ; time.Sleep(time.Second) {
		must(witness.heartbeat(s, records.AllocateRequest{}))(s)
		old := s.rm.Session(witness.attempt, witness.token)
		_, err := old.Register(s.ctx, records.RegisterRequest{})
		old.Close()
		if !errors.Is(err, records.ErrAlreadyRegistered) {
			require.ErrorContains(s, err, "AMRMToken")
			break
		}
	}
	for conn := range connections.Range {
		conn.(net.Conn).Close()
	}
	require.NoError(s, s.run(m, s.shell("true")).Err())
}

func virtualMemoryCheck(s *testEnv) {
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		s.Fatal("run this without -race: the race detector maps more than any container could hold")
	}
	app := s.managed()
	app.Resource.MemoryMiB = minimumMiB
	id := s.submit(app)
	s.awaitReport(id, "worker")

	// The same program, in a container of the size that the master asked for, does not last.
	self := must(filepath.Abs(os.Args[0]))(s)
	// Its shell answers the node's TERM with exit 0, which YARN would report.
	launch := s.shell(`trap 'exit 0' TERM; "$1" & wait`, self)
	launch.Env[roleVariable], launch.Env["OUT"] = "worker", s.TempDir()
	exit := s.run(s.master(), launch)
	assert.Equal(s, records.ExitVirtualMemory, exit.Status)
	assert.ErrorContains(s, exit.Err(), "ask for more")
	s.succeeds(id)
}

func queuesLabelsAndGPUs(s *testEnv) {
	batch := s.masterOf(am.Application{Queue: "batch"}, am.Callbacks{})
	assert.Contains(s, must(s.rm.Application(s.ctx, batch.Attempt().Application))(s).Queue, "batch")
	assert.Equal(s, "fast", must(batch.DefaultLabel(s.ctx))(s))
	assert.Equal(s, yarntest.Host2, s.grant(batch, small).Node.Host(), "a request with no label has its queue's")
	_, err := am.Unmanaged(s.ctx, s.rm, am.Application{Queue: "no-such-queue"}, am.Options{})
	assert.ErrorContains(s, err, "no-such-queue")

	m := s.master()
	assert.Empty(s, must(m.DefaultLabel(s.ctx))(s))
	request := func(label string, gpus int64) *am.Pending {
		return m.Request(records.Request{Label: label, Resource: records.Resource{MemoryMiB: minimumMiB, Named: map[string]int64{"yarn.io/gpu": gpus}}})
	}
	badLabel, tooMany, labelled, plain := request("no-such-label", 0), request("", 3), request("fast", 1), request("", 2)
	for _, refused := range []*am.Pending{badLabel, tooMany} {
		_, err := refused.Wait(s.ctx)
		assert.ErrorIs(s, err, records.ErrInvalidResource)
	}
	granted := s.grants([]*am.Pending{labelled, plain})
	assert.Equal(s, []string{yarntest.Host2, yarntest.Host1}, []string{granted[0].Node.Host(), granted[1].Node.Host()})
	assert.EqualValues(s, 2, granted[1].Resource.Named["yarn.io/gpu"])
}
