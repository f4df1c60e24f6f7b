//go:build yarnsecure

package cli

import (
	"slices"
	"testing"

	"github.com/bobbin/bobbin/internal/testing/yarntest"
)

// TestSecureScripts leaves out the scripts of TestYARN. They would take minutes more, and some read
// logs through the master, which under Kerberos takes a keytab.
func TestSecureScripts(t *testing.T) {
	cluster := yarntest.Start(t, yarntest.Options{Variants: []yarntest.Variant{yarntest.Secure}})
	env := slices.Concat(userEnv(t), cluster.Env(), []string{"BOBBIN_CLUSTER=yarn"})
	runScripts(t, "secure", slices.Concat(env, []string{"GATEWAY=" + cluster.Keytab("gateway")}))
	runScripts(t, "hdfs", slices.Concat(env, []string{"FOLDER=hdfs:///user/alice/out"}))
}
