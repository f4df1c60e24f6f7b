//go:build unix

package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/internal/embedded/server/yarnjson"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/records"
)

func lifetimeUntil(expiry string) string {
	return fmt.Sprintf(`{"timeout": {"type": "LIFETIME", "expiryTime": %q}}`, expiry)
}

func yarnSettings(t *testing.T, h *harness) {
	id := h.submit(records.Submission{Unmanaged: true, Queue: "root.default"})
	app := "/apps/" + id.String()
	put := func(path, body string) response { return h.send(http.MethodPut, wire.YARNRoot+app+path, body) }
	assert.Equal(t, "default", h.yarn(app+"/queue", "queue"))
	assert.Equal(t, "0", h.yarn(app+"/priority", "priority"))
	assert.JSONEq(t, `[{"type":"LIFETIME","expiryTime":"UNLIMITED","remainingTimeInSeconds":-1}]`, h.yarn(app+"/timeouts", "timeouts", "timeout"))

	const expiry = "2999-01-01T11:00:00.250+0000"
	assert.Equal(t, "batch", h.field(put("/queue", `{"queue":"root.batch"}`), "queue"))
	assert.JSONEq(t, `{"priority":7}`, put("/priority", `{"priority":"7"}`).body)
	assert.Equal(t, expiry, h.field(put("/timeout", lifetimeUntil("2999-01-01T12:00:00.250+0100")), "timeout", "expiryTime"))
	assert.Contains(t, put("/timeout", lifetimeUntil("2001-01-01T12:00:00.000+0000")).refusal(t).Message, "has passed")
	assert.Regexp(t, `^\d{11}$`, h.yarn(app+"/timeouts/lifetime", "timeout", "remainingTimeInSeconds"))

	require.NoError(t, h.client.Kill(t.Context(), id, ""))
	assert.Contains(t, put("/queue", `{"queue":"default"}`).refusal(t).Message, "KILLED")
	assert.Equal(t, "7", h.field(put("/priority", `{"priority":1}`), "priority"))
	assert.JSONEq(t, `{"type":"LIFETIME","expiryTime":"`+expiry+`","remainingTimeInSeconds":0}`,
		h.field(put("/timeout", lifetimeUntil("2998-01-01T12:00:00.000+0000")), "timeout"))
	assert.Contains(t, h.yarn("/apps?queue=batch"), id.String(), "the pool has gone, but its application is remembered")
}

func yarnQueues(t *testing.T, h *harness) {
	h.manager.Configure(scheduler.Config{Pools: map[string]scheduler.PoolConfig{"web": {Weight: 3}, "batch": {Max: records.Resource{VCores: 2}, Weight: 9}}})
	h.register(records.Submission{Queue: "web", Type: "Shop"}).heartbeat(ask(9))
	h.submit(records.Submission{Queue: "batch", Resource: small, Launch: records.Launch{Command: []string{"true"}}})

	var queues []map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(h.yarn("/scheduler", "scheduler", "schedulerInfo", "queues", "queue")), &queues))
	require.Len(t, queues, 3)
	for name, want := range map[string]string{
		"queuePath": `["root.batch", "root.default", "root.web"]`, "capacity": `[25, 18.75, 56.25]`, "maxCapacity": `[25, 100, 100]`,
		"absoluteUsedCapacity": `[0, 0, 100]`, "numApplications": `[1, 0, 1]`, "numPendingApplications": `[1, 0, 0]`,
		"numContainers": `[0, 0, 8]`, "pendingContainers": `[1, 0, 1]`,
	} {
		assert.JSONEq(t, want, fmt.Sprintf("[%s, %s, %s]", queues[0][name], queues[1][name], queues[2][name]), name)
	}
	assert.Equal(t, "100", h.yarn("/scheduler", "scheduler", "schedulerInfo", "usedCapacity"))
	assert.JSONEq(t, `{"apps":{}}`, h.yarn("/apps?queue=root.default"))

	assert.JSONEq(t, `[{"state":"ACCEPTED","type":"shop","count":0},{"state":"RUNNING","type":"shop","count":1}]`,
		h.yarn("/appstatistics?states=running,accepted&applicationTypes=SHOP", "appStatInfo", "statItem"))
	assert.Contains(t, h.yarn("/appstatistics"), `{"state":"ACCEPTED","type":"*","count":1}`)
}

func yarnAttempts(t *testing.T, h *harness) {
	s := h.register(records.Submission{})
	attempts := "/apps/" + s.attempt.Application.String() + "/appattempts"
	containers := attempts + "/" + s.attempt.String() + "/containers"
	assert.JSONEq(t, `{}`, h.yarn(containers))

	granted := s.grant()
	s.heartbeat(records.AllocateRequest{BlacklistAdd: []string{"node2", "/rack9"}})
	assert.Contains(t, h.yarn(attempts), `"appAttemptState":"RUNNING"`)
	assert.Contains(t, h.yarn(attempts), `"blacklistedNodes":"/rack9, node2"`)
	var listed []yarnjson.Container
	require.NoError(t, json.Unmarshal([]byte(h.yarn(containers, "container")), &listed))
	require.Len(t, listed, 1)
	assert.Equal(t, granted.ID, listed[0].ID)
	assert.Equal(t, "256", h.yarn(containers+"/"+granted.ID.String(), "container", "allocatedMB"))

	s.heartbeat(records.AllocateRequest{Release: []records.ContainerID{granted.ID}})
	assert.Equal(t, http.StatusNotFound, h.send(http.MethodGet, wire.YARNRoot+containers+"/"+granted.ID.String(), "").status)
}

func TestYARNsPathsTakeHEADAndATrailingSlash(t *testing.T) {
	h := start(t, Config{})
	// The contract names each path once, so this server goes without it.
	unwatched := httptest.NewServer(New(Config{RM: h.manager, Secret: secret}))
	defer unwatched.Close()
	h.url = unwatched.URL

	info := h.send(http.MethodGet, wire.YARNRoot+"/info", "")
	assert.Equal(t, info.body, h.send(http.MethodGet, wire.YARNRoot+"/", "").body)
	head := h.send(http.MethodHead, wire.YARNRoot+"/info/", "")
	assert.Equal(t, http.StatusOK, head.status)
	assert.Equal(t, fmt.Sprint(len(info.body)), head.header.Get("Content-Length"))
	assert.Equal(t, http.StatusOK, h.send(http.MethodHead, yarnPage+"/", "", anonymous).status)
	assert.Equal(t, http.StatusUnauthorized, h.send(http.MethodHead, wire.YARNRoot+"/apps/", "", anonymous).status)

	id := h.field(h.send(http.MethodPost, wire.YARNRoot+"/apps/new-application/", ""), "application-id")
	accepted := h.send(http.MethodPost, wire.YARNRoot+"/apps/", `{"unmanaged-AM":true,"application-id":"`+id+`"}`)
	assert.Equal(t, h.url+wire.YARNRoot+"/apps/"+id, accepted.header.Get("Location"))
}
