//go:build unix

package master_test

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/ending"
	"github.com/bobbin/bobbin/internal/app/master"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
	"github.com/bobbin/bobbin/internal/cli"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/testing/workloads"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// TestMain makes the test binary, once shipped, the bobbin program.
func TestMain(m *testing.M) {
	workloads.RunIfAsked()
	if _, err := staging.Current(); err == nil {
		os.Exit(cli.Main(os.Args))
	}
	os.Exit(m.Run())
}

// scenarios run with real processes, on any cluster that has two hosts.
var scenarios = map[string]func(*testing.T, *rmclient.Client){
	"the master is killed":           masterIsKilled,
	"a service restarts and spreads": serviceRestartsAndSpreads,
	"depends waits for ready":        dependsWaitsForReady,
	"a gang starts whole or not":     gangStartsWholeOrNot,
	"secrets stay where they belong": secretsStayWhereTheyBelong,
	"a failure is final":             failureIsFinal,
	"an update fails no request":     updateFailsNoRequest,
	"a hung instance and the end":    hungInstanceIsReplacedAndTheEndIsInOrder,
	"a gang restarts in place":       gangRestartsInPlace,
}

func TestOnTheEmbeddedCluster(t *testing.T) {
	cluster := amtest.Start(t, amtest.Options{Processes: true, AllowLeaks: true, Nodes: make([]amtest.Node, 2)})
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(t, cluster.Client())
		})
	}
}

func TestTheManualsCurlCommand(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	manual, err := os.ReadFile("../../../docs/control.md")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```bash\n(.*?)```\n\n```json\n(.*?)```").FindStringSubmatch(string(manual))
	require.NotNil(t, blocks)
	script := "{ " + blocks[1] + "} 2>&1 | bobbin kv put current reply; sleep 600"
	cluster := amtest.Start(t, amtest.Options{Processes: true, AllowLeaks: true})
	a := submit(t, cluster.Client(), "services:\n  caller: {SIZE, control: true, script: "+strconv.Quote(script)+"}")
	assert.Equal(t, blocks[2], a.value("reply"))
	a.await(func(s api.Status) bool { return s.Requests.Succeeded == 2 })
}

// app is a submitted application.
type app struct {
	t *testing.T
	*client.Client
	ctx context.Context
	rm  *rmclient.Client
	id  records.ApplicationID
}

// submit starts a spec, in which SIZE stands for a container's resources.
func submit(t *testing.T, rm *rmclient.Client, text string) *app {
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	t.Cleanup(cancel)
	s, _, err := specfile.Parse(strings.NewReader(strings.ReplaceAll(text, "SIZE", "resources: {memory: 512, vcores: 1}")), specfile.Options{})
	require.NoError(t, err)
	id, err := master.Submit(ctx, rm, s, "")
	require.NoError(t, err)
	area, err := staging.Open(ctx, site.Config(rm.Options()), rm)
	require.NoError(t, err)
	a := &app{t: t, Client: client.ForApplication(rm, area, id, client.Options{}), ctx: ctx, rm: rm, id: id}
	t.Cleanup(func() {
		a.Close()
		assert.NoError(t, rm.Kill(context.Background(), id, "the test is over"))
		area.Discard(context.Background(), id)
		assert.NoError(t, area.Close())
	})
	return a
}

func (a *app) await(done func(api.Status) bool) {
	a.t.Helper()
	status, err := a.Status(a.ctx)
	for err == nil && !done(status) {
		require.Nil(a.t, status.Outcome)
		status, err = a.NextStatus(a.ctx, status.Revision)
	}
	require.NoError(a.t, err)
}

func (a *app) value(key string) string {
	a.t.Helper()
	value, err := a.Await(a.ctx, key)
	require.NoError(a.t, err)
	return string(value)
}

func (a *app) containers(service string, ended bool) []api.Container {
	containers, err := a.Containers(a.ctx, service, ended)
	require.NoError(a.t, err)
	return containers
}

// awaitNodeReports runs a container to its end on each node, and says how many it ran. YARN keeps
// for the next attempt only containers that a node has reported running, and an exit proves a report.
func (a *app) awaitNodeReports() int {
	nodes, err := a.rm.Nodes(a.ctx)
	require.NoError(a.t, err)
	for _, node := range nodes {
		_, err := a.Request(a.ctx, api.Request{
			Resources: records.Resource{MemoryMiB: 128}, Nodes: []string{node.ID.Host()}, Command: []string{"true"},
		})
		require.NoError(a.t, err)
	}
	a.await(func(s api.Status) bool { return s.Requests.Succeeded == len(nodes) })
	return len(nodes)
}

func (a *app) result() records.ApplicationReport {
	report, err := a.rm.Wait(a.ctx, a.id)
	require.NoError(a.t, err)
	return report
}

func masterIsKilled(t *testing.T, rm *rmclient.Client) {
	a := submit(t, rm, `
max_attempts: 2
master:
  script: skein kv put current --key master.pid --value $PPID; sleep 600
services:
  web:
    instances: 2
    SIZE
    script: |
      bobbin kv put current before.$BOBBIN_INDEX $$
      bobbin kv get current go --wait
      bobbin kv put current after.$BOBBIN_INDEX $$
      sleep 600
  while-away:
    SIZE
    script: |
      master=$(bobbin kv get current master.pid --wait)
      bobbin kv put current watching $CONTAINER_ID
      while kill -0 $master; do sleep 0.01; done
`)
	_, err := a.Scale(a.ctx, "web", 3)
	require.NoError(t, err)
	_, err = a.Request(a.ctx, api.Request{Resources: records.Resource{MemoryMiB: 128}})
	require.NoError(t, err)
	pids := []string{a.value("before.0"), a.value("before.1"), a.value("before.2")}
	a.await(func(s api.Status) bool { return s.Services[0].Running == 3 && s.Requests.Held == 1 })
	before := a.containers("web", true)

	watcher := a.value("watching")
	reports := a.awaitNodeReports()
	pid, err := strconv.Atoi(a.value("master.pid"))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))

	a.await(func(s api.Status) bool {
		return s.Attempt == 2 && s.Requests == api.Counts{Succeeded: reports, Failed: 1}
	})
	a.await(func(s api.Status) bool { return s.Services[1].Succeeded == 1 })
	assert.Equal(t, watcher, a.containers("while-away", true)[0].ID, "what ended between attempts is not run again")
	require.NoError(t, a.Put(a.ctx, "go", nil))
	assert.Equal(t, pids, []string{a.value("after.0"), a.value("after.1"), a.value("after.2")})
	assert.Equal(t, pids[0], a.value("before.0"))
	assert.Equal(t, before, a.containers("web", true))

	attempts, err := rm.Attempts(a.ctx, a.id)
	require.NoError(t, err)
	assert.ErrorContains(t, a.Stop(a.ctx, api.Removal{Containers: []string{attempts[1].Master.ID.String()}}), "the master's own container")

	// The new master can stop what it adopted, and launch beside it.
	require.NoError(t, a.Delete(a.ctx, "before.1"))
	require.NoError(t, a.Stop(a.ctx, api.Removal{Containers: []string{"web_1"}, Replace: true}))
	assert.NotEqual(t, pids[1], a.value("before.1"))
	require.NoError(t, a.Shutdown(a.ctx, api.Outcome{}))
	assert.Equal(t, records.Succeeded, a.result().FinalStatus)
	_, err = a.Status(a.ctx)
	assert.ErrorIs(t, err, client.ErrEnded)
}

func serviceRestartsAndSpreads(t *testing.T, rm *rmclient.Client) {
	a := submit(t, rm, `
services:
  web:
    instances: 2
    anti_affinity: true
    max_restarts: 1
    SIZE
    script: |
      if [ $BOBBIN_INDEX = 1 ] && ! bobbin kv get current failed; then bobbin kv put current failed yes; exit 7; fi
      sleep 600
`)
	a.await(func(s api.Status) bool { return s.Services[0].Restarts == 1 && s.Services[0].Running == 2 })
	containers := a.containers("web", true)
	require.Len(t, containers, 3)
	failed, first, replacement := containers[0], containers[1], containers[2]
	assert.Equal(t, 7, *failed.ExitStatus)
	assert.Equal(t, []string{failed.Name, failed.Node}, []string{replacement.Name, replacement.Node})
	assert.NotEqual(t, first.Node, replacement.Node)

	_, err := a.Scale(a.ctx, "web", 1)
	require.NoError(t, err)
	a.await(func(api.Status) bool { return len(a.containers("web", false)) == 1 })
	assert.Equal(t, first.ID, a.containers("web", false)[0].ID)
}

func dependsWaitsForReady(t *testing.T, rm *rmclient.Client) {
	a := submit(t, rm, `
services:
  server:
    SIZE
    command: [bash, -c, 'bobbin kv put current argument "$0"; bobbin kv get current go --wait; touch up; sleep 600', "a 'b' $c }}"]
    ready: {command: [test, -e, up], interval: 100ms}
  worker:
    SIZE
    depends: [server]
    control: true
    script: skein application shutdown current --status KILLED --diagnostics "by $SKEIN_CONTAINER_ID"
`)
	assert.Equal(t, "a 'b' $c }}", a.value("argument"))
	a.await(func(s api.Status) bool { return s.Services[0].Running == 1 })
	waits, err := a.Why(a.ctx)
	require.NoError(t, err)
	require.Len(t, waits, 2)
	assert.Equal(t, "Depends on server, which must be ready first.", waits[1].Reason)
	require.NoError(t, a.Put(a.ctx, "go", nil))
	report := a.result()
	assert.Equal(t, records.Killed, report.FinalStatus)
	assert.Equal(t, "by worker_0", ending.Explain(report).Diagnostics)
}

func gangStartsWholeOrNot(t *testing.T, rm *rmclient.Client) {
	a := submit(t, rm, `
services:
  fits: {instances: 2, gang: true, SIZE, script: sleep 600}
  too-many: {instances: 3, gang: true, anti_affinity: true, allocation_timeout: 3s, allow_failures: true, SIZE, script: sleep 600}
`)
	a.await(func(s api.Status) bool { return s.Services[0].Running == 2 && s.Services[1].Failed == 3 })
	assert.False(t, slices.ContainsFunc(a.containers("too-many", true), func(c api.Container) bool { return !c.Started.IsZero() }))
	status, err := a.Status(a.ctx)
	require.NoError(t, err)
	assert.Contains(t, status.Failures[0].Diagnostics, "3 of 3 instances got no container within the allocation_timeout of 3s")
}

func failureIsFinal(t *testing.T, rm *rmclient.Client) {
	for text, want := range map[string]string{
		"services:\n  job: {SIZE, script: echo private >&2; exit 3}": "ended with exit 3",
		"master: {script: echo private >&2; exit 4}":                 "failed: exit status 4",
	} {
		report := submit(t, rm, text).result()
		assert.Equal(t, records.Failed, report.FinalStatus)
		assert.EqualValues(t, 1, report.Attempt.Number)
		assert.Contains(t, report.Diagnostics, want)
		assert.NotContains(t, report.Diagnostics, "private")
	}
}

// secretsStayWhereTheyBelong has each kind of script look for its own text in the list of processes
// and in its logs, and for anything secret in the folder that it might serve.
func secretsStayWhereTheyBelong(t *testing.T, rm *rmclient.Client) {
	search := func(key string) string {
		return strconv.Quote(`
			: hunter2
			found=$(grep -ls 'hunter[23]' /proc/[0-9]*/cmdline; grep -Rls 'hunter[23]' ${LOG_DIRS//,/ }
				grep -RIls -e 'hunter[23]' -e 'PRIVATE KE[Y]' -f $BOBBIN_SECRETS/credential .)
			bobbin kv put current ` + key + ` "found: $found"; `)
	}
	idle := func(quoted string) string { return strings.TrimSuffix(quoted, `"`) + `sleep 600"` }
	a := submit(t, rm, `
master: {env: {PASSWORD: hunter3}, script: `+idle(search("master"))+`}
services:
  plain: {SIZE, env: {PASSWORD: hunter3}, script: `+idle(search("plain"))+`, ready: {script: `+search("ready")+`}}
  tasks: {SIZE, env: {PASSWORD: hunter3}, script: `+search("task")+`, tasks: 1}
  rogue: {SIZE, script: "bobbin shutdown current 2>&1 | bobbin kv put current refusal"}`)
	for _, key := range []string{"master", "plain", "ready", "task"} {
		assert.Equal(t, "found: ", a.value(key), key)
	}
	assert.Contains(t, a.value("refusal"), `give its service "control: true"`)
}
