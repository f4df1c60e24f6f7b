package master

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/api"
)

func TestAContainersCredentialOpensOnlyWhatItNeeds(t *testing.T) {
	inBubble(t, `
services:
  plain: {resources: {memory: 128}, script: serve}
  driver: {resources: {memory: 128}, script: serve, control: true}`, amtest.Options{}, func(t *testing.T, h *harness) {
		containers := map[string]amtest.Container{}
		for _, container := range h.cluster.AwaitRunning(2) {
			containers[container.Launch.Name] = container
		}
		plain, driver := containers["plain_0"], containers["driver_0"]
		call := func(credential, route string) int {
			method, path, _ := strings.Cut(route, " ")
			code, _ := h.call(method, path, "", "Authorization", "Bearer "+credential)
			return code
		}
		own, controlling := string(plain.Launch.Secrets[api.CredentialFile]), string(driver.Launch.Secrets[api.CredentialFile])
		for _, route := range []string{
			"GET /status", "GET /why", "GET /containers", "PUT /kv/a", "GET /kv/a", "GET /kv", "DELETE /kv/a",
			"POST /containers/" + plain.ID.String() + "/ready",
		} {
			assert.Equal(t, http.StatusOK, call(own, route), route)
		}
		for _, route := range []string{
			"GET /spec", "POST /services/plain/scale", "POST /requests", "POST /requests/cancel", "POST /containers/stop",
			"POST /containers/release", "POST /containers/" + driver.ID.String() + "/ready", "PUT /services/driver/workers/" + driver.ID.String(),
			"GET /events", "GET /requests", "POST /requests/1/cancel", "GET /containers/plain_0", "POST /containers/plain_0/launch",
			"GET /containers/plain_0/logs", "GET /containers/plain_0/logs/stdout",
		} {
			assert.Equal(t, http.StatusForbidden, call(own, route), route)
			assert.NotContains(t, []int{http.StatusForbidden, http.StatusUnauthorized}, call(controlling, route), route)
		}
		assert.Equal(t, http.StatusForbidden, call(own, "POST /shutdown"))
		assert.Equal(t, http.StatusUnauthorized, call(strings.Replace(own, plain.ID.String(), driver.ID.String(), 1), "GET /status"))

		h.cluster.Exit(plain.ID, 0)
		awaitStatus(t, h.client, func(s api.Status) bool { return s.Services[1].Succeeded == 1 })
		assert.Equal(t, http.StatusUnauthorized, call(own, "GET /status"))
		assert.Equal(t, http.StatusOK, call(controlling, "POST /shutdown"))
	})
}
