//go:build unix

package nm

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

func fileAt(name, path string) records.LaunchFile {
	return records.LaunchFile{Name: name, URL: (&url.URL{Scheme: "file", Path: path}).String()}
}

// sources makes a folder with a script that has no #! line, and an archive of it.
func sources(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "my files #1")
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "bin"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "bin", "greet"), []byte("echo hello $1\n"), 0o644))
	tar := exec.Command("tar", "czf", "tools.tgz", "bin")
	tar.Dir = dir
	require.NoError(t, tar.Run())
	return dir
}

func TestFilesArchivesAndFolders(t *testing.T) {
	r, dir := newTestNode(t, MachineConfig{}), sources(t)
	greet, tools := fileAt("greet", dir+"/bin/greet"), fileAt("tools", dir+"/tools.tgz")
	tools.Archive = true
	launch := script(`./greet file; tools/bin/greet archive; folder/greet folder; test -f packed`)
	launch.Files = []records.LaunchFile{greet, tools, fileAt("folder", dir+"/bin"), fileAt("packed", dir+"/tools.tgz")}
	assert.Equal(t, "hello file\nhello archive\nhello folder\n", r.output(launch))

	assert.Equal(t, "hello path\n", r.output(records.Launch{Command: []string{"greet", "path"}, Path: []string{"tools/bin"}, Files: []records.LaunchFile{tools}}))
	info, err := os.Stat(dir + "/bin/greet")
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o644), info.Mode(), "the source keeps its mode")
}

func TestAFileThatCannotBeFetchedEndsTheContainer(t *testing.T) {
	r, dir := newTestNode(t, MachineConfig{}), sources(t)
	changed, notAnArchive := fileAt("f", dir+"/bin/greet"), fileAt("f", dir+"/bin/greet")
	changed.Modified, notAnArchive.Archive = time.UnixMilli(1234), true
	for reason, file := range map[string]records.LaunchFile{
		"no such file":              fileAt("f", dir+"/absent"),
		"changed after it was":      changed,
		"greet is not a .zip":       notAnArchive,
		"neither a file nor":        fileAt("f", os.DevNull),
		"not hdfs://localhost/data": {Name: "f", URL: "hdfs://localhost/data"},
	} {
		r.start(records.Launch{Command: []string{"true"}, Files: []records.LaunchFile{file}})
		status := r.exit()
		assert.Equal(t, records.ExitUnknown, status.ExitStatus)
		assert.Contains(t, status.Diagnostics, "localise f: ")
		assert.Contains(t, status.Diagnostics, reason)
	}
}

func TestADownloadIsSharedAndHoldsUpNoStop(t *testing.T) {
	r, dir := newTestNode(t, MachineConfig{}), sources(t)
	var requests atomic.Int32
	asked, proceed := make(chan struct{}, 10), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		requests.Add(1)
		asked <- struct{}{}
		<-proceed
		http.ServeFile(w, req, dir+"/tools.tgz")
	}))
	defer server.Close()
	launch := script("tools/bin/greet")
	launch.Files = []records.LaunchFile{{Name: "tools", URL: server.URL + "/tools.tgz", Archive: true}}

	first := r.start(launch)
	<-asked
	r.node.Stop(first, records.ExitStopped, "")
	assert.Equal(t, records.ExitStopped, r.exit().ExitStatus)
	close(proceed)
	assert.Equal(t, "hello\n", r.output(launch))
	assert.Equal(t, "hello\n", r.output(launch))
	assert.EqualValues(t, 1, requests.Load())
}

func TestOnlyProgramsAreSharedWithTheirSource(t *testing.T) {
	cache := newFileCache(t.TempDir())
	defer cache.close()
	for _, test := range []struct {
		mode   os.FileMode
		size   int
		shared bool
	}{{0o500, 1, true}, {0o755, 1 << 20, false}, {0o755, 1, false}, {0o644, 1 << 20, false}} {
		source := filepath.Join(t.TempDir(), "source")
		require.NoError(t, os.WriteFile(source, make([]byte, test.size), test.mode))
		local, err := cache.fetch(fileAt("f", source))
		require.NoError(t, err)
		a, _ := os.Stat(source)
		b, _ := os.Stat(local)
		assert.Equal(t, test.shared, os.SameFile(a, b), "%+v", test)
	}
	self, err := os.Executable()
	require.NoError(t, err)
	info, err := os.Stat(self)
	require.NoError(t, err)
	assert.True(t, shareable(info), "the running program")
}

func TestAFailedFetchShowsNoCredentials(t *testing.T) {
	cache := newFileCache(t.TempDir())
	defer cache.close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/loop" {
			http.Redirect(w, req, req.URL.RequestURI(), http.StatusFound)
			return
		}
		http.NotFound(w, req)
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	for source, reason := range map[string]string{
		"http://hush@" + host + "/absent?signature=hush": host + "/absent answered 404",
		"http://" + host + "/loop?signature=hush":        host + "/loop: stopped after",
		"http://" + host + "/%zz?signature=hush":         "not a URL",
		"s3a://hush@bucket/data?signature=hush":          "not s3a://bucket/data",
		"abfs://box:hush@account/data":                   "not abfs://box@account/data",
		"file:///data?hush":                              "write ? as %3F",
	} {
		_, err := cache.get(t.Context(), records.LaunchFile{URL: source})
		require.ErrorContains(t, err, reason)
		assert.NotContains(t, err.Error(), "hush")
	}
}
