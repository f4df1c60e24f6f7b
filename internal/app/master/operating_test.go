//go:build unix

package master_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/testing/workloads"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// killableMaster has the master store its process id.
const killableMaster = `
max_attempts: 2
master:
  script: bobbin kv put current master.pid $PPID; sleep 600
`

func (a *app) signal(key string, signal syscall.Signal) {
	pid, err := strconv.Atoi(a.value(key))
	require.NoError(a.t, err)
	require.NoError(a.t, syscall.Kill(pid, signal))
}

// update changes the running spec, and returns the rollout's number.
func (a *app) update(change func(*spec.Spec)) int {
	present, err := a.Spec(a.ctx)
	require.NoError(a.t, err)
	wanted, err := spec.FromJSON(present)
	require.NoError(a.t, err)
	change(wanted)
	encoded, err := json.Marshal(wanted)
	require.NoError(a.t, err)
	plan, err := a.Update(a.ctx, api.Update{Spec: encoded})
	require.NoError(a.t, err)
	return plan.Rollout.Number
}

func (a *app) awaitRollout(number int) api.Rollout {
	a.await(func(s api.Status) bool { return s.Rollout.Number == number && s.Rollout.State.Ended() })
	rollout, err := a.Rollout(a.ctx, number)
	require.NoError(a.t, err)
	return rollout
}

func (a *app) awaitEndpoints(service string) (list api.EndpointList) {
	for len(list.Endpoints) == 0 || list.Missing > 0 {
		var err error
		list, err = a.NextEndpoints(a.ctx, service, list.Version)
		require.NoError(a.t, err)
	}
	return list
}

func updateFailsNoRequest(t *testing.T, rm *rmclient.Client) {
	a := submit(t, rm, killableMaster+`
services:
  web:
    instances: 3
    SIZE
    command: [bobbin, `+workloads.Web+`]
    env: {VERSION: old}
    ports: [http]
    ready: {port: http, http: /}
`)
	list := a.awaitEndpoints("web")
	load := workloads.StartLoad(a.ctx, list.Endpoints)
	following, stop := context.WithCancel(a.ctx)
	defer stop()
	go func() {
		for next, err := list, error(nil); err == nil; next, err = a.NextEndpoints(following, "web", next.Version) {
			load.Follow(next.Endpoints)
		}
	}()
	first := a.update(func(s *spec.Spec) { s.Services["web"].Env["VERSION"] = "new" })
	a.await(func(s api.Status) bool { return s.Services[0].Outdated < 3 && s.Services[0].Ready == 2 })
	a.signal("master.pid", syscall.SIGKILL)
	assert.Equal(t, api.RolledOut, a.awaitRollout(first).State)

	second := a.awaitRollout(a.update(func(s *spec.Spec) { s.Services["web"].Command = []string{"false"} }))
	assert.Equal(t, api.RolledBack, second.State)
	assert.Contains(t, second.Reason, "ended with exit 1")
	result := load.Stop()
	assert.Empty(t, result.Failures)
	assert.Equal(t, 2, result.Fewest)
	assert.Positive(t, result.Answers["new"])
	a.await(func(s api.Status) bool {
		return s.Attempt == 2 && s.Services[0].Ready == 3 && s.Services[0].Restarts == 0
	})
}

func hungInstanceIsReplacedAndTheEndIsInOrder(t *testing.T, rm *rmclient.Client) {
	stops := filepath.Join(t.TempDir(), "stops")
	a := submit(t, rm, strings.ReplaceAll(`
services:
  db:
    SIZE
    script: trap 'echo db >>STOPS; exit' USR1; touch up; while :; do sleep 1 & wait; done
    ready: {script: test -e up}
    stop: {signal: USR1}
  web:
    depends: [db]
    SIZE
    restart: always
    script: bobbin kv put current web.$CONTAINER_ID $$; exec bobbin `+workloads.Web+`
    ports: [http]
    ready: {port: http}
    live: {port: http, http: /health, interval: 200ms, timeout: 1s, failures: 2}
    stop: {delay: 0s, script: sleep 1; echo web >>STOPS}
`, "STOPS", stops))
	hung := a.awaitEndpoints("web").Endpoints[0]
	a.signal("web."+hung.Container, syscall.SIGSTOP)
	a.await(func(s api.Status) bool { return s.Services[1].Restarts == 1 && s.Services[1].Ready == 1 })
	assert.NotEqual(t, hung.Container, a.awaitEndpoints("web").Endpoints[0].Container)
	failed := a.containers("web", true)[0]
	assert.Equal(t, api.ContainerFailed, failed.State)
	assert.Contains(t, failed.Diagnostics, "live check")

	require.NoError(t, a.Shutdown(a.ctx, api.Outcome{}))
	assert.Equal(t, records.Succeeded, a.result().FinalStatus)
	order, err := os.ReadFile(stops)
	require.NoError(t, err)
	assert.Equal(t, "web\nweb\ndb\n", string(order))
}

func gangRestartsInPlace(t *testing.T, rm *rmclient.Client) {
	const size = 3
	a := submit(t, rm, killableMaster+`
services:
  ring:
    instances: 3
    SIZE
    command: [bobbin, `+workloads.Ring+`]
    gang: {restart: all}
    ports: [peer]
    max_restarts: 2
`)
	awaitGeneration := func(generation int) (containers []string) {
		for index := range size {
			a.value(fmt.Sprintf("running/%d/%d", generation, index))
		}
		for _, c := range a.containers("ring", true) {
			containers = append(containers, c.ID)
		}
		return containers
	}
	first := awaitGeneration(0)
	a.signal("running/0/1", syscall.SIGKILL)
	assert.Equal(t, first, awaitGeneration(1))

	// This time the member dies while there is no master.
	a.awaitNodeReports()
	victim, err := strconv.Atoi(a.value("running/1/2"))
	require.NoError(t, err)
	a.signal("master.pid", syscall.SIGKILL)
	require.NoError(t, syscall.Kill(victim, syscall.SIGKILL))
	assert.Equal(t, first, awaitGeneration(2))

	// Giving a member back uses no restart, of which none is left.
	require.NoError(t, a.Release(a.ctx, api.Removal{Containers: []string{"ring_0"}, Replace: true}))
	awaitGeneration(3)
	a.signal("running/3/0", syscall.SIGKILL)
	report := a.result()
	assert.Equal(t, records.Failed, report.FinalStatus)
	assert.Regexp(t, `Service ring failed: ring_0 .*max_restarts \(2\) is used up`, report.Diagnostics)
}
