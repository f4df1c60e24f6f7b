//go:build browser

package pages

import (
	"io"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPagesOnTheEmbeddedCluster(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	address, stderr := s.serve(t, "cluster", "--listen=127.0.0.1:0", "--log-level=warn", "--node-memory=16g", "--node-vcores=32")
	go func() { _, _ = io.Copy(io.Discard, stderr) }()
	s = append(s, "BOBBIN_CLUSTER="+address)
	for name, story := range map[string]func(*testing.T, site){
		"a master's death and a failure": openPagesFollowAMasterToItsEnd,
		"a kill":                         func(t *testing.T, s site) { anOpenPageTellsOfAKill(t, s) },
		"tasks":                          func(t *testing.T, s site) { failedTasksBeforeAndAfterTheEnd(t, s, address) },
		"a long log":                     aLongLogIsFollowedAndWithinReach,
		"a rotated log":                  aRotatedLogSaysWhatIsGone,
		"no master yet":                  thePageWaitsForItsFirstMaster,
		"never granted":                  aFailureWithNoContainerHasNoLogLink,
		"a master's script":              aFailedScriptLeadsToItsOutput,
		"a rollout":                      aRolloutIsShownAsItProceeds,
		"a gang":                         aGangShowsTheMemberAtFault,
		"a straggler":                    speculativeRunsAreShown,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			story(t, s)
		})
	}
}

func failedTasksBeforeAndAfterTheEnd(t *testing.T, s site, cluster string) {
	a := submitTasks(t, s)
	full, b := a.fullPage(), a.trackingPage()
	b.awaitText("1,999 of 2,000")
	assert.Contains(t, b.text("header"), "99% done")
	assert.Contains(t, b.text("#failed-tasks-crunch"), "7, 1024, 1500.")
	assert.NotContains(t, b.text("body"), "private")
	assert.NotContains(t, b.text("body"), a.gates)
	assertFailedTasks(full)
	assert.Contains(t, full.text("#results"), a.gates+"/out")
	a.open("last")
	a.awaitEnd()

	b.do(chromedp.Navigate(cluster))
	b.await(`document.querySelector('[data-key="` + a.id + `"] .failed')`)
	b.followLink("#applications", "crunch")
	b.awaitText("Cause: command, exit status 4.")
	assert.Contains(t, b.text("section"), "bobbin ui "+a.id)
	assert.NotContains(t, b.text("body"), "tasks failed", "diagnostics need the cluster's secret")
	b.inspect("cluster-application")
	checkAfterTheEnd(a)
}

func aLongLogIsFollowedAndWithinReach(t *testing.T, s site) {
	a := s.submit(t, failingJob)
	s.run(t, "kv", "put", a.id, "a&b=c", markup)
	b := a.fullPage()
	b.followLink("#store", "a&b=c")
	b.awaitText(markup)
	b.followLink("header", "Back to the application")
	b.followLink("header", "Spec")
	b.awaitText("private disk is full")
	b.followLink("header", "Back to the application")
	b.followLink("#failures", "flaky_0")
	b.awaitText("stderr private <img src=x> fault")
	b.inspect("container")
	b.followLink("#output", "stderr")
	b.awaitText("Download")
	assert.Equal(t, "private <img src=x> fault", b.text("#text"))
	b.inspect("log")

	b.followLink("header", "Back to the application")
	b.followLink("#list tr:last-child", "stdout")
	b.awaitText("line 032000")
	const atEnd = `scrollY > 0 && scrollY + innerHeight >= document.documentElement.scrollHeight - 1`
	assert.True(t, evaluate[bool](b, atEnd))
	b.do(chromedp.Evaluate[chromedp.Void](`scrollBy(0, -500)`))
	a.open("more")
	b.awaitText("Paused while you read.")
	b.do(chromedp.Evaluate[chromedp.Void](`scrollBy(0, 1000)`))
	b.awaitText("one more")
	assert.True(t, evaluate[bool](b, atEnd))
	checkWholeLog(b, "one more\n")
}

func aRotatedLogSaysWhatIsGone(t *testing.T, s site) {
	a := s.submit(t, "services: {web: {SMALL, logs: {max_size: 1 MiB, keep: 1}, script: 'seq 900000; sleep 600'}}")
	b := a.fullPage()
	b.followLink("#list", "stdout")
	b.awaitText("899999 900000")
	b.followLink("nav", "Start")
	b.awaitText("has been rotated away.")
	assert.Regexp(t, `^Bytes [345],[\d,]+ to [\d,]+ of 6,188,895 Later End Download`, b.text("nav"))
}

func thePageWaitsForItsFirstMaster(t *testing.T, _ site) {
	s := newSite(t)
	address, _ := s.serve(t, "cluster", "--listen=127.0.0.1:0", "--log-level=off", "--nodes=1", "--node-vcores=1")
	s = append(s, "BOBBIN_CLUSTER="+address)
	const idle = "services: {idle: {SMALL, instances: 0, script: sleep 600}}"
	first := s.submit(t, idle)
	b := s.submit(t, idle).fullPage()
	b.awaitText("Waiting for the master.")
	s.run(t, "kill", first.id)
	b.awaitState("running")
	assert.NotContains(t, b.text("body"), "Waiting for the master")
}

func aFailureWithNoContainerHasNoLogLink(t *testing.T, s site) {
	b := s.submit(t, `
services:
  idle: {SMALL, script: sleep 600}
  lonely: {SMALL, instances: 4, anti_affinity: true, gang: true, allow_failures: true, allocation_timeout: 1s, script: sleep 600}
`).fullPage()
	b.awaitText("Latest failures")
	assert.Contains(t, b.text("#failures"), "got no container")
	assert.Equal(t, []string{"the master's log"}, b.listed("#failures a"))
}

func aRolloutIsShownAsItProceeds(t *testing.T, s site) {
	const shop = `
name: shop
services:
  web:
    SMALL
    instances: 3
    restart: always
    max_restarts: 1
    ports: [http]
    env: {VERSION: one}
    ready: {script: 'test $VERSION = one -o $BOBBIN_INDEX = 0 -o -e $GATES/ready', interval: 100ms}
    live: {script: 'echo private; ! rm $GATES/hang$BOBBIN_INDEX', interval: 100ms, failures: 1}
    script: sleep 600
`
	a := s.submit(t, shop)
	b := a.trackingPage()
	b.await(`document.querySelectorAll("#endpoints code").length === 3`)
	assert.Equal(t, "Endpoints Instance Port Address "+strings.Join(strings.Fields(s.run(t, "endpoints", a.id)), " "), b.text("#endpoints"))
	assert.Contains(t, b.text("#services"), "ready, live")
	a.open("hang1")
	b.awaitText("web_1 failed failed its live check")
	assert.NotContains(t, b.text("body"), "private")

	s.run(t, "endpoints", a.id, "--wait")
	update := s.command("update", a.id, a.expand(strings.Replace(shop, "VERSION: one", "VERSION: two", 1)))
	require.NoError(t, update.Start())
	b.awaitText("to revision 2 1 replaced 1 replacing 1 outdated")
	b.awaitText("web_1 running unready")
	b.inspect("rollout")
	a.open("ready")
	b.awaitText("Rollout 1 (update, revision 1 to 2) rolled out after")
	require.NoError(t, update.Wait())
}

func aGangShowsTheMemberAtFault(t *testing.T, s site) {
	a := s.submit(t, `
services:
  train:
    SMALL
    instances: 2
    gang: {restart: all}
    max_restarts: 3
    script: |
      if [ $BOBBIN_GENERATION$BOBBIN_INDEX = 01 ]; then echo private loss is NaN >&2; exit 9; fi
      seq 100 >&2; touch $GATES/wrote$BOBBIN_GENERATION$BOBBIN_INDEX; sleep 600
`)
	public := a.trackingPage()
	public.awaitText("generation 1")
	public.awaitText("train 0 train_1 train_1 (container_")
	assert.NotContains(t, public.text("body"), "private")
	a.eventually("the next generation's output", func() bool { return a.isOpen("wrote11") })
	b := a.fullPage()
	b.awaitText("private loss is NaN")
	b.inspect("gang")
	b.followLink("#generations", "train_1")
	b.awaitText("in generation 0")
	assert.Equal(t, "private loss is NaN", b.text("#output pre"))
}

func speculativeRunsAreShown(t *testing.T, s site) {
	b := s.submit(t, `
services:
  map:
    SMALL
    instances: 2
    tasks: {count: 6, speculate: true}
    script: if [ $BOBBIN_TASK = 5 ] && mkdir $GATES/slow; then sleep 600; fi
`).fullPage()
	b.awaitState("succeeded")
	assert.Regexp(t, `\d speculative run`, b.text("#tasks"))
	b.followLink("#tasks", "map")
	b.followLink("#rows", "5")
	b.awaitText("exit 0")
	assert.Len(t, b.listed("#runs td:last-child"), 2)
}

func aFailedScriptLeadsToItsOutput(t *testing.T, s site) {
	a := s.submit(t, `
services: {web: {SMALL, instances: 2, stop: {grace: 1s}, script: sleep 600}}
master: {script: 'AWAIT(fail); printf "\rstep %d" $(seq 3000) >&2; echo >&2; echo "<boom>" >&2; exit 5'}
`)
	b := a.fullPage()
	b.awaitText("2 running")
	b.followLink("header", "Spec")
	b.awaitText("<boom>")
	b.followLink("header", "Back to the application")
	a.open("fail")
	b.awaitText("step 3000 <boom>")
	assert.Len(t, strings.Split(b.listed("#master pre")[0], "\n"), 40)
	assert.Contains(t, b.text("#services"), "web stopped 2 stopped")
	b.followLink("header", "The master's container")
	b.awaitText("master.log")
	assert.NotContains(t, b.text("#summary"), "succeeded")
}
