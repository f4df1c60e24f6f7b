//go:build browser || yarn

package pages

import (
	"context"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

// listed returns the text of each element that a selector finds.
func (b *tab) listed(selector string) []string {
	b.Helper()
	return evaluate[[]string](b, `[...document.querySelectorAll(`+quoted(selector)+`)].map((found) => found.innerText)`)
}

// text returns what the elements that a selector finds say, with single spaces.
func (b *tab) text(selector string) string {
	b.Helper()
	return strings.Join(strings.Fields(strings.Join(b.listed(selector), " ")), " ")
}

func quoted(text string) string {
	encoded, _ := json.Marshal(text) // A string always encodes.
	return string(encoded)
}

func newTab(t *testing.T) *tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"), chromedp.WSURLReadTimeout(2*time.Minute))
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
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

// followLink clicks the first link, within what a selector finds, that has the given text.
func (b *tab) followLink(within, text string) {
	b.Helper()
	found := `[...document.querySelectorAll(` + quoted(within+" a") + `)].find((link) => link.textContent === ` + quoted(text) + `)`
	b.await(found)
	_, err := chromedp.RunResponse(b.ctx, chromedp.Evaluate[chromedp.Void](found+".click()"))
	require.NoError(b, err)
}

// await returns once an expression is true, in this page or in one that it goes on to.
func (b *tab) await(expression string) {
	b.Helper()
	for {
		// Not chromedp.Poll, which just after a navigation may pick the page that has gone.
		met, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`new Promise((resolve) => {
			const look = () => document.readyState === "complete" && (`+expression+`) && resolve(true);
			new MutationObserver(look).observe(document, {subtree: true, childList: true, attributes: true});
			addEventListener("load", look);
			setTimeout(resolve, 60000, false);
			look();
		})`, chromedp.EvalAwaitPromise))
		if err == nil && !met {
			require.FailNow(b, "timed out", "waiting for %s in:\n%s", expression, b.text("body"))
		} else if err == nil {
			return
		}
		require.Regexp(b, "navigated|context was destroyed|find context", err.Error(), "waiting for %s", expression)
	}
}

func (b *tab) awaitText(text string) {
	b.Helper()
	b.await(`document.body.innerText.replace(/\s+/g, " ").includes(` + quoted(text) + `)`)
}

func (b *tab) awaitState(word string) {
	b.Helper()
	b.await(`document.getElementById("state")?.textContent === ` + quoted(word))
}

// faintText is a script that lists the text whose contrast with what is behind it is under 4.5, as WCAG 2 measures it.
const faintText = `(() => {
	const canvas = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
	const luminance = (colours) => {
		for (const colour of ["white", ...colours]) {
			canvas.fillStyle = colour;
			canvas.fillRect(0, 0, 1, 1);
		}
		const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => v / 255).map((v) => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	const behind = (element) => element ? [...behind(element.parentElement), getComputedStyle(element).backgroundColor] : [];
	return [...document.querySelectorAll("body :not(script, svg *, option)")].flatMap((element) => {
		if (![...element.childNodes].some((node) => node instanceof Text && node.data.trim())) return [];
		const back = luminance(behind(element)), ink = luminance([...behind(element), getComputedStyle(element).color]);
		const contrast = Math.max(back / ink, ink / back);
		return contrast < 4.5 ? [contrast.toFixed(2) + " " + element.outerHTML.slice(0, 80)] : [];
	});
})()`

// inspect checks what must hold of every page, wide and at a phone's width, in both themes. It saves its
// pictures if asked to.
func (b *tab) inspect(name string) {
	b.Helper()
	assert.False(b, evaluate[bool](b, `"ran" in window || document.images.length > 0`), "text was taken for HTML")
	assert.Equal(b, "8px", evaluate[string](b, `getComputedStyle(document.querySelector("section")).borderRadius`), "the styles were not applied")
	for _, look := range []struct {
		name, theme string
		width       int64
	}{{"-phone", "dark", 390}, {"", "light", 1200}} {
		b.do(chromedp.EmulateViewport(look.width, 900), setTheme(look.theme))
		assert.True(b, evaluate[bool](b, `document.documentElement.scrollWidth <= innerWidth`), "%s%s scrolls sideways", name, look.name)
		assert.Empty(b, evaluate[[]string](b, faintText), "%s in the %s theme", name, look.theme)
		if *screenshots != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			require.NoError(b, err)
			require.NoError(b, os.WriteFile(filepath.Join(*screenshots, name+look.name+".png"), picture, 0o644))
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	assert.Empty(b, b.complaints)
}

// assertLoadedOnly checks that every request so far has been for the page at an address.
func (b *tab) assertLoadedOnly(address string) {
	b.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	assert.NotEmpty(b, b.requests)
	for _, requested := range b.requests {
		page, _, _ := strings.Cut(requested, "?")
		assert.Contains(b, []string{address, "data:,"}, page)
	}
}

func setTheme(theme string) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}
		_, err := cdp.Call(ctx, target, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		return err
	})
}
