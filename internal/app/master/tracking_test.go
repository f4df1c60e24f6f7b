//go:build unix

package master_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/rmclient"
)

func TestTrackingURLOnTheEmbeddedCluster(t *testing.T) {
	trackingURLShowsThePublicView(t, amtest.Start(t, amtest.Options{Processes: true, AllowLeaks: true}).Client())
}

// trackingURLShowsThePublicView reads the tracking URL with no credential. On YARN that goes
// through the web proxy.
func trackingURLShowsThePublicView(t *testing.T, rm *rmclient.Client) {
	a := submit(t, rm, `
services:
  steady: {SIZE, script: sleep 600}
  broken: {SIZE, allow_failures: true, script: "echo private-text >&2; exit 3"}
`)
	require.NoError(t, a.Put(a.ctx, "private-key", []byte("private-value")))
	a.await(func(s api.Status) bool { return len(s.Failures) == 1 })
	report, err := rm.Application(a.ctx, a.id)
	require.NoError(t, err)

	browser := httpapi.NewClient(httpapi.ClientOptions{})
	defer browser.Close()
	get := func(relative string) string {
		var body []byte
		address := strings.TrimSuffix(report.TrackingURL, "/") + "/" + relative
		require.NoError(t, browser.Do(a.ctx, httpapi.Call{Method: http.MethodGet, URL: address, Out: &body, Timeout: -1}))
		return string(body)
	}
	page := get("")
	assert.Contains(t, page, "Latest failures")
	assert.Contains(t, page, "broken_0")
	assert.NotContains(t, page, "private-")
	assert.Contains(t, get("?node=no+such%26node"), `value="no such&amp;node"`)
	assert.Contains(t, get("metrics"), `bobbin_service_instances{service="broken",state="failed"} 1`)
	assert.JSONEq(t, `{"status":"ok"}`, get("healthz"))
}
