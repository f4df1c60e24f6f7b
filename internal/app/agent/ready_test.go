package agent

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/spec"
)

var often = spec.Duration{Duration: time.Millisecond}

func TestHTTPCheckWaitsForSuccess(t *testing.T) {
	var healthy atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !healthy.Load() || r.URL.Path != "/health" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	check := spec.Check{Port: spec.Port{Number: server.Listener.Addr().(*net.TCPAddr).Port}, HTTP: "/health", Interval: often}
	require.NoError(t, repeatCheck(t.Context(), check, "127.0.0.1", func(err error) {
		assert.ErrorContains(t, err, "503")
		healthy.Store(true)
	}))
	assert.True(t, healthy.Load())

	check.HTTP = ""
	require.NoError(t, tryCheck(t.Context(), check, "127.0.0.1"))
	server.Close()
	assert.ErrorContains(t, tryCheck(t.Context(), check, "127.0.0.1"), "refused")
}

func TestCommandCheckWaitsForExitZero(t *testing.T) {
	flag := filepath.Join(t.TempDir(), "up")
	check := spec.Check{Command: []string{"test", "-e", flag}, Interval: often}
	require.NoError(t, repeatCheck(t.Context(), check, "", func(err error) {
		assert.EqualError(t, err, "test: exit status 1")
		require.NoError(t, os.WriteFile(flag, nil, 0o600))
	}))
	assert.FileExists(t, flag)
}

func TestACheckThatCannotStartSaysWhy(t *testing.T) {
	script := filepath.Join(t.TempDir(), "check")
	require.NoError(t, os.WriteFile(script, []byte("#!/bin/sh\r\ntrue\r\n"), 0o700))
	assert.ErrorContains(t, tryCheck(t.Context(), spec.Check{Command: []string{script}}, ""), script+" has CRLF line ends")
}
