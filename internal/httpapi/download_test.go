package httpapi

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func withPassword(server *httptest.Server) string {
	return strings.Replace(server.URL, "//", "//me:hunter2@", 1)
}

func downloadText(t *testing.T, address string, retryFor time.Duration) (text string, err error) {
	err = Download(t.Context(), address, retryFor, func(body io.Reader) error {
		data, err := io.ReadAll(body)
		text = string(data)
		return err
	})
	return text, err
}

func TestADownloadOutlastsRefusalsAndABrokenBody(t *testing.T) {
	var calls atomic.Int32
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Referer())
		switch calls.Add(1) {
		case 1:
			w.Header().Set("Retry-After", "86400")
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, "half")
		default:
			fmt.Fprint(w, "whole")
		}
	}))
	defer store.Close()
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		assert.Equal(t, "hunter2 sig=hunter3", password+" "+r.URL.RawQuery)
		http.Redirect(w, r, store.URL, http.StatusFound)
	}))
	defer front.Close()
	text, err := downloadText(t, withPassword(front)+"/data?sig=hunter3", time.Minute)
	require.NoError(t, err)
	assert.Equal(t, "whole", text)
}

func TestAFailedDownloadShowsNoCredential(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/hangs-up":
			panic(http.ErrAbortHandler)
		case "/loop":
			http.Redirect(w, r, r.URL.String(), http.StatusFound)
		case "/short":
			w.Header().Set("Content-Length", "100")
		default:
			http.Error(w, r.URL.String(), http.StatusForbidden)
		}
	}))
	defer server.Close()
	for path, want := range map[string]string{
		"/hangs-up": "EOF", "/loop": "redirects", "/short": "unexpected EOF", "/data": server.URL + "/data: the server answered 403", "/%zz": "not a valid URL",
	} {
		_, err := downloadText(t, withPassword(server)+path+"?sig=hunter3", 0)
		require.ErrorIs(t, err, ErrDownload)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter")
	}
}

func TestAFailureToSaveIsNotBlamedOnTheServer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	full := errors.New("the disk is full")
	assert.Equal(t, full, Download(t.Context(), server.URL, time.Minute, func(io.Reader) error { return full }))
}
