package apitest

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDeparturesAreCaught(t *testing.T) {
	const info, nodes = "/bobbin/v1/cluster/info", "/bobbin/v1/cluster/nodes"
	contract := Load(t, "cluster")
	check := func(method, target, request string, status int, body string) error {
		r, reply := httptest.NewRequest(method, target, strings.NewReader(request)), httptest.NewRecorder()
		if request != "" {
			r.Header.Set("Content-Type", "application/json")
		}
		reply.Header().Set("Content-Type", "application/json")
		reply.WriteHeader(status)
		reply.Body.WriteString(body)
		return contract.check(r, reply)
	}
	assert.NoError(t, check(http.MethodGet, info, "", 200, `{"version":"1"}`))
	assert.ErrorContains(t, check(http.MethodGet, info, "", 200, `{"version":1}`), "want string")
	assert.ErrorContains(t, check(http.MethodGet, info, "", 200, `{"novel":1}`), "novel")
	assert.ErrorContains(t, check(http.MethodGet, info, "", 201, `{}`), "201")
	assert.ErrorContains(t, check(http.MethodGet, info, "", 400, `{}`), "RemoteException")
	assert.ErrorContains(t, check(http.MethodGet, info+"?novel=1", "", 200, `{}`), "novel")
	assert.ErrorContains(t, check(http.MethodPost, nodes, `{"name":"a"}`, 200, `{}`), "capacity")
	assert.Error(t, check(http.MethodGet, "/novel", "", 200, `{}`))
}
