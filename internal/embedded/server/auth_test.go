//go:build unix

package server

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/records"
)

// eachRoute calls visit with a real path for every described route, and with one credential of each kind.
func eachRoute(h *harness, visit func(method, path, needs string, credentials map[string]string)) {
	s := h.register(records.Submission{})
	container := s.grant()
	credentials := map[string]string{
		"clusterSecret": secret, "masterToken": wire.Credential(s.token), "nodeToken": s.nodeTokens[container.Node],
		"nothing": "", "a guess": "AAAA.AAAA",
	}
	fill := strings.NewReplacer("{app}", s.attempt.Application.String(), "{attempt}", s.attempt.String(),
		"{node}", container.Node.Host(), "{container}", container.ID.String(), "{file}", "stdout", "{type}", "LIFETIME")
	for _, operation := range h.contract.Operations() {
		method, path, _ := strings.Cut(operation, " ")
		visit(method, fill.Replace(path), h.contract.Credential(operation), credentials)
	}
}

func TestEveryRouteRefusesAllButItsOwnCredential(t *testing.T) {
	h := start(t, Config{})
	var open []string
	eachRoute(h, func(method, path, needs string, credentials map[string]string) {
		if needs == "" {
			open = append(open, path)
			return
		}
		for kind, credential := range credentials {
			if ownLogs := kind == "masterToken" && strings.Contains(path, "/logs"); kind != needs && !ownLogs {
				reply := h.send(method, path, "", bearing(credential))
				assert.Equal(t, http.StatusUnauthorized, reply.status, "%s %s with %s", method, path, kind)
				assert.NotContains(t, reply.body, secret)
			}
		}
	})
	assert.Equal(t, []string{"/", wire.ProofRoute, yarnPage, "/healthz", "/metrics"}, open)
}

func TestAMasterReadsTheLogsOfItsOwnApplicationOnly(t *testing.T) {
	h := start(t, Config{})
	mine, other := h.register(records.Submission{}), h.register(records.Submission{})
	container := mine.run("echo", "hello")
	mine.exit()
	logs := "/nodes/" + container.Node.Host() + wire.NodeContainers + "/" + container.ID.String() + "/logs"
	assert.Equal(t, "hello\n", h.send(http.MethodGet, logs+"/stdout", "", bearing(wire.Credential(mine.token))).body)
	for _, path := range []string{logs, logs + "/stdout"} {
		assert.Equal(t, http.StatusForbidden, h.send(http.MethodGet, path, "", bearing(wire.Credential(other.token))).status)
	}
}

func TestOnlyThoseWhomTheAPIAdmitsSeeDiagnostics(t *testing.T) {
	const diagnostics = "the password is hunter2"
	for _, noAuth := range []bool{false, true} {
		h := start(t, Config{NoAuth: noAuth})
		id := h.submit(records.Submission{Name: "nightly", Unmanaged: true})
		assert.NoError(t, h.client.Kill(t.Context(), id, diagnostics))
		assert.Contains(t, h.send(http.MethodGet, "/", "").body, diagnostics)
		for _, path := range []string{"/", yarnPage} {
			page := h.send(http.MethodGet, path, "", anonymous).body
			assert.Contains(t, page, "nightly")
			assert.Equal(t, noAuth, strings.Contains(page, diagnostics))
		}
		assert.NotContains(t, h.send(http.MethodGet, "/metrics", "", anonymous).body, diagnostics)
	}
}

func TestTokensServeOneAttemptAndOneNode(t *testing.T) {
	h := start(t, Config{})
	mine, other := h.register(records.Submission{}), h.register(records.Submission{})
	_, err := h.client.Master(other.attempt, mine.token).Nodes(t.Context())
	assert.ErrorIs(t, err, records.ErrDenied)

	node := mine.grant().Node
	elsewhere := map[string]string{"node1": "node2", "node2": "node1"}[node.Host()]
	reply := h.send(http.MethodPost, "/nodes/"+elsewhere+wire.NodeContainers+"/status", `{"ids":[]}`, bearing(mine.nodeTokens[node]))
	assert.Equal(t, http.StatusUnauthorized, reply.status)
}

func TestNoAuthAdmitsClientsButNotWebPages(t *testing.T) {
	h := start(t, Config{NoAuth: true})
	assert.Equal(t, http.StatusOK, h.send(http.MethodPost, wire.YARNRoot+"/apps/new-application", "", anonymous).status)
	eachRoute(h, func(method, path, needs string, _ map[string]string) {
		rebound := h.send(method, path, "", anonymous, func(r *http.Request) { r.Host = "site.example" })
		assert.Equal(t, http.StatusForbidden, rebound.status, "%s %s under a foreign Host", method, path)
		crossSite := h.send(method, path, "", anonymous, func(r *http.Request) { r.Header.Set("Origin", "http://site.example") })
		assert.Equal(t, http.StatusForbidden, crossSite.status, "%s %s from a foreign Origin", method, path)
		if strings.HasSuffix(needs, "Token") {
			assert.Equal(t, http.StatusUnauthorized, h.send(method, path, "", anonymous).status, "%s %s", method, path)
		}
	})
}
