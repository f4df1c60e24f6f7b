package web

import (
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/bobbin/bobbin/internal/httpapi"
)

// Bearer returns the credential in the request's Authorization header, or "".
func Bearer(r *http.Request) string {
	scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(credential)
}

// HasSecret reports whether the request's bearer token is secret. An empty secret matches
// nothing.
func HasSecret(r *http.Request, secret string) bool {
	return secret != "" && subtle.ConstantTimeCompare([]byte(Bearer(r)), []byte(secret)) == 1
}

// LocalOnly stops a web page from using the user's browser to call a loopback server. It
// refuses a request from another Origin, and one whose Host is not loopback, which is how DNS
// rebinding shows.
func LocalOnly(next http.Handler) http.Handler {
	return Handler(func(w http.ResponseWriter, r *http.Request) error {
		if !IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
			return httpapi.Errorf(http.StatusForbidden, httpapi.Forbidden,
				"Host %.200q is foreign: reach this server as localhost or by its loopback address", r.Host)
		}
		if origin := r.Header.Get("Origin"); origin != "" && !strings.EqualFold(origin, "http://"+r.Host) {
			return httpapi.Errorf(http.StatusForbidden, httpapi.Forbidden, "Origin %.200q is foreign: other sites' pages may not call this server", origin)
		}
		next.ServeHTTP(w, r)
		return nil
	})
}

// IsLoopback reports whether host names this machine without the help of DNS.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
