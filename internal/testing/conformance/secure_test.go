//go:build yarnsecure

package conformance

import (
	"testing"

	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/rmclient"
)

func TestSecureSuite(t *testing.T) {
	cluster := yarntest.Start(t, yarntest.Options{Variants: []yarntest.Variant{yarntest.Privacy}})
	cluster.Setenv(t)
	t.Run("from a ticket cache", func(t *testing.T) { masterThatDies(newTestEnv(t, rmclient.Options{Cluster: rmclient.YARN})) })
	// Under Kerberos, YARN hands an unmanaged master its token only through a proxy. And a secure
	// node opens no log without Hadoop's native library, which Maven's jars lack.
	runSuite(t, rmclient.Options{Cluster: rmclient.YARN, Principal: "gateway", Keytab: cluster.Keytab("gateway"), User: "bob"}, "logs", "whole output")
}
