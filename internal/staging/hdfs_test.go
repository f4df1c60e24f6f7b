//go:build yarn

package staging

import (
	"crypto/rand"
	"testing"

	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/internal/transport/site"
)

func TestRacingSubmittersShareOneProgramOnYARN(t *testing.T) {
	cfg := site.Config{Cluster: site.YARN, HadoopConfDir: yarntest.Shared(t).ConfDir, Staging: "hdfs:///tmp/staging-" + rand.Text()}
	area := openArea(t, cfg, states{})
	defer area.discard(t.Context(), area.root)
	checkRacingSubmitters(t, area)
}

func TestOnlyFilesThatCanNeverBeNeededAreRemovedOnYARN(t *testing.T) {
	cfg := site.Config{Cluster: site.YARN, HadoopConfDir: yarntest.Shared(t).ConfDir, Staging: "hdfs:///tmp/staging-" + rand.Text()}
	area := openArea(t, cfg, states{})
	defer area.discard(t.Context(), area.root)
	checkRemovalOfUnneededFiles(t, area)
}
