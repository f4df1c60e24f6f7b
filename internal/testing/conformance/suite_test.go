package conformance

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

const (
	// patience bounds a whole scenario, on a loaded machine.
	scenarioTimeout = 5 * time.Minute
	poll            = 25 * time.Millisecond
	// minimumMiB is what every cluster under test rounds sizes up to.
	minimumMiB = 128
)

var small = records.Request{Resource: records.Resource{MemoryMiB: minimumMiB}}

type scenario struct {
	name string
	run  func(*testEnv)
}

var scenarios = []scenario{
	{"grants follow priority", grantsFollowPriority},
	{"cancel", cancel},
	{"cancel racing a grant", cancelRacingAGrant},
	{"rounded sizes", roundedSizes},
	{"impossible requests", impossibleRequests},
	{"strict locality", strictLocality},
	{"surplus goes back", surplusGoesBack},
	{"release", release},
	{"stop", stop},
	{"exit codes", exitCodes},
	{"quoting", quoting},
	{"environment", environment},
	{"files and archives", filesAndArchives},
	{"a changed file", changedFile},
	{"a file that is slow to come", slowFile},
	{"secrets", secrets},
	{"files of a container's own", ownFiles},
	{"whole output", wholeOutput},
	{"logs", logs},
	{"reports", reports},
	{"kill", kill},
	{"moving between queues", moving},
	{"usage over time", usageOverTime},
	{"heartbeat replay", heartbeatReplay},
	{"a rejected heartbeat", rejectedHeartbeat},
	{"node calls", nodeCalls},
	{"managed master", managedMaster},
	{"a master that dies", masterThatDies},
	{"what the next attempt inherits", inheritance},
	{"operations", operationsAsValues},
	{"a refused submit", refusedSubmit},
	{"tags", tags},
	{"lifetime", lifetime},
	{"attempt window", attemptWindow},
	{"a blacklist that carries over", blacklistCarriesOver},
	{"a blacklist that is forgotten", blacklistIsForgotten},
}

// runSuite needs a cluster of at least two nodes.
func runSuite(t *testing.T, cluster rmclient.Options) {
	for _, scenario := range slices.Concat(scenarios, runningContainerScenarios, schedulingScenarios) {
		t.Run(scenario.name, func(t *testing.T) {
			t.Parallel()
			scenario.run(newTestEnv(t, cluster))
		})
	}
}

// testEnv is one scenario's client, deadline and folder.
type testEnv struct {
	*testing.T
	ctx context.Context
	rm  *rmclient.Client
	dir string
}

func newTestEnv(t *testing.T, cluster rmclient.Options) *testEnv {
	cluster.RetryFor = scenarioTimeout
	rm, err := rmclient.New(cluster)
	require.NoError(t, err)
	t.Cleanup(func() { rm.Close() })
	ctx, cancel := context.WithTimeout(context.Background(), scenarioTimeout)
	t.Cleanup(cancel)
	return &testEnv{T: t, ctx: ctx, rm: rm, dir: t.TempDir()}
}

// must returns a call's value, for use as must(call())(s).
func must[T any](value T, err error) func(*testEnv) T {
	return func(s *testEnv) T {
		s.Helper()
		require.NoError(s, err)
		return value
	}
}

func await[T any](s *testEnv, future *am.Future[T]) T {
	s.Helper()
	return must(future.Wait(s.ctx))(s)
}

// eventually polls, for what a real cluster announces to no one.
func (s *testEnv) eventually(check func(t *assert.CollectT)) {
	s.Helper()
	deadline, _ := s.ctx.Deadline()
	require.EventuallyWithT(s, check, time.Until(deadline), poll)
}

func (s *testEnv) master() *am.Master { return s.masterOf(am.Application{}, am.Callbacks{}) }

func (s *testEnv) masterOf(app am.Application, handler am.Callbacks) *am.Master {
	s.Helper()
	app.Name = s.Name()
	m := must(am.Unmanaged(s.ctx, s.rm, app, am.Options{Callbacks: handler}))(s)
	s.Cleanup(func() { m.Close() })
	return m
}

func (s *testEnv) grant(m *am.Master, request records.Request) *am.Container {
	s.Helper()
	return await(s, &m.Request(request).Future)
}

// run takes a container from request to exit.
func (s *testEnv) run(m *am.Master, launch records.Launch) callbacks.Exit {
	s.Helper()
	container := s.grant(m, small)
	container.Launch(launch)
	return await(s, container.Exit())
}

// shell runs a script in which $OUT is the scenario's folder.
func (s *testEnv) shell(script string, args ...string) records.Launch {
	return records.Launch{Command: append([]string{"sh", "-c", script, "sh"}, args...), Env: map[string]string{"OUT": s.dir}}
}

// gated starts a process that exits 0 once the gate is opened, and returns when it is running. It
// adds a line to the file named after its container, so that a second start would show.
func (s *testEnv) gated(container *am.Container, preamble string) *am.Container {
	s.Helper()
	await(s, container.Launch(s.shell(preamble+`
		echo started >>"$OUT/$CONTAINER_ID"
		while [ -d "$OUT" ] && [ ! -e "$OUT/gate" ]; do sleep 0.2; done`)))
	s.awaitFile(container.ID.String())
	return container
}

func (s *testEnv) openGate() { s.write("gate", "") }

func (s *testEnv) write(name, content string) string {
	path := filepath.Join(s.dir, name)
	require.NoError(s, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(s, os.WriteFile(path, []byte(content), 0o755))
	return path
}

func (s *testEnv) read(name string) string {
	s.Helper()
	return string(must(os.ReadFile(filepath.Join(s.dir, name)))(s))
}

func (s *testEnv) awaitFile(name string) {
	s.Helper()
	s.eventually(func(t *assert.CollectT) { assert.FileExists(t, filepath.Join(s.dir, name)) })
}

func (s *testEnv) hosts() []string {
	var hosts []string
	for _, node := range must(s.rm.Nodes(s.ctx))(s) {
		if node.State == records.NodeRunning {
			hosts = append(hosts, node.ID.Host())
		}
	}
	slices.Sort(hosts)
	return hosts
}

// hold keeps a master's requests pending until the returned func is called.
func (s *testEnv) hold(m *am.Master) (resume func()) {
	hosts := s.hosts()
	require.NoError(s, m.Blacklist(hosts, nil))
	return func() { require.NoError(s, m.Blacklist(nil, hosts)) }
}

// settlesAt waits until the resource manager counts exactly these containers as the master's.
func (s *testEnv) settlesAt(m *am.Master, containers ...*am.Container) {
	s.Helper()
	var want []string
	for _, container := range containers {
		want = append(want, container.ID.String())
	}
	s.eventually(func(t *assert.CollectT) {
		reports, err := s.rm.Containers(s.ctx, m.Attempt().Application)
		require.NoError(t, err)
		var live []string
		for _, report := range reports {
			if report.State != records.ContainerComplete {
				live = append(live, fmt.Sprint(report.Container.ID))
			}
		}
		assert.ElementsMatch(t, want, live)
	})
}
