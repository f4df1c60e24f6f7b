//go:build browser || yarn

package pages

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// This file has what users do on both clusters.

// failingJob has a service that fails once, and then one that prints 1 MB and fails the application.
const failingJob = `
name: nightly
KILLABLE
services:
  flaky:
    SMALL
    max_restarts: 1
    script: if mkdir $GATES/once; then printf '\033[31mprivate <img src=x> fault\033[0m\n' >&2; exit 7; fi; sleep 600
  load:
    SMALL
    script: seq -f 'line %06g of the private output' 32000; AWAIT(more); echo one more; AWAIT(fail); echo private disk is full >&2; exit 3
`

// openPagesFollowAMasterToItsEnd keeps both pages open through a master's death and the application's failure.
func openPagesFollowAMasterToItsEnd(t *testing.T, s site) {
	a := s.submit(t, failingJob)
	full, public := a.fullPage(), a.trackingPage()
	public.awaitText("flaky_0 failed ended with exit 7")
	full.awaitText("private <img src=x> fault")
	assert.NotContains(t, full.text("body"), "[31m")
	assert.Contains(t, public.text("header"), "bobbin ui "+a.id)

	// The page says so while the master hangs, and clears by itself.
	a.signalMaster(syscall.SIGSTOP)
	full.awaitText("Waiting for the master.")
	assert.Equal(t, "waiting", full.text("#state"))
	assert.Contains(t, full.text("#failures"), "flaky_0")
	full.inspect("waiting")
	a.signalMaster(syscall.SIGKILL)
	for _, b := range []*tab{full, public} {
		b.awaitText("attempt 2")
		b.awaitState("running")
		b.awaitText("flaky_0 failed")
	}
	full.awaitText("Attempt 1 ended: the master was killed by signal KILL")

	a.open("more")
	a.open("fail")
	for _, b := range []*tab{full, public} {
		b.awaitState("failed")
		b.awaitText("Cause: command, exit status 3.")
		b.awaitText("load_0 failed")
		assert.Empty(t, b.listed(".running"))
	}
	full.awaitText("private disk is full")
	assert.NotContains(t, public.text("body"), "private")
	full.inspect("failed")
	public.inspect("failed-public")
	full.followLink("#failures li:last-child", "the master's log")
	full.awaitText("registered: attempt=1")
}

// anOpenPageTellsOfAKill is for an end of which the master is not told. It returns the application's id.
func anOpenPageTellsOfAKill(t *testing.T, s site) string {
	a := s.submit(t, "services: {idle: {SMALL, script: sleep 600}}")
	b := a.trackingPage()
	b.awaitText("1 running")
	s.run(t, "kill", a.id)
	b.awaitState("killed")
	assert.Regexp(t, `Cause: killed\.|was killed by user`, b.text("#cause"))
	assert.NotContains(t, b.text("body"), "running")
	assert.Contains(t, b.text("body"), "bobbin ui "+a.id)
	b.inspect("killed")
	return a.id
}

// submitTasks runs 2,000 tasks, of which 3 fail, after a service that prints 1 MB. The last task waits for its gate.
func submitTasks(t *testing.T, s site) *application {
	inputs := make([]string, 2000)
	for i := range inputs {
		inputs[i] = fmt.Sprintf("<b>private-%d", i)
	}
	return s.submit(t, `
name: crunch
results: $GATES/out
services:
  prepare: {SMALL, script: "seq -f 'line %06g of the private output' 32000"}
  crunch:
    SMALL
    after: [prepare]
    instances: 2
    tasks: {file: $GATES/inputs.txt, retries: 0}
    script: |
      case $BOBBIN_TASK in
        7 | 1024 | 1500) echo "reading $BOBBIN_TASK_INPUT"; echo "cannot parse $BOBBIN_TASK_INPUT" >&2; exit 4 ;;
        1999) AWAIT(last) ;;
      esac
`, inputs...)
}

func assertFailedTasks(b *tab) {
	b.awaitText("cannot parse <b>private-1500")
	entries := b.listed("#failed-tasks-crunch li")
	require.Len(b, entries, 3)
	for i, task := range []int{7, 1024, 1500} {
		want := fmt.Sprintf("Task %[1]d exit 4 input <b>private-%[1]d stderr cannot parse <b>private-%[1]d stdout reading <b>private-%[1]d", task)
		assert.Equal(b, want, strings.Join(strings.Fields(entries[i]), " "))
	}
}

// checkAfterTheEnd starts `bobbin ui` for the application of submitTasks, which has ended.
func checkAfterTheEnd(a *application) {
	b := a.fullPage()
	b.awaitState("failed")
	assert.Contains(b, b.text("header"), "Cause: command, exit status 4.")
	assert.Contains(b, b.text("#tasks"), "1,997 succeeded 3 failed 2,000 of 2,000")
	assert.Equal(b, []string{"prepare finished", "crunch failed after prepare"}, []string{b.text("#stages li:first-child"), b.text("#stages li:last-child")})
	assertFailedTasks(b)
	b.inspect("ended")

	b.followLink("#failed-tasks-crunch", "Task 1024")
	b.awaitText("cannot parse <b>private-1024")
	b.inspect("task")
	b.followLink("#runs", "stdout")
	b.awaitText("Download")
	assert.Equal(b, "reading <b>private-1024", b.text("#text"))
	b.followLink("header", "Back to the application")
	b.followLink("#tasks", "crunch")
	b.awaitText("1 to 50 of 2,000")
	b.followLink("#rows", "Next")
	b.followLink("#rows", "51")
	b.awaitText("/out/crunch/51")
	b.followLink("#summary", "All tasks")
	b.followLink("#rows", "failed")
	b.await(`location.search.includes("failed")`)
	assert.Equal(b, []string{"7", "1024", "1500"}, b.listed("#rows td:first-child"))
	b.inspect("tasks")

	b.followLink("header", "Back to the application")
	b.followLink("#services", "prepare")
	b.await(`location.search.includes("prepare")`)
	b.followLink("#list", "stdout")
	checkWholeLog(b, "")
	b.followLink("header", "Back to the application")
	b.awaitText("Containers")
	assert.Equal(b, []string{"prepare_0"}, b.listed("#list td:first-child"), "the filter has come along")
}

// checkWholeLog starts at the end of a log of 32,000 numbered lines and then some more, and reads it all in each way.
func checkWholeLog(b *tab, more string) {
	var want strings.Builder
	for line := range 32000 {
		fmt.Fprintf(&want, "line %06d of the private output\n", line+1)
	}
	want.WriteString(more)
	walk := func(link string) (parts []string) {
		for {
			b.awaitText("Download")
			parts = append(parts, evaluate[string](b, `document.querySelector("#text pre").textContent`))
			if !slices.Contains(b.listed("nav a"), link) {
				return parts
			}
			b.followLink("nav", link)
		}
	}
	b.awaitText("Download")
	assert.Regexp(b, `^Bytes [\d,]+ to 1,088,0\d\d of 1,088,0\d\d`, b.text("nav"))
	backwards := walk("Earlier")
	assert.InDelta(b, 256<<10, len(backwards[0]), 40)
	slices.Reverse(backwards)
	assert.True(b, strings.Join(backwards, "") == want.String(), "paging back")
	assert.True(b, strings.Join(walk("Later"), "") == want.String(), "paging on")
	downloaded, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](
		`fetch([...document.links].find((link) => link.text === "Download").href).then((reply) => reply.text())`, chromedp.EvalAwaitPromise))
	require.NoError(b, err)
	assert.True(b, downloaded == want.String(), "downloading")
}
