package pages

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

func parse(t *testing.T, text string) *url.URL {
	address, err := url.Parse(text)
	require.NoError(t, err)
	return address
}

func TestALinkToAFolderEndsWithASlash(t *testing.T) {
	for target, want := range map[string]string{"http://h": "/", "http://h/dir/?q": "/", "http://h/file": ""} {
		assert.Equal(t, "./pages/a%3Fb%23c"+want, Page{Route: "a?b#c", Target: target}.Link())
	}
}

func TestARequestLeadsUnderTheTarget(t *testing.T) {
	for _, test := range []struct{ target, asked, want string }{
		{"http://h:1", "/pages/p", "http://h:1"},
		{"http://h:1/dir/", "/pages/p/", "http://h:1/dir/"},
		{"http://h:1/dir/", "/pages/p/a%20b/c%2Fd/..e?x=%26;y", "http://h:1/dir/a%20b/c%2Fd/..e?x=%26;y"},
		{"http://h:1/file", "/pages/p?user.name=alice", "http://h:1/file?user.name=alice"},
		{"http://h:1/file", "/pages/p/more", "http://h:1/file/more"},
		{"HTTP://h:1/x/../my dir/?token=a b", "/pages/p/lab?n=1", "http://h:1/my%20dir/lab?token=a%20b&n=1"},
		{"http://h:1", "/pages/p/@other/", "http://h:1/@other/"},
		{"http://h:1", "http://other/pages/p//other/x", "http://h:1//other/x"},
	} {
		request, err := ParseRequest(parse(t, test.asked))
		require.NoError(t, err)
		assert.Equal(t, "p", request.Route)
		located, err := Page{Target: test.target}.Locate(request)
		require.NoError(t, err)
		assert.Equal(t, test.want, located.String())
	}
}

func TestAPathThatClimbsIsRefused(t *testing.T) {
	for _, rest := range []string{"..", "a/../../b", "%2e%2E/b", ".%2e", "..%2Fb", `..\b`, "..%5cb", "..;x/b", "%252E%252e%252Fb"} {
		_, err := ParseRequest(parse(t, "/pages/p/"+rest))
		assert.ErrorIs(t, err, records.ErrInvalid, rest)
	}
}

func TestARedirectWithinTheTargetStaysWithinThePage(t *testing.T) {
	const base = "http://rm/proxy/app"
	page := Page{Route: "a:b", Target: "http://Host/dir?token=t"}
	for _, asked := range []string{"/pages/a:b", "/pages/a:b/", "/pages/a:b/x/y%2Fz"} {
		request, err := ParseRequest(parse(t, asked))
		require.NoError(t, err)
		for to, want := range map[string]string{
			"http://host:80/dir/?token=t":     "/pages/a:b/",
			"http://host/dir":                 "/pages/a:b",
			"http://host/dir/a%20b?token=two": "/pages/a:b/a%20b?token=two",
			"http://host/dir/c?token=t&n=1#f": "/pages/a:b/c?n=1#f",
			"http://host/directory":           "",
			"http://host/dir/%2e%2e/":         "",
			"http://host:81/dir/":             "",
			"https://host/dir/":               "",
			"http://other/dir/":               "",
		} {
			location, inside := page.Redirect(request, parse(t, to))
			if assert.Equal(t, want != "", inside, to) && inside {
				assert.Equal(t, base+want, parse(t, base+asked).ResolveReference(parse(t, location)).String())
			}
		}
	}
}
