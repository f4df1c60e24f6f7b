package agent

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
	"github.com/bobbin/bobbin/internal/proctree"
	"github.com/bobbin/bobbin/records"
)

// endpointVariable makes the test binary an agent, whose master is at the endpoint that it holds.
const endpointVariable = "TEST_MASTER"

func TestMain(m *testing.M) {
	var endpoint client.Endpoint
	if json.Unmarshal([]byte(os.Getenv(endpointVariable)), &endpoint) == nil {
		runResident(context.Background(), func() (*client.Client, error) {
			locate := func(context.Context) (client.Endpoint, error) { return endpoint, nil }
			return client.NewClient(locate, client.Options{Patience: time.Millisecond}), nil
		})
	}
	m.Run()
}

// A fakeMaster keeps an agent's reports, and hands out the orders that a test gives.
type fakeMaster struct {
	mu                           sync.Mutex
	reports                      []api.AgentReport
	orders                       api.Orders
	changed                      chan struct{}
	away                         bool
	connections, polls, refusals int
}

func (m *fakeMaster) with(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *fakeMaster) order(orders api.Orders) {
	m.with(func() {
		orders.Version = m.orders.Version + 1
		close(m.changed)
		m.orders, m.changed = orders, make(chan struct{})
	})
}

func (m *fakeMaster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.away:
		m.refusals++
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.Method == http.MethodPut:
		var report api.AgentReport
		if json.NewDecoder(r.Body).Decode(&report) == nil {
			m.reports = append(m.reports, report)
		}
	default:
		m.polls++
		if changed := m.changed; r.FormValue("after") == strconv.FormatInt(m.orders.Version, 10) {
			m.mu.Unlock()
			select {
			case <-changed:
			case <-r.Context().Done():
			}
			m.mu.Lock()
		}
		_ = json.NewEncoder(w).Encode(m.orders) // The agent may have ended.
	}
}

// An instance is a container with a real agent. The test is its node and its master. Its scripts share
// the folder $DIR with the test.
type instance struct {
	*fakeMaster
	t     *testing.T
	dir   string
	agent *exec.Cmd
	ended chan struct{}
}

// newInstance prepares a service with the given keys, which are lines of YAML.
func newInstance(t *testing.T, keys string) *instance {
	t.Parallel()
	text := "services:\n  s:\n    resources: {memory: 128}" + strings.ReplaceAll("\n"+strings.ReplaceAll(keys, "\t", ""), "\n", "\n    ")
	parsed, _, err := specfile.Parse(strings.NewReader(text), specfile.Options{})
	require.NoError(t, err)
	i := &instance{fakeMaster: &fakeMaster{changed: make(chan struct{})}, t: t, dir: t.TempDir(), ended: make(chan struct{})}
	server := httptest.NewUnstartedServer(i.fakeMaster)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		i.with(func() { i.connections += map[http.ConnState]int{http.StateNew: 1, http.StateClosed: -1}[state] })
	}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // An agent may end in the middle of a handshake.
	server.StartTLS()
	t.Cleanup(server.Close)
	endpoint, err := json.Marshal(client.Endpoint{
		Address: server.Listener.Addr().String(), Certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	})
	require.NoError(t, err)

	launch := Launch(parsed.Services["s"])
	for name, secret := range launch.Secrets {
		i.write("secrets/"+name, string(secret))
	}
	i.write("work/shipped", "as shipped\n")
	self, err := os.Executable()
	require.NoError(t, err)
	i.agent = &exec.Cmd{Path: self, Dir: i.path("work"), SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	i.agent.Env = append(entriesOf(launch.Env), endpointVariable+"="+string(endpoint), records.SecretsVariable+"="+i.path("secrets"),
		"PATH="+os.Getenv("PATH"), "DIR="+i.dir, "LOG_DIRS="+i.path("work")+","+i.path("logs"), "CONTAINER_ID=c", "NM_HOST=localhost", "GORACE=atexit_sleep_ms=0")
	return i
}

func startInstance(t *testing.T, keys string) *instance { return newInstance(t, keys).start() }

func (i *instance) start() *instance {
	var logs [2]io.Writer
	for n, name := range []string{"logs/stdout", "logs/stderr"} {
		i.write(name, "")
		file, err := os.OpenFile(i.path(name), os.O_WRONLY|os.O_APPEND, 0)
		require.NoError(i.t, err)
		defer file.Close()
		logs[n] = file
	}
	i.agent.Stdout, i.agent.Stderr = logs[0], logs[1]
	require.NoError(i.t, i.agent.Start())
	go func() {
		defer close(i.ended)
		_ = i.agent.Wait() // The tests look at its state.
	}()
	i.t.Cleanup(func() {
		_ = syscall.Kill(-i.agent.Process.Pid, syscall.SIGKILL) // It fails if nothing is left.
		<-i.ended
		if i.t.Failed() {
			i.t.Logf("stdout:\n%.2000s\nstderr:\n%.2000s", i.log("stdout"), i.log("stderr"))
		}
	})
	return i
}

func (i *instance) path(name string) string { return filepath.Join(i.dir, name) }

func (i *instance) write(name, text string) {
	require.NoError(i.t, os.MkdirAll(filepath.Dir(i.path(name)), 0o700))
	require.NoError(i.t, os.WriteFile(i.path(name), []byte(text), 0o700))
}

// log returns a stream's files, rotated or not, in order.
func (i *instance) log(stream string) (text string) {
	files, _ := filepath.Glob(i.path("logs/" + stream + "*"))
	for _, file := range files {
		data, _ := os.ReadFile(file) // It may have been rotated meanwhile.
		text += string(data)
	}
	return text
}

func (i *instance) await(condition func() bool, what ...any) {
	i.t.Helper()
	require.Eventually(i.t, condition, time.Minute, 2*time.Millisecond, what...)
}

func (i *instance) awaitLog(stream, text string) {
	i.t.Helper()
	i.await(func() bool { return strings.Contains(i.log(stream), text) }, text)
}

// awaitMaster waits for a condition on the fake master's fields.
func (i *instance) awaitMaster(condition func() bool) {
	i.t.Helper()
	i.await(func() (met bool) {
		i.with(func() { met = condition() })
		return met
	})
}

// awaitReport waits until the latest report is as wanted.
func (i *instance) awaitReport(wanted func(api.AgentReport) bool) (report api.AgentReport) {
	i.t.Helper()
	i.awaitMaster(func() bool {
		if len(i.reports) > 0 {
			report = i.reports[len(i.reports)-1]
		}
		return len(i.reports) > 0 && wanted(report)
	})
	return report
}

func isReady(report api.AgentReport) bool { return report.Ready != nil && *report.Ready }

func (i *instance) signalGroup(sig syscall.Signal) {
	require.NoError(i.t, syscall.Kill(-i.agent.Process.Pid, sig))
}

func (i *instance) exit() proctree.Exit {
	i.t.Helper()
	select {
	case <-i.ended:
	case <-time.After(time.Minute):
		require.FailNow(i.t, "the agent did not exit")
	}
	return proctree.ExitOf(i.agent.ProcessState.Sys().(syscall.WaitStatus))
}

// stopOnceUp orders the exit when the command has printed "up".
func (i *instance) stopOnceUp() proctree.Exit {
	i.t.Helper()
	i.awaitLog("stdout", "up\n")
	i.order(api.Orders{Order: api.OrderExit})
	return i.exit()
}

// living returns those of the processes listed in $DIR/pids that still exist.
func (i *instance) living(listed int) (pids []string) {
	text, err := os.ReadFile(i.path("pids"))
	assert.NoError(i.t, err)
	assert.Len(i.t, strings.Fields(string(text)), listed)
	for pid := range strings.FieldsSeq(string(text)) {
		if _, err := os.Stat("/proc/" + pid); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}
