//go:build unix

package master_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/rmclient"
)

// submitWithACLs returns the application's owner, and a function that fetches a path under its
// tracking URL. The request claims, by a cookie of its own, to be the owner's.
func submitWithACLs(t *testing.T, rm *rmclient.Client, acls string) (string, func(relative string) (int, string)) {
	a := submit(t, rm, "acls: "+acls+"\nservices: {steady: {SIZE, instances: 0, script: sleep 600}}")
	_, err := a.Status(a.ctx) // This is the way that bobbin ui takes.
	require.NoError(t, err)
	report, err := rm.Application(a.ctx, a.id)
	require.NoError(t, err)
	return report.User, func(relative string) (int, string) {
		request, err := http.NewRequestWithContext(a.ctx, http.MethodGet, strings.TrimSuffix(report.TrackingURL, "/")+"/"+relative, nil)
		require.NoError(t, err)
		request.AddCookie(&http.Cookie{Name: "proxy-user", Value: report.User})
		reply, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
		require.NoError(t, err)
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		require.NoError(t, err)
		return reply.StatusCode, string(body)
	}
}

func TestACLsCloseThePageOnTheEmbeddedCluster(t *testing.T) {
	rm := amtest.Start(t, amtest.Options{Processes: true, AllowLeaks: true}).Client()
	for acls, want := range map[string]int{
		"{enable: true}":                    http.StatusForbidden,
		"{enable: true, ui_users: [alice]}": http.StatusForbidden,
		"{enable: true, ui_users: ['*']}":   http.StatusOK,
		"{ui_users: [alice]}":               http.StatusOK,
	} {
		_, get := submitWithACLs(t, rm, acls)
		for relative, want := range map[string]int{"": want, "metrics": want, "healthz": http.StatusOK} {
			status, _ := get(relative)
			assert.Equal(t, want, status, "%s: /%s", acls, relative)
		}
	}
}
