package master

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/server"
	"github.com/bobbin/bobbin/internal/embedded/memnet"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/testing/apitest"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

const contractSpec = `
services:
  web: {instances: 1, max_restarts: 1, resources: {memory: 128, vcores: 1}, script: serve, ready: {port: 8080}}
  after: {instances: 1, depends: [web], resources: {memory: 128, vcores: 1}, script: work}
  crunch: {instances: 1, tasks: 5, resources: {memory: 128, vcores: 1}, script: crunch}
  serve: {tasks: {open: true}, resources: {memory: 128, vcores: 1}, script: serve}
`

// watchedClient reaches the master through a proxy that holds each exchange to the contract.
func watchedClient(t *testing.T, h *harness, contract *apitest.Contract) *client.Client {
	certificate, err := h.config.Manifest.KeyPair()
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(certificate.Leaf)
	onward := &http.Transport{DialContext: h.dial, TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: certificate.Leaf.DNSNames[0]}}
	t.Cleanup(onward.CloseIdleConnections)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: h.endpoint.Address})
	proxy.Transport = onward

	front, relay := memnet.Listen(), web.NewServer(contract.Watch(proxy), nil)
	go func() {
		_ = relay.Serve(tls.NewListener(front, &tls.Config{Certificates: []tls.Certificate{certificate}}))
	}()
	t.Cleanup(func() { relay.Close() })
	master := client.NewClient(func(context.Context) (client.Endpoint, error) { return h.endpoint, nil }, client.Options{
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			return relayed(front.Dial(ctx, network, address))
		},
	})
	t.Cleanup(master.Close)
	return master
}

func TestTheControlAPIKeepsToTheOpenAPIFile(t *testing.T) {
	contract := apitest.Load(t, "control")
	contract.AssertRoutes(new(server.Server).Router())
	t.Setenv("LOG_DIRS", t.TempDir())
	inBubble(t, contractSpec, amtest.Options{}, func(t *testing.T, h *harness) {
		master := watchedClient(t, h, contract)
		exerciseServices(t, master)
		exerciseRollouts(t, master)
		exerciseRequests(t, master)
		exerciseStore(t, master)
		exerciseDriving(t, h, master)
		exerciseQueue(t, master)
		require.NoError(t, master.Shutdown(t.Context(), api.Outcome{Status: api.Killed, Diagnostics: "done"}))
	})
	contract.AssertExercised()
}

func exerciseServices(t *testing.T, master *client.Client) {
	ctx := t.Context()
	awaitStatus(t, master, func(s api.Status) (done bool) {
		running := 0
		for _, service := range s.Services {
			running += service.Running
		}
		return running == 2
	})
	first := func(service string) string {
		containers, err := master.Containers(ctx, service, false)
		require.NoError(t, err)
		return containers[0].ID
	}
	waits, err := master.Why(ctx)
	require.NoError(t, err)
	assert.NotEmpty(t, waits)
	require.NoError(t, master.Ready(ctx, first("web")))

	assignment, err := master.TakeTurn(ctx, "crunch", first("crunch"), api.Turn{Number: 1})
	require.NoError(t, err)
	_, err = master.TakeTurn(ctx, "crunch", first("crunch"), api.Turn{Number: 1, Running: assignment.Task})
	require.NoError(t, err)
	result := api.Result{Task: *assignment.Task}
	_, err = master.TakeTurn(ctx, "crunch", first("crunch"), api.Turn{Number: 2, Finished: &result, Earlier: []api.Result{result}})
	require.NoError(t, err)

	_, err = master.Spec(ctx)
	require.NoError(t, err)
	_, err = master.Scale(ctx, "web", 2)
	require.NoError(t, err)
	_, err = master.Scale(ctx, "absent", 2)
	assert.ErrorIs(t, err, records.ErrNotFound)
	require.NoError(t, master.Stop(ctx, api.Removal{Containers: []string{"web_0"}, Replace: true}))
}

func exerciseQueue(t *testing.T, master *client.Client) {
	ctx := t.Context()
	added, err := master.Enqueue(ctx, "serve", api.Enqueue{Inputs: []string{"a", "b", "c"}, Close: true}, "key")
	require.NoError(t, err)
	remembered, err := master.Enqueued(ctx, "key")
	require.NoError(t, err)
	assert.Equal(t, added, remembered)
	workers := awaitWorkers(t, master, "serve")
	turn := api.Turn{Number: 1, Call: 1, More: 2}
	for finished := 0; finished < added.Count; {
		assignment, err := master.TakeTurn(ctx, "serve", workers[0].ID, turn)
		require.NoError(t, err)
		var results []api.Result
		for _, task := range assignment.Tasks() {
			results = append(results, api.Result{Task: task.Task, Milliseconds: 1})
		}
		turn, finished = turn.With(assignment.Saved, results...), finished+len(results)
	}
	turn.Leaving = true
	_, err = master.TakeTurn(ctx, "serve", workers[0].ID, turn)
	require.NoError(t, err)
	states, err := master.AwaitTasks(ctx, "serve", added)
	require.NoError(t, err)
	assert.Equal(t, api.TaskStates{Succeeded: api.Ranges{{0, 2}}}, states)

	source := master.TaskLogs()
	defer source.Close()
	files, err := source.Files(ctx, logs.Container{Master: true})
	require.NoError(t, err)
	assert.Positive(t, files[0].Size)
}

func exerciseRollouts(t *testing.T, master *client.Client) {
	ctx := t.Context()
	wanted := parseSpec(t, contractSpec+"  ring: {gang: {restart: all}, ports: [peer], resources: {memory: 128}, script: serve}")
	wanted.Services["after"].Priority = 2
	plan, err := master.Update(ctx, api.Update{Spec: asJSON(t, wanted), After: new(0)})
	require.NoError(t, err)
	awaitStatus(t, master, func(s api.Status) bool { return s.Services[2].Running == 1 })
	members, err := master.Containers(ctx, "ring", false)
	require.NoError(t, err)
	member := members[0].ID
	require.NoError(t, master.Report(ctx, member, api.AgentReport{Ports: []int{7000}}))
	_, err = master.NextOrders(ctx, member, 1)
	require.NoError(t, err)
	require.NoError(t, master.Report(ctx, member, api.AgentReport{Ports: []int{7000}, Ready: new(true)}))
	tokens, err := master.Tokens(ctx, member)
	require.NoError(t, err)
	assert.Empty(t, tokens)
	list, err := master.NextEndpoints(ctx, "ring", 0)
	require.NoError(t, err)
	assert.Len(t, list.Endpoints, 1)
	_, err = master.Rollback(ctx)
	require.NoError(t, err)
	require.NoError(t, master.Report(ctx, member, api.AgentReport{Ports: []int{7000}, Failure: "hung", Exit: &api.CommandExit{Code: 1}}))
	awaitStatus(t, master, func(s api.Status) bool { return s.Rollout.State == api.RolledBack })
	_, err = master.Rollout(ctx, plan.Rollout.Number)
	require.NoError(t, err)
	_, err = master.Restart(ctx, "crunch")
	require.NoError(t, err)
}

func exerciseRequests(t *testing.T, master *client.Client) {
	ctx := t.Context()
	request, err := master.Request(ctx, api.Request{
		Resources: records.Resource{MemoryMiB: 128, VCores: 1}, Priority: new(2), Count: new(1), Command: []string{"work"},
		Env: map[string]string{"A": "b"}, Nodes: []string{"node1"}, RelaxLocality: true, Control: true,
	})
	require.NoError(t, err)
	var granted []string
	_, err = master.AwaitRequest(ctx, request.ID, func(id string) { granted = append(granted, id) })
	require.NoError(t, err)
	require.NoError(t, master.Release(ctx, api.Removal{Containers: granted}))
	_, err = master.Cancel(ctx, api.Cancel{Priorities: []int{2}, Count: new(1)})
	require.NoError(t, err)
	awaitStatus(t, master, func(s api.Status) bool { return s.Requests.Running == 0 })
	_, err = master.Containers(ctx, "", true)
	require.NoError(t, err)
}

func exerciseDriving(t *testing.T, h *harness, master *client.Client) {
	ctx := t.Context()
	id := h.hold(1)[0]
	_, err := master.Launch(ctx, id.String(), api.Launch{Command: []string{"work"}, Env: map[string]string{"A": "b"}, Name: "job"})
	require.NoError(t, err)
	h.cluster.WarnOfPreemption(id)
	h.awaitEvent(api.EventPreemption)
	_, err = master.Container(ctx, "job")
	require.NoError(t, err)

	h.nodeLogs.append("stdout", "text")
	_, err = master.LogFiles(ctx, "job")
	require.NoError(t, err)
	require.NoError(t, master.CopyLog(ctx, io.Discard, client.Log{Container: "job", File: "stdout"}, false))

	request, err := master.Request(ctx, api.Request{Resources: records.Resource{MemoryMiB: 128}, Count: new(2), Nodes: []string{"absent"}})
	require.NoError(t, err)
	_, err = master.CancelRequest(ctx, request.ID, api.CancelRequest{Count: new(1)})
	require.NoError(t, err)
	_, err = master.Requests(ctx, true)
	require.NoError(t, err)
	_, err = master.Events(ctx, new(int64(0)), true)
	require.NoError(t, err)
}

func exerciseStore(t *testing.T, master *client.Client) {
	ctx := t.Context()
	require.NoError(t, master.Put(ctx, "a/b c", []byte{0, 0xff}))
	value, err := master.Await(ctx, "a/b c")
	require.NoError(t, err)
	assert.Equal(t, []byte{0, 0xff}, value)
	require.NoError(t, master.Delete(ctx, "a/b c"))
	keys, err := master.Keys(ctx, "a")
	require.NoError(t, err)
	assert.Empty(t, keys)

	_, err = master.Transact(ctx, api.Transaction{
		If: []api.Condition{{Key: "a", Exists: new(false)}, {Key: "a", Revision: new(int64(0))}},
		Then: []api.Operation{
			{Put: &api.Put{Key: "a", Value: api.ValueOf(value), KeepOwner: true}}, {Put: &api.Put{Key: "b", Value: api.ValueOf(nil)}},
			{Get: &api.KeyRange{Prefix: new(""), Start: "a", End: "z"}},
		},
		Else: []api.Operation{{Delete: &api.KeyRange{Key: new("a")}}},
	})
	require.NoError(t, err)
	list, err := master.List(ctx, client.Listing{Start: "a", End: "z", Limit: 1, Values: true})
	require.NoError(t, err)
	assert.True(t, list.More)
	for change, err := range master.Watch(ctx, "a", 0) {
		if require.NoError(t, err); change.Deleted {
			break
		}
	}
}
