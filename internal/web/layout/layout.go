// Package layout is what the status pages of a master and of the embedded cluster have in common:
// the style sheet, the script that keeps a page up to date, shared template parts, paging,
// formats for numbers, and a cache of the state that a page shows.
//
// Each page is one self-contained response whose links are bare query strings, so it works under
// whatever path YARN's web proxy serves it at. html/template escapes all text that users wrote.
package layout

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"sync"

	"github.com/bobbin/bobbin/internal/web"
)

var (
	//go:embed assets/parts.html
	parts string
	//go:embed assets/style.css
	style string
	//go:embed assets/live.js
	script string
)

// Pages is one system's set of page templates.
type Pages struct{ templates func() *template.Template }

// NewPages returns the pages in files' assets/*.html, which may use the templates in parts.html.
// They are parsed on first use, because most runs of the binary show no page.
func NewPages(files fs.FS) Pages {
	return Pages{sync.OnceValue(func() *template.Template {
		shared := template.Must(template.New("").Funcs(template.FuncMap{
			"style":   func() template.CSS { return template.CSS(style) },
			"script":  func() template.JS { return template.JS(script) },
			"count":   Count,
			"amount":  amount,
			"limit":   limit,
			"elapsed": Elapsed,
			"percent": percent,
			"clip":    clip,
			"exit":    exit,
		}).Parse(parts))
		return template.Must(shared.ParseFS(files, "assets/*.html"))
	})}
}

// contentPolicy lets a browser run only our own style sheet and script, which it knows by their hashes.
var contentPolicy = sync.OnceValue(func() string {
	return "default-src 'none'; style-src " + hashSource(style) + "; script-src " + hashSource(script) +
		"; img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
})

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// Handler serves the named page, filled in from what view makes of the latest snapshot and the request's query.
func Handler[Snapshot, View any](pages Pages, name string, snapshots *Cache[Snapshot], view func(Snapshot, url.Values) View) http.Handler {
	return web.Public(func(w http.ResponseWriter, r *http.Request) {
		snapshot, err := snapshots.Get(r.Context())
		if err != nil {
			Unavailable(w, err)
			return
		}
		pages.Render(w, name, view(snapshot, r.URL.Query()))
	})
}

// Render answers with the named page, filled in from view.
func (p Pages) Render(w http.ResponseWriter, name string, view any) {
	var page bytes.Buffer
	if err := p.templates().ExecuteTemplate(&page, name, view); err != nil {
		http.Error(w, fmt.Sprintf("cannot render the page: %v", err), http.StatusInternalServerError)
		return
	}
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy())
	header.Set("Cache-Control", "no-store")
	web.Send(w, http.StatusOK, "text/html; charset=utf-8", page.Bytes())
}

// Unavailable answers with err in plain text. An open page shows that text above its last good view.
func Unavailable(w http.ResponseWriter, err error) {
	http.Error(w, err.Error(), http.StatusServiceUnavailable)
}
