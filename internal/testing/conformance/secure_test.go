//go:build yarnsecure

package conformance

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	applogs "github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/nmclient"
	"github.com/bobbin/bobbin/rmclient"
)

func TestSecureSuite(t *testing.T) {
	cluster := yarntest.Start(t, yarntest.Options{Variants: []yarntest.Variant{yarntest.Privacy, yarntest.Aggregation}})
	cluster.Setenv(t)
	t.Run("from a ticket cache", func(t *testing.T) { masterThatDies(newTestEnv(t, rmclient.Options{Cluster: rmclient.YARN})) })
	t.Run("aggregated logs", func(t *testing.T) { aggregatedLogs(newTestEnv(t, rmclient.Options{Cluster: rmclient.YARN}), cluster) })
	t.Run("only a master with a keytab can ask whether a container succeeded", func(t *testing.T) {
		assert.Equal(t, "succeeded: false, denied: true", askNode(newTestEnv(t, rmclient.Options{Cluster: rmclient.YARN})))
		assert.Equal(t, "succeeded: true, denied: false", askNode(newTestEnv(t, rmclient.Options{Cluster: rmclient.YARN, Keytab: cluster.Keytab("alice")})))
	})
	// Under Kerberos, YARN hands an unmanaged master its token only through a proxy.
	runSuite(t, rmclient.Options{Cluster: rmclient.YARN, Principal: "gateway", Keytab: cluster.Keytab("gateway"), User: "bob"})
}

// askNode returns the diagnostics of a master that runs askWhetherSucceeded.
func askNode(s *testEnv) string {
	app := s.managed()
	app.Env[roleVariable] = askingRole
	return strings.TrimSpace(s.whyEnded(must(s.rm.Wait(s.ctx, s.submit(app)))(s)))
}

// aggregatedLogs reads logs that the nodes have uploaded with the application's tokens, and then deleted.
func aggregatedLogs(s *testEnv, cluster *yarntest.Cluster) {
	app := s.managed()
	app.Program = s.write("master", "#!/bin/sh\necho under Kerberos\n")
	app.MaxAttempts = 1
	id := s.submit(app)
	must(s.rm.Wait(s.ctx, id))(s)
	require.Eventually(s, func() bool {
		return len(must(filepath.Glob(filepath.Join(cluster.Dir, "nm*", "logs", id.String())))(s)) == 0
	}, scenarioTimeout, 100*time.Millisecond, "the nodes should delete what they have aggregated")

	nm := nmclient.New(s.rm, nmclient.Options{})
	defer nm.Close()
	source := applogs.Open(applogs.Cluster{Site: site.Config(s.rm.Options()), RM: s.rm, NM: nm}, id)
	defer source.Close()
	containers := must(source.Containers(s.ctx))(s)
	require.Len(s, containers, 1)
	assert.Equal(s, "under Kerberos\n", string(must(source.Tail(s.ctx, containers[0].ID, applogs.Stdout, 1))(s)))
}
