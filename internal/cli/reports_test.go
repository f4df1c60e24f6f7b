package cli

import (
	"archive/tar"
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

func TestAWaitOutlastsAnOutageAndSaysSoOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for outage, want := range map[time.Duration]error{14 * time.Minute: nil, 16 * time.Minute: records.ErrUnavailable} {
			var notes bytes.Buffer
			began := time.Now()
			_, err := outlast(t.Context(), &console{stderr: &notes}, func() (records.ApplicationReport, error) {
				if time.Since(began) < outage {
					return records.ApplicationReport{}, records.ErrUnavailable
				}
				return records.ApplicationReport{}, nil
			})
			assert.ErrorIs(t, err, want)
			assert.Equal(t, 1, strings.Count(notes.String(), "Waiting up to 15 minutes for the resource manager"))
		}
	})
}

func TestAnOutageIsNotWaitedOutTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		_, err := outlast(t.Context(), &console{stderr: io.Discard}, func() (records.ApplicationReport, error) {
			<-time.After(retry.Outage)
			return records.ApplicationReport{}, records.ErrUnavailable
		})
		assert.ErrorIs(t, err, records.ErrUnavailable)
		assert.Equal(t, retry.Outage, time.Since(began))
	})
}

func TestOutputOfAnySizeSurvivesJSON(t *testing.T) {
	long := strings.Repeat("€😀\"\n", pieceBytes/2)
	for _, output := range []string{"", "<a>\x00", long, "x" + long, "xx" + long, long + "\xff", strings.Repeat("\x80", 3*pieceBytes)} {
		var printed bytes.Buffer
		stream := jsonStream{Writer: bufio.NewWriter(&printed)}
		require.NoError(t, stream.writeOutput("stdout", io.NewSectionReader(strings.NewReader(output), 0, int64(len(output)))))
		require.NoError(t, stream.Flush())
		var task struct {
			Stdout struct {
				Text   string
				Base64 []byte
			}
		}
		require.NoError(t, json.Unmarshal([]byte(`{"task": 0`+printed.String()+"}"), &task))
		assert.True(t, output == task.Stdout.Text+string(task.Stdout.Base64))
		assert.Equal(t, strings.ToValidUTF8(output, "") != output, task.Stdout.Base64 != nil)
	}
}

func TestDownloads(t *testing.T) {
	t.Parallel()
	checkDownloads(t, serveCluster(t))
}

// checkDownloads ships files from a server that gives every caller something else.
func checkDownloads(t *testing.T, env []string) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" || r.URL.RawQuery == "sig=hunter4" {
			w.WriteHeader(http.StatusForbidden)
		} else if r.RequestURI == "/data?sig=hunter3" {
			fmt.Fprintf(w, "version %d\n", calls.Add(1))
		} else {
			archive := tar.NewWriter(w)
			assert.NoError(t, archive.AddFS(fstest.MapFS{"inner": {Data: []byte("unpacked\n"), Mode: 0o644}}))
			assert.NoError(t, archive.Close())
		}
	}))
	defer server.Close()
	run := func(query string) (stdout, stderr string, err error) {
		var notes strings.Builder
		cmd := exec.CommandContext(t.Context(), filepath.Join(binDir, "bobbin"), "run", "-q", "--log-level=trace", "-")
		cmd.Env, cmd.Stderr = env, &notes
		cmd.Stdin = strings.NewReader(fmt.Sprintf(`
master:
  files: {data: "%[1]s/data?%[2]s"}
services:
  s:
    instances: 3
    resources: {memory: 128}
    files:
      data: {source: "%[1]s/data?%[2]s", visibility: public}
      pack: "%[1]s/pack.tar"
    script: cat data pack/inner
`, strings.Replace(server.URL, "//", "//me:hunter2@", 1), query))
		out, err := cmd.Output()
		assert.NotContains(t, notes.String(), "hunter")
		return string(out), notes.String(), err
	}
	stdout, stderr, err := run("sig=hunter3")
	require.NoError(t, err, stderr)
	assert.Equal(t, 3, strings.Count(stdout, "version 1\n"), stdout)
	assert.Equal(t, 3, strings.Count(stdout, "unpacked\n"), stdout)
	assert.EqualValues(t, 1, calls.Load())

	_, stderr, err = run("sig=hunter4")
	require.Error(t, err)
	assert.Regexp(t, "403 Forbidden; this machine downloads it.*copy it to HDFS", stderr)
}
