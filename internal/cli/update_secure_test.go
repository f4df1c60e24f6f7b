//go:build yarnsecure

package cli

import (
	"testing"

	"github.com/bobbin/bobbin/internal/testing/yarntest"
)

func TestSecureUpdate(t *testing.T) {
	cluster := yarntest.Start(t, yarntest.Options{Variants: []yarntest.Variant{yarntest.Secure}})
	runScripts(t, "secure", append(append(userEnv(t), cluster.Env()...), "BOBBIN_CLUSTER=yarn", "GATEWAY="+cluster.Keytab("gateway")))
}
