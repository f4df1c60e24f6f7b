package master

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// expect makes a call, and checks its status and a part of its reply.
func (h *harness) expect(code int, part, route, body string, header ...string) {
	h.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	got, reply := h.call(method, path, body, header...)
	assert.Equal(h.t, code, got, "%s %s: %.200s", route, header, reply)
	assert.Contains(h.t, reply, part, "%s %s", route, header)
}

func (h *harness) replaceMaster() {
	h.stop()
	require.Error(h.t, <-h.ended)
	h.startAttempt()
}

func TestConditionalHeadersAreHonouredOrRefused(t *testing.T) {
	inBubble(t, "", amtest.Options{}, func(t *testing.T, h *harness) {
		const failed = api.PreconditionFailed
		h.expect(412, failed, "PUT /kv/a", "0", "If-Match", "*")
		h.expect(200, "{}", "PUT /kv/a", "1", "If-None-Match", "*")
		h.expect(412, failed, "PUT /kv/a", "2", "If-None-Match", "*")
		h.expect(412, failed, "PUT /kv/a", "2", "If-None-Match", `"5", W/"1"`)
		h.expect(412, failed, "PUT /kv/a", "2", "If-Match", `W/"1"`)
		h.expect(200, "{}", "PUT /kv/a", "two", "If-Match", `"7", "1"`)
		h.expect(412, failed, "DELETE /kv/a", "", "If-Match", `"1"`)
		h.expect(412, failed, "GET /kv/a", "", "If-Match", `"1"`)
		h.expect(304, "", "GET /kv/a", "", "If-None-Match", `"2"`)
		for _, unreadable := range []string{"2", "", `"2" "3"`, `*, "2"`} {
			h.expect(400, "in double quotes", "PUT /kv/a", "3", "If-Match", unreadable)
		}
		h.expect(400, "not supported", "PUT /kv/a", "3", "If-Unmodified-Since", "Thu, 01 Jan 2026 00:00:00 GMT")
		h.expect(400, "not supported", "POST /store/transactions", "{}", "If-Match", `"2"`)
		h.expect(200, "two", "GET /kv/a", "", "If-None-Match", `"1"`)
		h.expect(200, "{}", "DELETE /kv/a", "", "If-Match", `"2"`)
		h.expect(200, `{"revision":3,"keys":0,`, "GET /store", "")
	})
}

func TestTheStoreRefusesWhatIsUnclear(t *testing.T) {
	inBubble(t, "", amtest.Options{}, func(_ *testing.T, h *harness) {
		for body, reason := range map[string]string{
			`{"if": [{"key": "a"}]}`:                                         "exactly one of exists",
			`{"if": [{"key": "a", "exists": true, "revision": 1}]}`:          "exactly one of exists",
			`{"then": [{"put": {"key": "a", "value": ""}}, {"delete": {}}]}`: "then[1]: give either a key",
			`{"then": [{"delete": {"key": "a", "prefix": "a"}}]}`:            "give either a key",
			`{"then": [{}]}`:                    "exactly one of get",
			`{"else": [{"put": {"key": "a"}}]}`: "exactly one of value",
			`{"then": [{"put": {"key": "a", "value": "", "owned": true}}]}`: "master.script",
		} {
			h.expect(400, reason, "POST /store/transactions", body)
		}
		h.expect(400, "true or false", "PUT /kv/a?owned=", "")
		h.expect(400, "above 0", "GET /kv?limit=0", "")
		h.expect(400, "no revision", "GET /store/changes?after=", "")
		h.expect(400, "no revision 1", "GET /store/changes?after=1", "")
		h.expect(400, "needs an", "PUT /kv/a", "", api.IdempotencyAfterHeader, "0")
		h.expect(200, `{"revision":0,`, "GET /store", "")
	})
}

func TestARepeatedChangeNeverUndoesALaterOne(t *testing.T) {
	inBubble(t, "", amtest.Options{}, func(t *testing.T, h *harness) {
		keepKey := func(key string) []string {
			return []string{api.IdempotencyHeader, key, api.IdempotencyAfterHeader, "0"}
		}
		firstCalls := func() {
			h.expect(200, "{}", "DELETE /kv/a", "", keepKey("delete")...)
			h.expect(200, "{}", "PUT /kv/a", "first", append(keepKey("put"), "If-None-Match", "*")...)
			h.expect(412, "", "PUT /kv/a", "never", append(keepKey("swap"), "If-Match", `"2"`)...)
		}
		firstCalls()
		require.NoError(t, h.client.Put(t.Context(), "a", []byte("later")))
		h.replaceMaster()
		firstCalls()
		h.expect(400, "different call", "PUT /kv/a", "other", keepKey("put")...)

		// Large replies displace the others, and large values displace the history.
		value := strings.Repeat("v", api.MaxValueBytes)
		for i := range api.KeptChangeBytes/api.MaxValueBytes + 2 {
			require.NoError(t, h.client.Put(t.Context(), "large", []byte(value)))
			if i < api.KeptStoreReplyBytes/api.MaxValueBytes {
				h.expect(200, "", "POST /store/transactions", `{"then": [{"get": {"key": "large"}}, {"delete": {"key": "none"}}]}`,
					api.IdempotencyHeader, fmt.Sprint(i))
			}
		}
		h.expect(http.StatusConflict, api.ReplyForgotten, "DELETE /kv/a", "", keepKey("delete")...)
		h.expect(http.StatusGone, api.ChangesDropped, "GET /store/changes?after=1", "")
		h.expect(200, "later", "GET /kv/a", "")
	})
}

func TestAnOwnedKeyGoesWithAContainerThatEndsWhileTheMasterIsAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "services: {web: {instances: 2, resources: {memory: 128}, script: serve}}", amtest.Options{})
		keepContainers(h)
		h.startAttempt()
		containers := h.cluster.AwaitRunning(2)
		as := func(i int) []string {
			return []string{"Authorization", "Bearer " + string(containers[i].Launch.Secrets[api.CredentialFile])}
		}
		h.expect(200, "", "PUT /kv/goes?owned=true", "", as(0)...)
		h.expect(200, "", "PUT /kv/freed?owned=true", "", as(0)...)
		h.expect(200, "", "PUT /kv/freed", "")
		h.expect(200, "", "PUT /kv/taken?owned=true", "", as(0)...)
		h.expect(200, "", "PUT /kv/taken?owned=true", "", as(1)...)

		h.stop()
		require.Error(t, <-h.ended)
		h.cluster.Exit(containers[0].ID, records.ExitPreempted)
		time.Sleep(time.Second)
		h.startAttempt()
		h.expect(200, `{"changes":[{"key":"goes","revision":6,"deleted":true}],"revision":6}`, "GET /store/changes?after=5&wait=30s", "")
		h.expect(200, `{"keys":["freed","taken"]`, "GET /kv", "")
		h.expect(200, `"owner":"`+containers[1].ID.String(), "GET /kv?key=taken&values=true", "")
		// A container that was preempted is let in a little longer, to tidy up.
		h.expect(400, "has ended, so it cannot own", "PUT /kv/late?owned=true", "", as(0)...)
	})
}
