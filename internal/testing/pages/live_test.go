//go:build browser

package pages

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	clusterpage "github.com/bobbin/bobbin/internal/embedded/page"
	"github.com/bobbin/bobbin/records"
)

// open shows a page under a prefix, as YARN's web proxy does, and returns its address.
func open(t *testing.T, handler http.Handler) (*tab, string) {
	t.Parallel()
	const prefix = "/proxy/application_1_0001"
	server := httptest.NewServer(http.StripPrefix(prefix, handler))
	t.Cleanup(server.Close)
	b := newTab(t)
	b.do(chromedp.Navigate(server.URL + prefix + "/"))
	return b, server.URL + prefix + "/"
}

// nextAttempt changes a page's header, and waits for that to show.
func (b *tab) nextAttempt(app *fakeApp) {
	b.Helper()
	app.change(func() { app.status.Attempt++ })
	b.awaitText(fmt.Sprint("attempt ", app.status.Attempt))
}

func TestAPageKeepsItsLastViewThroughAFault(t *testing.T) {
	app := newFakeApp(24, 4)
	b, address := open(t, tracking(app))
	b.inspect("application")
	b.assertLoadedOnly(address)
	app.change(func() { app.err = errors.New("the journal is slow") })
	b.awaitText("Waiting for the master")
	assert.Equal(t, "unknown", b.text("#state"))
	assert.Contains(t, b.text("header"), "62% done")
	b.inspect("stale")

	b.do(chromedp.Reload())
	b.awaitText("Waiting for the master: the journal is slow.")
	app.change(func() { app.err, app.status.Progress = nil, 1999.0/2000 })
	b.awaitText("99% done")
	assert.Equal(t, "running", b.text("#state"))
	assert.True(t, evaluate[bool](b, `document.getElementById("notice").hidden`))
}

func TestAnUpdateMovesNothingAndLosesNoClick(t *testing.T) {
	app := newFakeApp(40, 4)
	b, _ := open(t, tracking(app))
	const link = `document.querySelector("#list tr:nth-child(20) a")`
	places := func() []float64 {
		return evaluate[[]float64](b, `[Math.round(`+link+`.getBoundingClientRect().top), document.getElementById("list").scrollLeft]`)
	}
	b.do(chromedp.EmulateViewport(600, 500), chromedp.SetValue(`input[name=node]`, "half typed"),
		chromedp.Evaluate[chromedp.Void](`(window.held = `+link+`).focus(); document.getElementById("list").scrollLeft = 150`))
	before := places()
	addFailures := func() {
		app.change(func() {
			failed := app.status.Failures[0]
			failed.ID += fmt.Sprint(len(app.status.Failures))
			app.status.Failures = append(slices.Clone(app.status.Failures), failed)
		})
	}
	addFailures()
	b.nextAttempt(app)
	assert.InDeltaSlice(t, before, places(), 1)
	assert.Equal(t, 150.0, before[1])
	assert.True(t, evaluate[bool](b, `held === document.activeElement && held === `+link))
	assert.Equal(t, "half typed", evaluate[string](b, `document.querySelector("input").value`))

	// The button is held down over two fetches, of which at least the second has news.
	node := b.text("#list tr:nth-child(20) a")
	at := evaluate[[]float64](b, `(({x, y}) => [x + 5, y + 5])(held.getBoundingClientRect())`)
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, at[0], at[1], chromedp.ButtonLeft, chromedp.ClickCount(1)))
	addFailures()
	b.do(chromedp.Evaluate[chromedp.Void](`new Promise((resolve) => {
		let fetches = 0;
		new PerformanceObserver(() => ++fetches === 2 && resolve()).observe({type: "resource"});
	})`, chromedp.EvalAwaitPromise))
	assert.Len(t, b.listed("#failures li"), 3)
	_, err := chromedp.RunResponse(b.ctx, chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, at[0], at[1], chromedp.ButtonLeft, chromedp.ClickCount(1)))
	require.NoError(t, err)
	b.await(`document.querySelector("input").value === ` + quoted(node))
}

func TestSelectedTextPausesThePageOutLoud(t *testing.T) {
	app := newFakeApp(24, 4)
	b, _ := open(t, tracking(app))
	b.do(chromedp.Evaluate[chromedp.Void](`getSelection().selectAllChildren(document.querySelector("header code"))`))
	app.change(func() { app.status.Attempt = 2 })
	b.awaitText("Paused while text is selected.")
	assert.Equal(t, app.status.ID, evaluate[string](b, `String(getSelection())`))
	b.do(chromedp.Evaluate[chromedp.Void](`getSelection().removeAllRanges()`))
	b.awaitText("attempt 2")
	assert.NotContains(t, b.text("body"), "Paused")
}

func TestFiltersForgiveTypingAndAgreeWithTheList(t *testing.T) {
	b, address := open(t, tracking(newFakeApp(1000, 10)))
	form := func() []string { return evaluate[[]string](b, `[...new FormData(document.forms[0]).values()]`) }
	b.do(chromedp.SetValue(`select[name=service]`, "render"), chromedp.SetValue(`input[name=node]`, " NODE3 "))
	b.follow(`form button`)
	b.await(`location.search.includes("render")`)
	assert.Equal(t, []string{"node3:8041"}, slices.Compact(b.listed("#list td a")))

	b.followLink("#containers", "Next")
	b.awaitText("51 to ")
	b.followLink("#services", "cache")
	b.await(`location.search.includes("cache")`)
	assert.Equal(t, []string{"cache", "", "NODE3"}, form())

	b.do(chromedp.SetValue(`select[name=state]`, "failed"))
	b.follow(`form button`)
	b.awaitText("None match")
	b.do(chromedp.Evaluate[chromedp.Void](`history.back()`))
	b.awaitText("cache_")
	b.await(`document.forms[0].state.value === ""`)
	assert.Equal(t, []string{"cache", "", "NODE3"}, form())

	b.do(chromedp.Navigate(address + "?service=Render+&state=FAILED"))
	assert.Equal(t, []string{"render", "failed", ""}, form())
	assert.Len(t, b.listed("#timeline rect.failed"), 2)
	b.inspect("filtered")
	b.do(chromedp.Navigate(address + "?service=gone"))
	assert.Equal(t, []string{"gone", "", ""}, form())
}

func TestTenThousandContainers(t *testing.T) {
	b, _ := open(t, tracking(newFakeApp(10000, 100)))
	assert.Less(t, evaluate[int](b, `document.querySelectorAll("*").length`), 2000)
	b.follow(`#containers a[rel=next]`)
	b.awaitText("51 to 100 of 10,002")
	b.inspect("large")
}

func TestMarkupStaysText(t *testing.T) {
	app := newMarkupApp()
	b, _ := open(t, tracking(app))
	b.nextAttempt(app) // So the live update has been through the text too.
	assert.Equal(t, markup, evaluate[string](b, `document.querySelector("h1").textContent`))
	b.inspect("markup")
}

func TestEveryStateCanBeRead(t *testing.T) {
	app := newFakeApp(24, 4)
	for i, state := range strings.Fields("held starting stopping succeeded lost stopped") {
		app.containers[i].State = api.ContainerState(state)
	}
	b, _ := open(t, tracking(app))
	b.inspect("states")
}

func TestTheClustersPage(t *testing.T) {
	read := fakeCluster(markup, 4)
	b, address := open(t, clusterpage.Status(func() clusterpage.State {
		state := read()
		state.Nodes[0].State, state.Nodes[1].State = records.NodeDecommissioning, records.NodeDecommissioned
		return state
	}))
	b.awaitText("using 24 GiB, 12 vcores of 28 GiB, 14 vcores")
	assert.Equal(t, markup, evaluate[string](b, `document.querySelector("#pools td").textContent`))
	assert.Contains(t, b.text("#nodes"), "1 draining 1 excluded 2 running")
	assert.NotContains(t, b.text("#nodes"), "decommission")
	b.inspect("cluster")
	b.assertLoadedOnly(address)
}
