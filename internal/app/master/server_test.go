package master

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

// call makes one request as any HTTP client would. Header takes names and values in turn.
func (h *harness) call(method, path, body string, header ...string) (int, string) {
	roots := x509.NewCertPool()
	require.True(h.t, roots.AppendCertsFromPEM(h.endpoint.Certificate))
	request, err := http.NewRequest(method, "https://"+h.endpoint.Address+api.Prefix+path, strings.NewReader(body))
	require.NoError(h.t, err)
	request.Header.Set("Authorization", "Bearer "+h.endpoint.Secret)
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	return h.send(request, &http.Transport{DialContext: h.dial, TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: staging.CertificateName}})
}

func (h *harness) send(request *http.Request, transport *http.Transport) (int, string) {
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	require.NoError(h.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(h.t, err)
	return response.StatusCode, string(reply)
}

func TestRequestCancelReleaseShutdown(t *testing.T) {
	twoSlots := amtest.Options{Nodes: []amtest.Node{{Capacity: records.Resource{MemoryMiB: 512}}}}
	inBubble(t, "", twoSlots, func(t *testing.T, h *harness) {
		ctx, size := t.Context(), records.Resource{MemoryMiB: 256}
		first, err := h.client.Request(ctx, api.Request{Resources: size, Count: new(2)})
		require.NoError(t, err)
		var held []string
		first, err = h.client.AwaitRequest(ctx, first.ID, func(id string) { held = append(held, id) })
		require.NoError(t, err)
		require.Len(t, held, 2)
		assert.Equal(t, 2, first.Granted)

		_, err = h.client.Request(ctx, api.Request{Resources: size, Count: new(500), Priority: new(5)})
		require.NoError(t, err)
		h.cluster.AwaitPending(500)
		withdrawn, err := h.client.Cancel(ctx, api.Cancel{Priorities: []int{5}})
		require.NoError(t, err)
		assert.Equal(t, 500, withdrawn)
		h.cluster.AwaitPending(0)

		for range 2 {
			require.NoError(t, h.client.Release(ctx, api.Removal{Containers: held[:1]}))
			synctest.Wait()
		}
		containers, err := h.client.Containers(ctx, "", true)
		require.NoError(t, err)
		require.Len(t, containers, 2)
		assert.Equal(t, api.ContainerStopped, containers[0].State)
		assert.Equal(t, api.ContainerHeld, containers[1].State)

		require.NoError(t, h.client.Shutdown(ctx, api.Outcome{Status: api.Killed, Diagnostics: "enough"}))
		report := h.result()
		assert.Equal(t, records.Killed, report.FinalStatus)
		assert.Equal(t, "enough", report.Diagnostics)
	})
}

func TestCommandIsAppliedOncePerKeyAcrossAttempts(t *testing.T) {
	inBubble(t, "", amtest.Options{}, func(t *testing.T, h *harness) {
		h.cluster.HoldGrants()
		const body = `{"resource": {"memoryMiB": 128}, "count": 3}`
		_, first := h.call(http.MethodPost, "/requests", body, api.IdempotencyHeader, "k")
		h.stop()
		require.ErrorIs(t, <-h.ended, context.Canceled)
		h.startAttempt()
		_, second := h.call(http.MethodPost, "/requests", body, api.IdempotencyHeader, "k")
		assert.JSONEq(t, `{"id":1,"resource":{"memoryMiB":128,"vcores":1},"priority":1,"count":3,"pending":3,"granted":0,"cancelled":0,"containers":[]}`, first)
		assert.Equal(t, first, second)
		synctest.Wait()
		assert.Equal(t, 3, h.cluster.Pending())

		code, reply := h.call(http.MethodPost, "/requests", `{"resource": {"memoryMiB": 1}}`, api.IdempotencyHeader, "k")
		assert.Equal(t, http.StatusBadRequest, code)
		assert.Contains(t, reply, "used for a different call")
	})
}

func TestOnlyTheSecretOpensTheAPI(t *testing.T) {
	inBubble(t, "", amtest.Options{}, func(t *testing.T, h *harness) {
		for _, credential := range []string{"", "Bearer ", "Bearer wrong"} {
			for _, route := range []string{"GET /status", "GET /spec", "GET /kv", "PUT /kv/a", "POST /shutdown"} {
				method, path, _ := strings.Cut(route, " ")
				code, _ := h.call(method, path, "", "Authorization", credential)
				assert.Equal(t, http.StatusUnauthorized, code, route)
			}
		}
		for path, want := range map[string]int{"/": http.StatusOK, "/healthz": http.StatusOK, api.Prefix + "/spec": http.StatusNotFound} {
			request, err := http.NewRequest(http.MethodGet, "http://"+h.page.Addr().String()+path, nil)
			require.NoError(t, err)
			code, _ := h.send(request, &http.Transport{DialContext: h.page.Dial})
			assert.Equal(t, want, code, path)
		}
	})
}

func TestBadCallsAreRefusedWithTheReason(t *testing.T) {
	inBubble(t, oneService("instances: 1"), amtest.Options{}, func(t *testing.T, h *harness) {
		for _, bad := range []struct {
			route, body string
			code        int
			reason      string
		}{
			{"POST /requests", `{"memory": 1}`, 400, `unknown field`},
			{"POST /requests", `{"resource": {"memoryMiB": 9999999}}`, 400, "limit for a container is 64 GiB"},
			{"POST /requests", `{"resource": {"memoryMiB": 1}, "count": 9223372036854775807}`, 413, "limit of 100000"},
			{"POST /requests/cancel", `{}`, 400, "at least one priority"},
			{"POST /services/web/scale", `{}`, 400, "instances is required"},
			{"POST /services/db/scale", `{"instances": 1}`, 404, "the application has web"},
			{"POST /containers/stop", `{"containers": ["nothing"]}`, 404, "no container"},
			{"POST /containers/x/ready", ``, 400, "not a container id"},
			{"PUT /services/web/workers/me", `{}`, 400, "not a container id"},
			{"PUT /services/web/workers/container_1_0001_01_000002", `{"numbre": 2}`, 400, "numbre"},
			{"PUT /services/web/workers/container_1_0001_01_000002", `{}`, 404, "has tasks"},
			{"POST /shutdown", `{"status": "fine"}`, 400, "succeeded, failed or killed"},
			{"GET /requests/99999999999999999999", ``, 404, "no request"},
			{"GET /containers?ended=yes", ``, 400, "true or false"},
			{"GET /kv/a?wait=1h", ``, 400, "up to 1m0s"},
			{"PUT /kv/a%09b", ``, 400, "control characters"},
			{"PUT /kv/" + strings.Repeat("k", api.MaxKeyBytes+1), ``, 413, "the limit is 1024"},
		} {
			method, path, _ := strings.Cut(bad.route, " ")
			code, reply := h.call(method, path, bad.body)
			assert.Equal(t, bad.code, code, bad.route)
			assert.Contains(t, reply, bad.reason, bad.route)
		}
	})
}

func TestKeysAndValuesArriveUnchanged(t *testing.T) {
	inBubble(t, "", amtest.Options{}, func(t *testing.T, h *harness) {
		keys := []string{" ", "%2F", ".", "..", "/", "/a//b/", "?x=1#y", "a+b c", "naïve \"q\" }}"}
		for _, key := range keys {
			require.NoError(t, h.client.Put(t.Context(), key, []byte(key+"\x00\n")))
		}
		listed, err := h.client.Keys(t.Context(), "")
		require.NoError(t, err)
		assert.Equal(t, keys, listed)
		for _, key := range keys {
			value, err := h.client.Get(t.Context(), key)
			require.NoError(t, err)
			assert.Equal(t, key+"\x00\n", string(value))
		}
		listed, err = h.client.Keys(t.Context(), "a+")
		require.NoError(t, err)
		assert.Equal(t, []string{"a+b c"}, listed)
		_, err = h.client.Get(t.Context(), "absent")
		assert.ErrorIs(t, err, records.ErrNotFound)
	})
}

func TestAwaitOutlastsLongPolls(t *testing.T) {
	inBubble(t, "", amtest.Options{}, func(t *testing.T, h *harness) {
		start := time.Now()
		time.AfterFunc(100*time.Second, func() { assert.NoError(t, h.client.Put(context.Background(), "address", []byte("here"))) })
		value, err := h.client.Await(t.Context(), "address")
		require.NoError(t, err)
		assert.Equal(t, "here", string(value))
		assert.Equal(t, 100*time.Second, time.Since(start))
	})
}
