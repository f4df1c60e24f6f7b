package pages

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/bobbin/bobbin/records"
)

// Prefix, a slash and a route make a page's path on the tracking port.
const Prefix = "/pages"

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func (p Page) target() (*url.URL, error) {
	target, err := url.Parse(p.Target)
	switch {
	case err != nil || defaultPorts[target.Scheme] == "" || target.Hostname() == "":
		return nil, records.Refusal(records.ErrInvalid, `a page's target must be a URL such as "http://host:8787/", not %q`, p.Target)
	case target.User != nil:
		return nil, records.Refusal(records.ErrInvalid, "a page's target must not hold a user name or a password, since the master logs in nowhere")
	}
	// A browser would tidy the path and encode the query of an address that was typed into it.
	target = target.ResolveReference(&url.URL{})
	target.RawQuery = strings.ReplaceAll(target.RawQuery, " ", "%20")
	return target, nil
}

// Link returns the page's address, relative to the tracking page. It ends with a slash if the target is
// a folder, so that the page's own relative links work.
func (p Page) Link() string {
	link := "." + Prefix + "/" + url.PathEscape(p.Route)
	if target, err := p.target(); err == nil && (target.Path == "" || strings.HasSuffix(target.Path, "/")) {
		link += "/"
	}
	return link
}

// Request is what a caller of the tracking port asks of a page.
type Request struct {
	Route string
	// rest is the path after the route, still escaped. It is empty or starts with a slash.
	rest  string
	query string
}

// ParseRequest reads an address whose path is under Prefix. It takes no notice of the address's host.
func ParseRequest(address *url.URL) (Request, error) {
	path, _ := strings.CutPrefix(address.EscapedPath(), Prefix+"/")
	escaped, _, _ := strings.Cut(path, "/")
	route, err := url.PathUnescape(escaped)
	request := Request{Route: route, rest: path[len(escaped):], query: address.RawQuery}
	if err != nil || climbs(request.rest) {
		return Request{}, records.Refusal(records.ErrInvalid, `the path of a page must not have a segment ".."`)
	}
	return request, nil
}

// asServersRead undoes the other spellings that some servers accept for a dot and for a slash.
var asServersRead = strings.NewReplacer("%2e", ".", "%2f", "/", "%5c", "/", `\`, "/")

// climbs reports whether a server could take an escaped path to lead above its start. Some decode a
// path twice, and Java's drop whatever follows a semicolon in a segment.
func climbs(escaped string) bool {
	path, err := url.PathUnescape(escaped)
	for segment := range strings.SplitSeq(asServersRead.Replace(strings.ToLower(path)), "/") {
		if name, _, _ := strings.Cut(segment, ";"); name == ".." {
			return true
		}
	}
	return err != nil
}

// Locate returns the URL that answers a request: the target, with the request's path and query added.
func (p Page) Locate(request Request) (*url.URL, error) {
	located, err := p.target()
	if err != nil {
		return nil, err
	}
	if request.rest != "" {
		located.RawPath = strings.TrimSuffix(located.EscapedPath(), "/") + request.rest
		located.Path, err = url.PathUnescape(located.RawPath)
	}
	if located.RawQuery != "" && request.query != "" {
		located.RawQuery += "&"
	}
	located.RawQuery += request.query
	return located, err
}

// Redirect returns where to send a request's caller, whom the page's server has sent to an absolute
// URL. The answer is relative, so it holds under whatever path YARN's web proxy serves the master at.
// There is none if the URL is outside the target.
func (p Page) Redirect(request Request, to *url.URL) (location string, inside bool) {
	target, err := p.target()
	if err != nil || origin(to) != origin(target) {
		return "", false
	}
	rest, inside := strings.CutPrefix(to.EscapedPath(), strings.TrimSuffix(target.EscapedPath(), "/"))
	if !inside || (rest != "" && rest[0] != '/') || climbs(rest) {
		return "", false
	}
	up := "./" + strings.Repeat("../", strings.Count(request.rest, "/"))
	// Locate will put the target's own query back.
	query := to.RawQuery
	if others, repeated := strings.CutPrefix(query+"&", target.RawQuery+"&"); repeated {
		query = strings.TrimSuffix(others, "&")
	}
	return up + url.PathEscape(p.Route) + rest + (&url.URL{RawQuery: query, Fragment: to.Fragment}).String(), true
}

func origin(address *url.URL) string {
	return address.Scheme + "://" + strings.ToLower(address.Hostname()) + ":" + cmp.Or(address.Port(), defaultPorts[address.Scheme])
}
