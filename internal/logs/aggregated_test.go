package logs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// aggregate turns aggregation on, and returns a function that uploads a node's file.
func (f *fake) aggregate() (upload func(name string, content []byte)) {
	root := f.TempDir()
	f.site = site.Config{Cluster: site.YARN, User: "alice", HadoopConf: conf.Conf{
		"yarn.log-aggregation-enable":         "true",
		"yarn.nodemanager.remote-app-log-dir": filesystem.LocalURL(root),
	}}
	f.report.LogAggregation = "NOT_START"
	return f.uploadsIn(filepath.Join(root, "alice/bucket-logs-tfile/0001", testApp.String()))
}

// uploadsIn makes the application's folder, as its first node does, and returns a function that uploads there.
func (f *fake) uploadsIn(dir string) (upload func(name string, content []byte)) {
	require.NoError(f, os.MkdirAll(dir, 0o700))
	return func(name string, content []byte) {
		// As on a node, a file gets its name only when it is whole.
		require.NoError(f, os.WriteFile(filepath.Join(dir, "next.tmp"), content, 0o600))
		require.NoError(f, os.Rename(filepath.Join(dir, "next.tmp"), filepath.Join(dir, name)))
	}
}

// fixture returns a TFile by Hadoop with containers 2 and 3, and the stdout of the first.
func fixture(t *testing.T) (file []byte, stdout string) {
	file, err := os.ReadFile("../hadoop/tfile/testdata/gz.tfile")
	require.NoError(t, err)
	var counted strings.Builder
	for i := range 40_000 {
		fmt.Fprintf(&counted, "%06d\n", i%1000)
	}
	return file, counted.String()
}

func TestFollowMovesToTheAggregatedCopyAtTheSameByte(t *testing.T) {
	file, stdout := fixture(t)
	for name, upload := range map[string]string{"at the end": "n1_8041", "rolling": "n1_8041_1700000000123"} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(f *fake) {
				put := f.aggregate()
				big, small := f.launch(2, "big", "n1"), f.launch(3, "small", "n1")
				f.files[big.ID]["stdout"] = stdout[:100_003]
				wait := f.stream(Options{Follow: true, Select: workers})
				f.after(5*time.Second, func() {
					f.exit(big, 0)
					f.exit(small, 0)
					f.end(records.ApplicationFinished)
					// The node is half-way through deleting what it is still uploading.
					f.files[big.ID], f.files[small.ID] = nil, map[string]string{"stderr": "no newline"}
					put(upload+".tmp", file[:100])
				})
				f.after(10*time.Second, func() { put(upload, file) })
				got := wait()
				assert.Empty(f, got.missing)
				assert.True(f, stdout == got.text["big/stdout"])
				assert.Equal(f, "hello\n", got.text["small/stdout"])
				assert.Equal(f, "no newline", got.text["small/stderr"])
			})
		})
	}
}

func TestWhatAggregationLacksIsNamed(t *testing.T) {
	file, _ := fixture(t)
	simulate(t, func(f *fake) {
		put := f.aggregate()
		put("n1_8041", file)
		put("n2_8041", []byte("some third format"))
		for i, host := range []string{"n1", "n2", "n3", "n3"} {
			c := f.launch(int64(10+i), "w", host)
			f.exit(c, 0)
			f.files[c.ID] = nil
		}
		f.end(records.ApplicationFinished)
		began := time.Now()
		missing := f.stream(Options{Select: workers})().missing
		require.Len(f, missing, 4)
		assert.Contains(f, missing[0], "not found among the aggregated logs in file://")
		assert.Contains(f, missing[1], "n2_8041 cannot be read: unsupported log format")
		assert.Contains(f, missing[1], "try `yarn logs -applicationId application_1700000000000_0001`")
		assert.Contains(f, missing[2], "log aggregation has not finished")
		assert.Contains(f, missing[3], "log aggregation has not finished")
		assert.InDelta(f, aggregationWait, time.Since(began), float64(time.Second), "the wait is spent once")
	})
}

func TestLogsOfAForgottenApplication(t *testing.T) {
	file, _ := fixture(t)
	simulate(t, func(f *fake) {
		put := f.aggregate()
		f.forgotten, f.attempts = true, nil
		clear(f.live)
		_, err := f.open().Containers(f.Context())
		require.ErrorIs(f, err, records.ErrNotFound)

		put("my_host_8041", file)
		containers, err := f.open().Containers(f.Context())
		require.NoError(f, err)
		require.Len(f, containers, 2)
		assert.EqualValues(f, "my_host:8041", containers[1].Node)
		assert.Equal(f, "hello\n", f.stream(Options{})().text["3/stdout"])
	})
}
