// Package page renders the live status pages of an application and of the embedded cluster.
//
// Each page is one self-contained response whose links are bare query strings, so it works under
// any prefix that YARN's web proxy gives it. html/template keeps users' text as text.
package page

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"sync"
)

var (
	//go:embed assets/*.html
	templateFiles embed.FS
	//go:embed assets/style.css
	style string
	//go:embed assets/live.js
	script string
)

// Parsed on first use: most runs of the binary show no page.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"style":   func() template.CSS { return template.CSS(style) },
		"script":  func() template.JS { return template.JS(script) },
		"count":   count,
		"amount":  amount,
		"limit":   limit,
		"size":    size,
		"elapsed": elapsed,
		"percent": percent,
		"clip":    clip,
		"exit":    exit,
	}).ParseFS(templateFiles, "assets/*.html"))
})

var contentPolicy = sync.OnceValue(func() string {
	return "default-src 'none'; style-src " + hashSource(style) + "; script-src " + hashSource(script) +
		"; img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
})

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func render(w http.ResponseWriter, name string, view any) {
	var page bytes.Buffer
	if err := templates().ExecuteTemplate(&page, name, view); err != nil {
		http.Error(w, fmt.Sprintf("cannot render the page: %v", err), http.StatusInternalServerError)
		return
	}
	send(w, "text/html; charset=utf-8", page.Bytes())
}

func send(w http.ResponseWriter, contentType string, body []byte) {
	header := w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Security-Policy", contentPolicy())
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	_, _ = w.Write(body) // A browser that has gone cannot be told.
}

// unavailable answers in plain text, which the live script shows above the last good view.
func unavailable(w http.ResponseWriter, err error) {
	http.Error(w, err.Error(), http.StatusServiceUnavailable)
}
