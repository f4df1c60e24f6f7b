//go:build yarnsecure

package master_test

import (
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/rmclient"
)

// The secure cluster applies ACLs, and its administrator is hadoop. The web proxy calls masters only
// over TLS, and its own certificate has only a CN.
func TestSecureTrackingPageOverTLS(t *testing.T) {
	cluster := yarntest.Start(t, yarntest.Options{
		Variants: []yarntest.Variant{yarntest.Secure, yarntest.HTTPS, yarntest.CNOnly, yarntest.Strict, yarntest.HA, yarntest.NoHDFS},
		// With two resource managers on one host, the proxy can work out neither of these.
		Settings: []string{"yarn.resourcemanager.ha.id=rm1", "yarn.resourcemanager.principal=hadoop/localhost@BOBBIN.TEST"},
	})
	cluster.Setenv(t)
	rm, err := rmclient.New(rmclient.Options{Cluster: rmclient.YARN})
	require.NoError(t, err)
	t.Cleanup(func() { rm.Close() })

	private := submit(t, rm, `
master:
  script: '{ echo variables; env | grep STORE_; } | bobbin kv put current script; sleep 600'
services:
  steady:
    resources: {memory: 512, vcores: 1}
    control: true
    script: |
      { echo variables; env | grep STORE_; grep -a -o 'yarn[.]application[.]am' "$HADOOP_TOKEN_FILE_LOCATION"; } | bobbin kv put current worker
      sleep 600
`)
	shared := submit(t, rm, "acls: {enable: true, view_users: [bob]}\nservices: {steady: {SIZE, instances: 0, script: sleep 600}}")
	assert.Equal(t, "variables\n", private.value("script"))
	assert.Equal(t, "variables\n", private.value("worker"))

	t.Run("a master reads logs only with a keytab", func(t *testing.T) { masterReadsLogsOnlyWithAKeytab(t, cluster, private) })

	assertViews := func(t *testing.T) {
		private.assertPage(t, cluster, "alice", "", http.StatusOK, "steady")
		private.assertPage(t, cluster, "hadoop", "metrics", http.StatusOK, "bobbin_master_info")
		private.assertPage(t, cluster, "bob", "", http.StatusForbidden, `knows you as "bob"`)
		shared.assertPage(t, cluster, "bob", "?node=x%26y", http.StatusOK, `value="x&amp;y"`)
		shared.assertPage(t, cluster, "gateway", "", http.StatusForbidden, `knows you as "gateway"`)
		shared.assertPage(t, cluster, "gateway", "healthz", http.StatusOK, "ok")
	}
	t.Run("through the first resource manager", assertViews)
	cluster.Activate(t, yarntest.RM2)
	t.Run("after a failover", assertViews)
}

// assertPage logs in to the web proxy with a keytab, and fetches a path under the tracking URL. The
// proxy has no page until the master has registered, which it must do again after a failover.
func (a *app) assertPage(t *testing.T, cluster *yarntest.Cluster, user, relative string, status int, want string) {
	t.Helper()
	browser, err := login.New(login.Options{
		Conf: conf.Conf(a.rm.Options().HadoopConf), Keytab: cluster.Keytab(user), Logger: hclog.NewNullLogger(), Dial: new(net.Dialer).DialContext,
	}).Web()
	require.NoError(t, err)
	defer browser.Close()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		report, err := a.rm.Application(a.ctx, a.id)
		require.NoError(t, err)
		request, err := http.NewRequestWithContext(a.ctx, http.MethodGet, report.TrackingURL+relative, nil)
		require.NoError(t, err)
		// This stands for a click through the warning that the proxy gives all but the owner.
		request.AddCookie(&http.Cookie{Name: "checked_" + a.id.String(), Value: "true"})
		request.AddCookie(&http.Cookie{Name: "proxy-user", Value: report.User})
		reply, err := browser.Do(request)
		require.NoError(t, err)
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		require.NoError(t, err)
		assert.Equal(t, status, reply.StatusCode)
		assert.Contains(t, string(body), want)
	}, 2*time.Minute, 500*time.Millisecond, "%s reads /%s", user, relative)
}
