//go:build yarn

package pages

import (
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/testing/yarntest"
)

func TestPagesOnYARN(t *testing.T) {
	cluster := yarntest.Start(t, yarntest.Options{Variants: []yarntest.Variant{yarntest.NoHDFS, yarntest.Aggregation}})
	s := newSite(t, "BOBBIN_CLUSTER=yarn", "HADOOP_CONF_DIR="+cluster.ConfDir, "BOBBIN_STAGING=file://"+cluster.Dir+"/staging")
	var killed, ended string
	t.Run("side by side", func(t *testing.T) {
		t.Run("behind the web proxy", func(t *testing.T) {
			t.Parallel()
			openPagesFollowAMasterToItsEnd(t, s)
		})
		t.Run("after the end", func(t *testing.T) {
			t.Parallel()
			killed = anOpenPageTellsOfAKill(t, s)
			a := submitTasks(t, s)
			b := a.trackingPage()
			b.followLink("#services", "crunch")
			b.await(`location.search === "?service=crunch"`)
			assert.Equal(t, "/proxy/"+a.id+"/", evaluate[string](b, "location.pathname"))
			link := evaluate[string](b, "location.href")
			a.open("last")
			b.awaitState("failed")
			a.awaitEnd()
			b.do(chromedp.Navigate(link))
			b.awaitText("3 of 2000 tasks failed: 7, 1024, 1500")
			b.awaitText("Cause: command, exit status 4.")

			a.eventually("the nodes' deleting of what they have aggregated", func() bool {
				onNodes, err := filepath.Glob(filepath.Join(cluster.Dir, "nm*", "logs", a.id))
				return err == nil && len(onNodes) == 0
			})
			checkAfterTheEnd(a)
			ended = a.id
		})
	})
	require.NotEmpty(t, ended)

	// Without recovery, a resource manager that restarts has forgotten every application.
	cluster.Kill(t, yarntest.RM1)
	cluster.Restart(t, yarntest.RM1)
	b := (&application{T: t, site: s, id: ended}).fullPage()
	b.awaitState("failed")
	assertFailedTasks(b)
	b.inspect("forgotten")
	b = (&application{T: t, site: s, id: killed}).fullPage()
	b.awaitText("The cluster has forgotten how it ended")
	assert.Equal(t, []string{"ended", ""}, []string{b.text("#state"), b.text("#cause")})
}
