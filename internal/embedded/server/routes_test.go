//go:build unix

package server

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/records"
)

// TestEveryRoute runs the scenarios, each on its own cluster, against one contract, which must
// have seen every described route succeed by the end.
func TestEveryRoute(t *testing.T) {
	contract := loadContract(t)
	contract.AssertRoutes(newRouter(Config{}))
	scenarios := map[string]func(*testing.T, *harness){
		"a master's life": mastersLife, "stop and status": stopAndStatus, "logs": logs, "node changes": nodeChanges,
		"container updates": containerUpdates, "constraints and priority": constraintsAndPriority,
		"container changes": containerChanges,
		"open routes":       openRoutes, "YARN reports": yarnReports, "YARN submission": yarnSubmission, "YARN kill": yarnKill,
		"YARN settings": yarnSettings, "YARN queues": yarnQueues, "YARN attempts": yarnAttempts,
	}
	ran := 0
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			ran++
			scenario(t, startWith(t, Config{}, contract))
		})
	}
	if ran == len(scenarios) { // Otherwise -run chose some.
		contract.AssertExercised()
	}
}

func mastersLife(t *testing.T, h *harness) {
	ctx := t.Context()
	info, err := h.client.Info(ctx)
	require.NoError(t, err)
	assert.Equal(t, "1.2.3", info.Version)

	s := h.register(records.Submission{Name: "life", Tags: []string{"a"}})
	id := s.attempt.Application
	container := s.grant()
	reports, err := h.client.Containers(ctx, id)
	require.NoError(t, err)
	require.Len(t, reports, 1)
	assert.Equal(t, container.ID, reports[0].Container.ID)
	assert.True(t, reports[0].Container.Token.IsZero(), "clients must not see a container's token")

	s.heartbeat(ask(100))
	asMaster, err := s.Explain(ctx)
	require.NoError(t, err)
	asUser, err := h.client.Explain(ctx, id)
	require.NoError(t, err)
	require.Len(t, asMaster.Requests, 1)
	assert.Equal(t, asMaster, asUser)
	nodes, err := s.Nodes(ctx)
	require.NoError(t, err)
	assert.Len(t, nodes, 2)
	pools, err := h.client.Pools(ctx)
	require.NoError(t, err)
	assert.Equal(t, small.Times(8), pools[0].Used)
	queue, err := h.client.Queue(ctx, "root.default")
	require.NoError(t, err)
	assert.Equal(t, records.Queue{Name: "default", Capacity: 1, MaxCapacity: 1, UsedCapacity: 1, Labels: []string{"*"}}, queue)

	finished, err := s.Finish(ctx, records.FinishRequest{Status: records.Failed, Diagnostics: "it <broke>"})
	require.NoError(t, err)
	assert.True(t, finished)
	report := h.awaitEnd(id)
	assert.Equal(t, records.Failed, report.FinalStatus)
	assert.Equal(t, "it <broke>", report.Diagnostics)
	listed, err := h.client.Applications(ctx, records.ApplicationFilter{Tags: []string{"a"}, Limit: 5})
	require.NoError(t, err)
	assert.Equal(t, []records.ApplicationReport{report}, listed)
	attempts, err := h.client.Attempts(ctx, id)
	require.NoError(t, err)
	require.Len(t, attempts, 1)
	assert.Equal(t, s.attempt, attempts[0].ID)
}

func stopAndStatus(t *testing.T, h *harness) {
	s := h.register(records.Submission{})
	running := s.run("sleep", "600")
	unknown := running
	unknown.ID.Number += 100
	batch := []records.Container{unknown, running}

	errs, err := h.nodes.Start(t.Context(), []transport.Start{{Container: running, Launch: records.Launch{Command: []string{"true"}}}})
	require.NoError(t, err)
	assert.ErrorIs(t, errs[0], records.ErrAlreadyStarted)

	statuses, errs, err := h.nodes.Status(t.Context(), batch)
	require.NoError(t, err)
	assert.ErrorIs(t, errs[0], records.ErrNotFound)
	assert.NoError(t, errs[1])
	assert.Equal(t, running.ID, statuses[1].ID)

	errs, err = h.nodes.Stop(t.Context(), batch)
	require.NoError(t, err)
	assert.ErrorIs(t, errs[0], records.ErrNotFound)
	assert.NoError(t, errs[1])
	assert.Equal(t, records.ExitStopped, s.exit().ExitStatus)
}

func logs(t *testing.T, h *harness) {
	const text = "'\"$HOME `id` }} \n é"
	s := h.register(records.Submission{})
	container := s.run("printf", "%s", text)
	require.Equal(t, records.ExitSuccess, s.exit().ExitStatus)

	files, err := h.nodes.LogFiles(t.Context(), container)
	require.NoError(t, err)
	assert.Contains(t, files, records.LogFile{Name: "stdout", Size: int64(len(text))})
	assert.Equal(t, text, h.log(container, "stdout", 0))
	assert.Equal(t, text[3:], h.log(container, "stdout", 3))
	assert.Empty(t, h.log(container, "stdout", 1<<40))
	assert.Equal(t, text, h.log(records.Container{ID: container.ID, NodeAddress: container.NodeAddress}, "stdout", 0))

	_, err = h.nodes.ReadLog(t.Context(), container, "stdout", -1)
	assert.ErrorIs(t, err, records.ErrInvalid)
	for _, name := range []string{"absent", "..", "../" + container.ID.String() + "/stdout"} {
		_, err = h.nodes.ReadLog(t.Context(), container, name, 0)
		assert.ErrorIs(t, err, records.ErrNotFound, name)
	}
}

func nodeChanges(t *testing.T, h *harness) {
	ctx := t.Context()
	added, err := h.client.AddNode(ctx, wire.NodeSpec{Name: "extra", Rack: "/r2", Label: "fast", Capacity: small})
	require.NoError(t, err)
	assert.Equal(t, "/r2", added.Rack)
	_, err = h.client.AddNode(ctx, wire.NodeSpec{Name: "extra", Capacity: small})
	assert.ErrorIs(t, err, records.ErrInvalid)

	inService := func() (hosts []string) {
		nodes, err := h.client.Nodes(ctx)
		require.NoError(t, err)
		for _, node := range nodes {
			if node.State == records.NodeRunning {
				hosts = append(hosts, node.ID.Host())
			}
		}
		return hosts
	}
	require.NoError(t, h.client.ExcludeNode(ctx, "node1"))
	require.NoError(t, h.client.DrainNode(ctx, "node2:8041"))
	assert.Equal(t, []string{"extra"}, inService())
	require.NoError(t, h.client.IncludeNode(ctx, "node1"))
	require.NoError(t, h.client.RemoveNode(ctx, "extra"))
	assert.Equal(t, []string{"node1"}, inService())
	assert.ErrorIs(t, h.client.DrainNode(ctx, "nowhere"), records.ErrNotFound)
}

func openRoutes(t *testing.T, h *harness) {
	h.register(records.Submission{Name: "<b>bold</b>"}).heartbeat(ask(10))
	assert.Contains(t, h.send(http.MethodGet, "/", "", anonymous).body, "&lt;b&gt;bold&lt;/b&gt;")
	assert.Subset(t, strings.Split(h.send(http.MethodGet, "/metrics", "", anonymous).body, "\n"), []string{
		`bobbin_cluster_nodes{state="running"} 2`, `bobbin_cluster_containers 8`, `bobbin_cluster_pending_containers 2`,
		`bobbin_cluster_applications{state="running"} 1`, `bobbin_pool_vcores{kind="demand",pool="default"} 10`,
		`bobbin_cluster_named_resources{kind="capacity",resource="yarn.io/gpu"} 2`,
		`bobbin_cluster_memory_bytes{kind="used"} 2.147483648e+09`,
	})
	assert.Equal(t, "ok", h.field(h.send(http.MethodGet, "/healthz", "", anonymous), "status"))
	h.manager.Close()
	assert.Equal(t, http.StatusServiceUnavailable, h.send(http.MethodGet, "/healthz", "", anonymous).status)
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	h := start(t, Config{})
	const apps, yarnApps = wire.ClusterRoot + "/apps", wire.YARNRoot + "/apps"
	const absent = yarnApps + "/application_1_0001"
	for _, test := range []struct {
		method, path, body string
		status             int
		exception, cause   string
	}{
		{"GET", "/nowhere", "", 404, httpapi.NotFound, "/nowhere"},
		{"DELETE", yarnApps, "", 405, httpapi.MethodNotAllowed, "DELETE"},
		{"GET", wire.ClusterRoot + "/attempts/x/allocate", "", 405, httpapi.MethodNotAllowed, "GET"},
		{"GET", yarnApps + "/x", "", 400, httpapi.BadRequest, "not an application id"},
		{"GET", yarnApps + "/application_1_0001", "", 404, httpapi.NotFound, "application_1_0001"},
		{"GET", apps + "/application_1_0001?after=0", "", 404, httpapi.NotFound, "application_1_0001"},
		{"GET", yarnApps + "?states=running,asleep", "", 400, httpapi.BadRequest, "asleep"},
		{"GET", yarnApps + "?finalStatus=fine", "", 400, httpapi.BadRequest, "fine"},
		{"GET", yarnApps + "?limit=0", "", 400, httpapi.BadRequest, "limit"},
		{"GET", yarnApps + "?startedTimeBegin=soon", "", 400, httpapi.BadRequest, "startedTimeBegin"},
		{"GET", yarnApps + "?finishedTimeBegin=2&finishedTimeEnd=1", "", 400, httpapi.BadRequest, "finishedTimeEnd"},
		{"GET", yarnApps + "?queue=root.nowhere", "", 400, httpapi.BadRequest, "root.nowhere"},
		{"GET", wire.YARNRoot + "/appstatistics?applicationTypes=a,b", "", 400, httpapi.BadRequest, "one type"},
		{"GET", absent + "/timeouts/IDLE", "", 400, httpapi.BadRequest, "IDLE"},
		{"PUT", absent + "/queue", `{"queue":"a"}`, 404, httpapi.NotFound, "application_1_0001"},
		{"PUT", absent + "/queue", `{"pool":"a"}`, 400, httpapi.BadRequest, "queue is missing"},
		{"PUT", absent + "/priority", `{"priority":2147483648}`, 400, httpapi.BadRequest, "priority"},
		{"PUT", absent + "/priority", `{"priority":"high"}`, 400, httpapi.BadRequest, "body"},
		{"PUT", absent + "/timeout", `{"type":"LIFETIME"}`, 400, httpapi.BadRequest, "timeout.type is missing"},
		{"PUT", absent + "/timeout", lifetimeUntil("tomorrow"), 400, httpapi.BadRequest, "2030-01-31T12:00:00.000+0000"},
		{"PUT", absent + "/timeout", lifetimeUntil("9999-12-31T23:59:59.000-0100"), 400, httpapi.BadRequest, "9999"},
		{"GET", wire.YARNRoot + "/nodes?states=x", "", 400, httpapi.BadRequest, "node state"},
		{"POST", apps, `{"title":"x"}`, 400, httpapi.BadRequest, "title"},
		{"POST", apps, `{"id":7}`, 400, httpapi.BadRequest, `"id"`},
		{"POST", apps, `{}`, 400, httpapi.BadRequest, "id"},
		{"POST", apps, strings.Repeat("[", 20000), 400, httpapi.BadRequest, "depth"},
		{"POST", apps, strings.Repeat(" ", wire.MaxBody+1), 413, httpapi.TooLarge, "16777216"},
		{"POST", yarnApps, `<xml/>`, 400, httpapi.BadRequest, "'<'"},
		{"POST", yarnApps, `{}`, 400, httpapi.BadRequest, "application-id"},
		{"POST", yarnApps, `{"application-id":"application_1_0001"}`, 400, httpapi.BadRequest, "commands.command"},
	} {
		reply := h.send(test.method, test.path, test.body)
		assert.Equal(t, test.status, reply.status, "%s %s", test.method, test.path)
		assert.Equal(t, test.exception, reply.refusal(t).Exception)
		assert.Contains(t, reply.refusal(t).Message, test.cause)
	}
}
