//go:build unix

package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/records"
)

func (h *harness) yarn(path string, names ...string) string {
	h.t.Helper()
	return h.field(h.send(http.MethodGet, wire.YARNRoot+path, ""), names...)
}

func yarnReports(t *testing.T, h *harness) {
	assert.JSONEq(t, `{"apps":{}}`, h.yarn("/apps"))
	assert.Equal(t, "ACTIVE", h.yarn("/info", "clusterInfo", "haState"))
	assert.Equal(t, h.yarn("/info"), h.yarn(""))
	assert.Equal(t, http.StatusOK, h.send(http.MethodGet, yarnPage, "", anonymous).status)

	s := h.register(records.Submission{Name: "report", Tags: []string{"a", "b"}})
	request := ask(10)
	request.Progress = 0.25
	s.heartbeat(request)
	app := "/apps/" + s.attempt.Application.String()
	for name, want := range map[string]string{
		"name": "report", "user": "owner", "state": "RUNNING", "finalStatus": "UNDEFINED", "progress": "25",
		"applicationTags": "a,b", "allocatedMB": "2048", "runningContainers": "8", "finishedTime": "0",
		"amRPCAddress": "localhost:1234",
	} {
		assert.Equal(t, want, h.yarn(app, "app", name), name)
	}
	for name, want := range map[string]string{
		"appsSubmitted": "1", "appsRunning": "1", "totalMB": "8192", "availableMB": "6144", "pendingMB": "512",
		"availableVirtualCores": "0", "containersPending": "2", "activeNodes": "2", "totalNodes": "2",
	} {
		assert.Equal(t, want, h.yarn("/metrics", "clusterMetrics", name), name)
	}
	assert.Equal(t, "3072", h.yarn("/nodes/node1:8041", "node", "availMemoryMB"))
	assert.Contains(t, h.yarn("/nodes?states=running,lost"), `"nodeHostName":"node2"`)
	assert.JSONEq(t, `{"nodes":{}}`, h.yarn("/nodes?states=LOST"))
}

// yarnSubmission sends what YARN's clients do: quoted numbers, a lone entry without brackets,
// fields that we have no use for, and text for two shells.
func yarnSubmission(t *testing.T, h *harness) {
	input := filepath.Join(t.TempDir(), "input")
	require.NoError(t, os.WriteFile(input, []byte("shipped\n"), 0o600))
	info, err := os.Stat(input)
	require.NoError(t, err)
	reserved := h.send(http.MethodPost, wire.YARNRoot+"/apps/new-application", "")
	assert.Equal(t, "4096", h.field(reserved, "maximum-resource-capability", "memory"))
	id, err := records.ParseApplicationID(h.field(reserved, "application-id"))
	require.NoError(t, err)

	body := fmt.Sprintf(`{
		"application-id": %q, "application-name": "shell", "max-app-attempts": "1", "unmanaged-AM": "false", "priority": 3,
		"resource": {"memory": "256", "vCores": 1}, "application-tags": {"tag": "t"},
		"am-container-spec": {
			"local-resources": {"entry": {"key": "data", "value": {"resource": %q, "type": "FILE", "timestamp": %d}}},
			"environment": {"entry": [
				{"key": "LATE", "value": "{{EARLY}}<CPS>two"}, {"key": "EARLY", "value": "one"}, {"key": "NM_HOST", "value": "mine"}]},
			"commands": {"command": ["(cat data; echo {{LATE}} $NM_HOST \\${BOBBIN_LAUNCH_SCRIPT:-unset})", "1><LOG_DIR>/own.log"]},
			"application-acls": {}
		}}`, id, "file://"+input, info.ModTime().UnixMilli())
	for range 2 {
		reply := h.send(http.MethodPost, wire.YARNRoot+"/apps?user.name=guest", body)
		require.Equal(t, http.StatusAccepted, reply.status, reply.body)
		assert.Equal(t, h.url+wire.YARNRoot+"/apps/"+id.String(), reply.header.Get("Location"))
	}
	assert.Equal(t, "guest", h.awaitEnd(id).User)
	assert.Equal(t, "3", h.yarn("/apps/"+id.String(), "app", "priority"))

	var attempts []struct{ LogsLink string }
	require.NoError(t, json.Unmarshal([]byte(h.yarn("/apps/"+id.String()+"/appattempts", "appAttempts", "appAttempt")), &attempts))
	require.Len(t, attempts, 1)
	assert.Equal(t, attempts[0].LogsLink, h.yarn("/apps/"+id.String(), "app", "amContainerLogs"))
	assert.Equal(t, "shipped\none:two localhost unset\n", h.send(http.MethodGet, attempts[0].LogsLink[len(h.url):]+"/own.log", "").body)
}

func yarnKill(t *testing.T, h *harness) {
	id := h.submit(records.Submission{Unmanaged: true})
	app := "/apps/" + id.String()
	put := func(body string) response { return h.send(http.MethodPut, wire.YARNRoot+app+"/state", body) }
	assert.Equal(t, "ACCEPTED", h.field(put(`{"state":"ACCEPTED"}`), "state"))
	assert.Equal(t, http.StatusBadRequest, put(`{"state":"FINISHED"}`).status)
	assert.Equal(t, "KILLED", h.field(put(`{"state":"KILLED","diagnostics":"enough"}`), "state"))
	require.NoError(t, h.client.Kill(t.Context(), id, "again"))
	assert.Equal(t, "KILLED", h.yarn(app+"/state", "state"))
	assert.Equal(t, "enough", h.yarn(app, "app", "diagnostics"))
	assert.Equal(t, "-1", h.yarn(app, "app", "allocatedMB"))
}

func TestApplicationFilters(t *testing.T) {
	h := start(t, Config{})
	killed := h.submit(records.Submission{Name: "killed", Type: "SPARK", Tags: []string{"x"}, Unmanaged: true})
	require.NoError(t, h.client.Kill(t.Context(), killed, ""))
	h.register(records.Submission{Name: "running", Type: "bobbin", Tags: []string{"x", "y"}})
	h.submit(records.Submission{Name: "accepted", Type: "bobbin", Unmanaged: true})
	ended := h.awaitEnd(killed).Finished.UnixMilli()

	for query, want := range map[string][]string{
		"":                                        {"killed", "running", "accepted"},
		"states=running,KILLED":                   {"killed", "running"},
		"states=running&states=accepted":          {"running", "accepted"},
		"state=ACCEPTED":                          {"accepted"},
		"finalStatus=KILLED":                      {"killed"},
		"finalStatus=KILLED&limit=1":              {"killed"},
		"limit=2":                                 {"running", "accepted"},
		"name=running":                            {"running"},
		"applicationTypes=spark,other":            {"killed"},
		"applicationTags=y,z":                     {"running"},
		"user=owner&queue=default&states=KILLED":  {"killed"},
		"user=other":                              nil,
		"queue=root.default&limit=1":              {"accepted"},
		"queue=root&states=RUNNING":               {"running"},
		"startedTimeEnd=1":                        nil,
		"startedTimeBegin=1&states=RUNNING":       {"running"},
		fmt.Sprint("finishedTimeBegin=", ended):   {"killed"},
		fmt.Sprint("finishedTimeBegin=", ended+1): nil,
	} {
		var list struct{ App []struct{ Name string } }
		require.NoError(t, json.Unmarshal([]byte(h.yarn("/apps?"+query, "apps")), &list))
		var names []string
		for _, app := range list.App {
			names = append(names, app.Name)
		}
		assert.Equal(t, want, names, query)
	}
}
