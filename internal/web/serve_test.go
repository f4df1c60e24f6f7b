package web_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/web"
)

func TestReadJSON(t *testing.T) {
	long := `{"name":"` + strings.Repeat("x", 100) + `"}`
	for name, test := range map[string]struct {
		body   io.Reader
		status int
		want   string
	}{
		"good":           {strings.NewReader("{\"name\":\"a\"}\r\n"), 200, `"a"`},
		"empty":          {strings.NewReader(""), 200, `""`},
		"unknown field":  {strings.NewReader(`{"title":"a"}`), 400, "title"},
		"wrong type":     {strings.NewReader(`{"name":1}`), 400, `\"name\" cannot hold the JSON number`},
		"not an object":  {strings.NewReader(`[]`), 400, "must be a JSON object"},
		"two values":     {strings.NewReader(`{}{}`), 400, "text after"},
		"cut short":      {strings.NewReader(`{"name"`), 400, "unexpected EOF"},
		"long":           {strings.NewReader(long), 413, "100 bytes"},
		"long, streamed": {io.MultiReader(strings.NewReader(long)), 413, "100 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			reply := httptest.NewRecorder()
			echo(reply, httptest.NewRequest(http.MethodPost, "/", test.body))
			assert.Equal(t, test.status, reply.Code)
			assert.Contains(t, reply.Body.String(), test.want)
		})
	}
}

func TestHasSecret(t *testing.T) {
	bears := func(header, secret string) bool {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set("Authorization", header)
		return web.HasSecret(r, secret)
	}
	assert.True(t, bears("Bearer s3", "s3"))
	assert.True(t, bears("bearer s3", "s3"))
	assert.False(t, bears("Bearer s", "s3"))
	assert.False(t, bears("Basic s3", "s3"))
	assert.False(t, bears("", ""))
}

func TestLocalOnly(t *testing.T) {
	for _, test := range []struct {
		host, origin string
		status       int
	}{
		{"localhost:8088", "", 200},
		{"127.0.0.1:8088", "http://127.0.0.1:8088", 200},
		{"[::1]:8088", "", 200},
		{"site.example:8088", "", 403},
		{"127.0.0.1.site.example", "", 403},
		{"localhost:8088", "http://site.example", 403},
		{"localhost:8088", "http://localhost:3000", 403},
		{"localhost:8088", "null", 403},
	} {
		r := httptest.NewRequest(http.MethodPost, "/", nil)
		r.Host = test.host
		r.Header.Set("Origin", test.origin)
		reply := httptest.NewRecorder()
		web.LocalOnly(http.HandlerFunc(echo)).ServeHTTP(reply, r)
		assert.Equal(t, test.status, reply.Code, "%+v", test)
	}
}

// echo answers with the JSON that it was sent, of up to 100 bytes.
var echo = web.Handler(func(w http.ResponseWriter, r *http.Request) error {
	var in struct {
		Name string `json:"name"`
	}
	err := web.ReadJSON(w, r, 100, &in)
	return web.Reply(w, in, err)
}).ServeHTTP
