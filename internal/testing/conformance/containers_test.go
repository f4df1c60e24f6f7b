package conformance

import (
	"archive/zip"
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/callbacks"
	"github.com/bobbin/bobbin/nmclient"
	"github.com/bobbin/bobbin/records"
)

// awkward is text that YARN's replacements, or either of its two shells, would change.
var awkward = []string{
	"", " two  words ", `'single' "double"`, `$HOME ${PWD} $(false)`, "`false`", `back\slash\`, `{{PATH}} {"a":{"b":1}}`,
	"<LOG_DIR> <CPS>", "line\nbreak\n", "tab\t\r", "héllo 世界", "* ? [a] ~ ! # ; & | > %s", "-n",
}

func release(s *testEnv) {
	m := s.master()
	idle, running := s.grant(m, small), s.gated(s.grant(m, small), "")
	for _, container := range []*am.Container{idle, running} {
		exit := await(s, container.Release())
		assert.Equal(s, records.ExitAborted, exit.Status)
		assert.Equal(s, callbacks.NoFault, exit.Fault)
		assert.Equal(s, exit, await(s, container.Release()), "a second release is harmless")
	}
	s.settlesAt(m)
}

func stop(s *testEnv) {
	m := s.master()
	plain, deaf := s.gated(s.grant(m, small), ""), s.gated(s.grant(m, small), "trap '' TERM")
	polite := s.gated(s.grant(m, small), "trap 'exit 0' TERM")
	for _, container := range []*am.Container{plain, deaf, polite} {
		await(s, container.Stop())
		exit := await(s, container.Exit())
		assert.Equal(s, records.ExitStopped, exit.Status)
		assert.Equal(s, callbacks.NoFault, exit.Fault)
		await(s, container.Stop())
	}
	s.settlesAt(m)
}

func exitCodes(s *testEnv) {
	m := s.master()
	for want, launch := range map[records.ExitStatus]records.Launch{
		0:   s.shell("exit 0"),
		3:   s.shell("echo private >&2; exit 3"),
		255: s.shell("exit 255"),
		137: s.shell("kill -9 $$"),
		127: {Command: []string{"no-such-program"}},
	} {
		exit := s.run(m, launch)
		assert.Equal(s, want, exit.Status, exit.Diagnostics)
		assert.Equal(s, want != 0, exit.Fault == callbacks.ApplicationFault, "exit %d", want)
	}
}

func quoting(s *testEnv) {
	script := `printf '%s\0' "$@" >"$OUT/args"; printf '%s\0'`
	launch := s.shell("", awkward...)
	for i, text := range awkward {
		name := "TEXT_" + string(rune('A'+i))
		launch.Env[name] = text
		script += ` "${` + name + `-unset}"`
	}
	launch.Command[2] = script + ` >"$OUT/env"`
	require.NoError(s, s.run(s.master(), launch).Err())
	want := strings.Join(awkward, "\x00") + "\x00"
	assert.Equal(s, want, s.read("args"))
	assert.Equal(s, want, s.read("env"))
}

func environment(s *testEnv) {
	launch := s.shell(`env >"$OUT/env"; pwd -P >"$OUT/pwd"; cat "$HADOOP_TOKEN_FILE_LOCATION" >"$OUT/tokens" || true`)
	launch.Path = []string{"tools"}
	exit := s.run(s.master(), launch)
	require.NoError(s, exit.Err())
	env := "\n" + s.read("env")
	for _, name := range []string{"NM_HOST", "NM_PORT", "NM_HTTP_PORT", "LOCAL_DIRS", "LOG_DIRS", "USER", "LOGNAME", "HOME"} {
		assert.Contains(s, env, "\n"+name+"=")
	}
	assert.Contains(s, env, "\nCONTAINER_ID="+exit.Container.ID.String()+"\n")
	assert.Regexp(s, "\nPATH=/[^:]*"+exit.Container.ID.String()+"[^:]*/tools:", env)
	assert.Contains(s, s.read("pwd"), exit.Container.ID.String())
	assert.NotContains(s, s.read("tokens"), "YARN_AM_RM_TOKEN")
}

func (s *testEnv) archives() []am.File {
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	require.NoError(s, archive.AddFS(fstest.MapFS{"sub/file": {Data: []byte("zip\n")}}))
	require.NoError(s, archive.Close())
	s.write("tree/sub/tool", "#!/bin/sh\necho tool\n")
	require.NoError(s, os.Symlink("sub/tool", filepath.Join(s.dir, "tree", "link")))
	require.NoError(s, exec.Command("tar", "-cf", filepath.Join(s.dir, "tree.tar"), "-C", filepath.Join(s.dir, "tree"), ".").Run())
	return []am.File{
		{Name: "unpacked.zip", Content: zipped.Bytes(), Archive: true},
		{Name: "packed.zip", Content: zipped.Bytes()},
		{Name: "tar", Source: filepath.Join(s.dir, "tree.tar"), Archive: true},
		{Name: "folder", Source: filepath.Join(s.dir, "tree")},
	}
}

func fileURL(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

func filesAndArchives(s *testEnv) {
	files := append(s.archives(),
		am.File{Name: "deep/er/script", Source: s.write("a script", "#!/bin/sh\necho script\n")},
		am.File{Name: `odd "$name" é`, Content: []byte("odd\n")},
		am.File{Name: "empty"},
		am.File{Name: "in-place", Source: fileURL(s.write("shared", "shared\n"))},
	)
	m := s.masterOf(am.Application{Files: files}, am.Callbacks{})
	launch := s.shell(`exec >"$OUT/seen" 2>&1
		cat unpacked.zip/sub/file; head -c 2 packed.zip; echo; tar/link; folder/link
		deep/er/script; cat 'odd "$name" é' empty in-place`)
	for _, file := range files {
		launch.Files = append(launch.Files, must(m.File(file.Name))(s))
	}
	require.NoError(s, s.run(m, launch).Err())
	assert.Equal(s, "zip\nPK\ntool\ntool\nscript\nodd\nshared\n", s.read("seen"))
}

func changedFile(s *testEnv) {
	launch := s.shell(`touch "$OUT/ran"`)
	launch.Files = []records.LaunchFile{{Name: "data", URL: fileURL(s.write("data", "new")), Size: 3, Modified: time.Unix(1, 0)}}
	exit := s.run(s.master(), launch)
	assert.Equal(s, records.ExitUnknown, exit.Status)
	assert.Contains(s, exit.Diagnostics, "changed")
	assert.NoFileExists(s, filepath.Join(s.dir, "ran"))
}

func slowFile(s *testEnv) {
	asked, send := make(chan struct{}), make(chan struct{})
	noteAsked := sync.OnceFunc(func() { close(asked) })
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		noteAsked()
		select {
		case <-send:
		case <-r.Context().Done():
		}
	}))
	defer server.Close()
	container := s.grant(s.master(), small)
	container.Launch(records.Launch{Command: []string{"sleep", "600"}, Files: []records.LaunchFile{{Name: "slow", URL: server.URL + "/slow"}}})
	select {
	case <-asked:
	case <-s.ctx.Done():
	}
	status, err := container.Status(s.ctx)
	close(send)
	require.NoError(s, err)
	assert.True(s, status.Fetching)
	s.eventually(func(t *assert.CollectT) {
		status, err := container.Status(s.ctx)
		require.NoError(t, err)
		assert.Equal(t, records.ContainerRunning, status.State)
		assert.False(t, status.Fetching)
	})
	must(container.Release().Wait(s.ctx))(s)
}

func logs(s *testEnv) {
	container := s.gated(s.grant(s.master(), small), `printf 'out\0put'; echo error >&2`)
	nodes := nmclient.New(s.rm, nmclient.Options{})
	defer nodes.Close()
	s.eventually(func(t *assert.CollectT) {
		files, err := nodes.LogFiles(s.ctx, container.Container)
		require.NoError(t, err)
		assert.Subset(t, files, []records.LogFile{{Name: "stdout", Size: 7}, {Name: "stderr", Size: 6}})
	})
	for offset, want := range map[int64]string{0: "out\x00put", 4: "put", 7: ""} {
		log := must(nodes.ReadLog(s.ctx, container.Container, "stdout", offset))(s)
		assert.Equal(s, want, string(must(io.ReadAll(log))(s)))
		log.Close()
	}
	_, err := nodes.ReadLog(s.ctx, container.Container, "absent", 0)
	assert.ErrorIs(s, err, records.ErrNotFound)
}
