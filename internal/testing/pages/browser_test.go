//go:build browser

package pages

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	apppage "github.com/bobbin/bobbin/internal/app/page"
	clusterpage "github.com/bobbin/bobbin/internal/embedded/page"
)

var screenshots = flag.String("screenshots", "", "a folder to save pictures of the pages in")

// tab is a page in headless Chromium, which is found on the PATH.
type tab struct {
	*testing.T
	ctx context.Context

	mu         sync.Mutex
	requests   []string
	complaints []string
}

func newTab(t *testing.T) *tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(2*time.Minute))
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	b := &tab{T: t}
	b.ctx, cancel = chromedp.NewContext(ctx, chromedp.WithListener(b.note))
	t.Cleanup(cancel)
	b.do(chromedp.EmulateViewport(1200, 900))
	return b
}

func (b *tab) note(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, event.Request.URL)
	case *runtime.EventExceptionThrown:
		b.complaints = append(b.complaints, event.ExceptionDetails.Text)
	case *log.EventEntryAdded: // A breach of the content security policy shows here.
		if event.Entry.Source != log.EntrySourceNetwork {
			b.complaints = append(b.complaints, event.Entry.Text)
		}
	}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	require.NoError(b, chromedp.Do(b.ctx, steps...))
}

func evaluate[T any](b *tab, expression string) T {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	require.NoError(b, err)
	return value
}

// follow clicks something that loads another page.
func (b *tab) follow(selector string) {
	b.Helper()
	_, err := chromedp.RunResponse(b.ctx, chromedp.Click(selector))
	require.NoError(b, err)
}

func (b *tab) awaitText(text string) {
	b.Helper()
	quoted, err := json.Marshal(text)
	require.NoError(b, err)
	// Not chromedp.Poll, which just after a navigation may pick the page that has gone.
	_, err = chromedp.Run(b.ctx, chromedp.Evaluate[bool](`new Promise((resolve, reject) => {
		const look = () => document.body.innerText.includes(`+string(quoted)+`) && resolve(true);
		new MutationObserver(look).observe(document.body, {subtree: true, childList: true, attributes: true});
		setTimeout(reject, 60000, new Error("timed out"));
		look();
	})`, chromedp.EvalAwaitPromise))
	require.NoError(b, err, "waiting for %q", text)
}

// inspect checks what must hold of every page, and saves its picture if asked to.
func (b *tab) inspect(name, prefix string) {
	b.Helper()
	assert.False(b, evaluate[bool](b, `"ran" in window || document.images.length > 0`), "text was taken for HTML")
	assert.True(b, evaluate[bool](b, `document.documentElement.scrollWidth <= innerWidth`), "the page scrolls sideways")
	assert.Equal(b, "8px", evaluate[string](b, `getComputedStyle(document.querySelector("section")).borderRadius`), "the styles were not applied")
	if *screenshots != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		require.NoError(b, err)
		require.NoError(b, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
	b.do(chromedp.Navigate("about:blank"))
	b.mu.Lock()
	defer b.mu.Unlock()
	assert.Empty(b, b.complaints)
	assert.NotEmpty(b, b.requests)
	for _, address := range b.requests {
		assert.True(b, strings.Contains(address, prefix) || address == "data:,", "the page loaded %s", address)
	}
	b.requests = nil
}

// behindProxy serves a page under a prefix, as YARN's web proxy does, and returns its address.
func behindProxy(t *testing.T, handler http.Handler) string {
	const prefix = "/proxy/application_1_0001"
	server := httptest.NewServer(http.StripPrefix(prefix, handler))
	t.Cleanup(server.Close)
	return server.URL + prefix + "/"
}

func TestPagesInChromium(t *testing.T) {
	b := newTab(t)
	for _, scenario := range []func(*tab){liveUpdates, tenThousandContainers, markupStaysText, fullPageLinks, clusterPage} {
		scenario(b)
	}
}

func liveUpdates(b *tab) {
	app := newFakeApp(24, 4)
	address := behindProxy(b.T, apppage.Tracking(app))
	b.do(chromedp.Navigate(address), chromedp.SetValue(`input[name=node]`, "half typed"))
	app.change(func() { app.status.Progress = 0.77 })
	b.awaitText("77% done")
	assert.Equal(b, "half typed", evaluate[string](b, `document.querySelector("input").value`))

	app.change(func() { app.err = errors.New("the master is restarting") })
	b.awaitText("the master is restarting")
	b.awaitText("77% done")
	app.change(func() { app.err, app.status.Progress = nil, 0.62 })
	b.awaitText("62% done")
	assert.True(b, evaluate[bool](b, `document.getElementById("stale").hidden`))
	b.do(chromedp.Reload())
	b.inspect("application", address)

	b.do(chromedp.EmulateViewport(400, 800), chromedp.Navigate(address))
	b.inspect("phone", address)
	b.do(chromedp.EmulateViewport(1200, 900))
}

func tenThousandContainers(b *tab) {
	address := behindProxy(b.T, apppage.Tracking(newFakeApp(10000, 100)))
	b.do(chromedp.Navigate(address))
	assert.Less(b, evaluate[int](b, `document.querySelectorAll("*").length`), 2000)
	b.follow(`#containers a[rel=next]`)
	b.awaitText("51 to 100 of 10,002")
	b.inspect("large", address)

	b.do(chromedp.Navigate(address), chromedp.SetValue(`select[name=state]`, "failed"))
	b.follow(`form button`)
	assert.Equal(b, 2, evaluate[int](b, `document.querySelectorAll("#timeline rect.failed").length`))
	b.inspect("filtered", address)
}

func markupStaysText(b *tab) {
	app := newMarkupApp()
	address := behindProxy(b.T, apppage.Tracking(app))
	b.do(chromedp.Navigate(address))
	app.change(func() { app.status.Attempt = 2 })
	b.awaitText("attempt 2") // So the live update has been through the text too.
	assert.Equal(b, markup, evaluate[string](b, `document.querySelector("h1").textContent`))
	b.inspect("markup", address)
}

func fullPageLinks(b *tab) {
	app := newFakeApp(24, 4)
	server := serveFull(b.T, app)
	// Headless Chromium shows no prompt, but remembers a password given this way as it would one typed.
	b.do(chromedp.Navigate(strings.Replace(server.URL, "//", "//me:"+server.Password+"@", 1)), chromedp.Navigate(server.URL))
	for link, want := range map[string]string{
		`#failures a[href^="?stderr"]`: "private-log stderr container_", `#store a`: "private-value" + markup, `a[href="?spec"]`: "private-spec",
	} {
		b.follow(link)
		b.awaitText(want)
		b.follow(`header a`)
	}
	app.change(func() { app.status.Attempt = 2 })
	b.awaitText("attempt 2")
	b.inspect("full", strings.TrimPrefix(server.URL, "http://"))
}

func clusterPage(b *tab) {
	for name, text := range map[string]string{"cluster": "batch", "cluster-markup": markup} {
		address := behindProxy(b.T, clusterpage.Status(fakeCluster(text, 4)))
		b.do(chromedp.Navigate(address))
		b.awaitText("using 24 GiB, 12 vcores of 32 GiB, 16 vcores")
		assert.Equal(b, text, evaluate[string](b, `document.querySelector("#pools td").textContent`))
		b.inspect(name, address)
	}
}
