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
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/units"
	"github.com/bobbin/bobbin/internal/web"
)

// UpdateInterval is how long an open page waits before it fetches itself again. live.js has the same.
const UpdateInterval = 2 * time.Second

var (
	//go:embed assets/parts.html
	parts string
	//go:embed assets/style.css
	style string
	//go:embed assets/live.js
	script string
)

// Pages is one system's set of page templates.
type Pages struct {
	templates func() *template.Template
	// reaches is an origin that the script may call besides the page's own.
	reaches string
}

// Reaching returns the same pages, whose script may also call the given origin.
func (p Pages) Reaching(origin string) Pages { return Pages{p.templates, origin} }

// NewPages returns the pages in files' assets/*.html, which may use the templates in parts.html.
// They are parsed on first use, because most runs of the binary show no page.
func NewPages(files fs.FS) Pages {
	return Pages{templates: sync.OnceValue(func() *template.Template {
		shared := template.Must(template.New("").Funcs(template.FuncMap{
			"style":   func() template.CSS { return template.CSS(style) },
			"script":  func() template.JS { return template.JS(script) },
			"count":   Count[int],
			"count64": Count[int64],
			"amount":  amount,
			"limit":   limit,
			"elapsed": Elapsed,
			"moment":  Moment,
			"percent": units.Percent,
			"clip":    clip,
			"exit":    exit,
		}).Parse(parts))
		return template.Must(shared.ParseFS(files, "assets/*.html"))
	})}
}

// contentPolicy lets a browser run only our own style sheet and script, which it knows by their hashes.
var contentPolicy = sync.OnceValue(func() string {
	return "default-src 'none'; style-src " + hashSource(style) + "; script-src " + hashSource(script) +
		"; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; connect-src 'self' "
})

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// Render answers with the named page, filled in from view.
func (p Pages) Render(w http.ResponseWriter, status int, name string, view any) {
	var page bytes.Buffer
	if err := p.templates().ExecuteTemplate(&page, name, view); err != nil {
		http.Error(w, fmt.Sprintf("cannot render the page: %v", err), http.StatusInternalServerError)
		return
	}
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy()+p.reaches)
	header.Set("Cache-Control", "no-store")
	web.Send(w, status, "text/html; charset=utf-8", page.Bytes())
}

// Unavailable answers with a page that says what is waited for and why, and turns into the wanted one
// once that can be had. A page that is already open shows the same words beside its last good view.
// A caller that is no browser gets the reason as plain text.
func (p Pages) Unavailable(w http.ResponseWriter, r *http.Request, waitingFor string, why error) {
	if !FromBrowser(r) {
		http.Error(w, why.Error(), http.StatusServiceUnavailable)
		return
	}
	p.Render(w, http.StatusServiceUnavailable, "unavailable", struct{ Title, Reason string }{"Waiting for " + waitingFor, why.Error()})
}

// FromBrowser reports whether a request is a browser's, or an open page's for its update.
func FromBrowser(r *http.Request) bool { return strings.Contains(r.Header.Get("Accept"), "text/html") }
