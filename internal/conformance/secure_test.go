//go:build yarnsecure

package conformance

import (
	"testing"

	"github.com/bobbin/bobbin/internal/yarntest"
	"github.com/bobbin/bobbin/rmclient"
)

func TestSecureSuite(t *testing.T) {
	cluster := yarntest.Start(t, yarntest.Options{Variants: []yarntest.Variant{yarntest.Privacy}})
	cluster.Setenv(t)
	runSuite(t, rmclient.Options{Cluster: rmclient.YARN})
}
