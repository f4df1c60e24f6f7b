//go:build yarnmatrix && linux

package master_test

import (
	"net"
	"net/http"
	"os/user"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/rmclient"
)

// A proxy that runs apart cannot use the keys that the resource manager issues, so the page stays
// plain, and knows the proxy by its address.
func TestMatrixPageBehindAProxyThatRunsApart(t *testing.T) {
	free, err := net.Listen("tcp", "127.0.0.3:0")
	require.NoError(t, err)
	proxyAddress := free.Addr().String()
	cluster := yarntest.Start(t, yarntest.Options{
		Variants: []yarntest.Variant{yarntest.NoHDFS},
		Settings: []string{"yarn.web-proxy.address=" + proxyAddress, "yarn.resourcemanager.application-https.policy=LENIENT"},
		// Without this, such a proxy ignores user.name.
		CoreSettings: []string{"hadoop.http.filter.initializers=org.apache.hadoop.security.AuthenticationFilterInitializer"},
	})
	require.NoError(t, free.Close())
	proxy := cluster.Java("org.apache.hadoop.yarn.server.webproxy.WebAppProxyServer")
	proxy.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, proxy.Start())
	t.Cleanup(func() { _, _ = syscall.Kill(-proxy.Process.Pid, syscall.SIGKILL), proxy.Wait() })

	rm, err := rmclient.New(rmclient.Options{Cluster: rmclient.YARN, HadoopConfDir: cluster.ConfDir})
	require.NoError(t, err)
	t.Cleanup(func() { rm.Close() })
	member, err := user.Lookup("daemon")
	require.NoError(t, err)
	group, err := user.LookupGroupId(member.Gid)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", proxyAddress)
		return err == nil && conn.Close() == nil
	}, 3*time.Minute, 200*time.Millisecond)

	owner, get := submitWithACLs(t, rm, "{enable: true, view_groups: ["+group.Name+"]}")
	for name, want := range map[string]int{owner: http.StatusOK, "daemon": http.StatusOK, "nobody": http.StatusForbidden} {
		status, body := get("?user.name=" + name)
		assert.Equal(t, want, status, body)
	}
}
