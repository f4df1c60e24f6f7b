package conformance

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"runtime"
	"strings"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/nmclient"
	"github.com/bobbin/bobbin/records"
)

func (s *testEnv) log(container records.Container, name string) string {
	nodes := nmclient.New(s.rm, nmclient.Options{})
	defer nodes.Close()
	log := must(nodes.ReadLog(s.ctx, container, name, 0))(s)
	defer log.Close()
	return string(must(io.ReadAll(log))(s))
}

func secrets(s *testEnv) {
	const secret = "hush\x00\xff'%s\\\n"
	launch := s.shell(`cp "$BOBBIN_SECRETS/key" "$OUT/key"; printf %s "$BOBBIN_SECRETS" >"$OUT/folder"
		ls -ld "$BOBBIN_SECRETS" "$BOBBIN_SECRETS"/* | cut -c-10 >"$OUT/modes"; ls -A >"$OUT/work"
		IFS=,; find $LOG_DIRS -type f -exec cat {} + >"$OUT/logs"; true # hush`)
	launch.Env["PASSWORD"] = "hush"
	launch.Secrets = map[string][]byte{"key": []byte(secret), "large": make([]byte, records.MaxSecretBytes-len(secret))}
	require.NoError(s, s.run(s.master(), launch).Err())
	assert.Equal(s, secret, s.read("key"))
	assert.Equal(s, "drwx------\n-rw-------\n-rw-------\n", s.read("modes"))
	assert.Empty(s, s.read("work"), "the working folder holds only the launch's files")
	assert.NotContains(s, s.read("logs"), "hush")
	s.eventually(func(t *assert.CollectT) { assert.NoDirExists(t, s.read("folder")) })
}

func ownFiles(s *testEnv) {
	zipped := func(padding int) []byte {
		var content bytes.Buffer
		archive := zip.NewWriter(&content)
		line := &fstest.MapFile{Data: []byte("old\n")}
		require.NoError(s, archive.AddFS(fstest.MapFS{"sub/edited": line, "sub/removed": line, "padding": {Data: make([]byte, padding)}}))
		require.NoError(s, archive.Close())
		return content.Bytes()
	}
	files := []am.File{
		{Name: "small.zip", Content: zipped(0), Archive: true},
		{Name: "large.zip", Content: zipped(records.CopyLimit), Archive: true},
		{Name: "file", Content: []byte("old\n")},
	}
	m := s.masterOf(am.Application{Files: files}, am.Callbacks{})
	launch := s.shell(`set -e; cat file small.zip/sub/* large.zip/sub/* >"$OUT/seen"
		chmod u+w file small.zip/sub/edited; echo new >>file; echo new >>small.zip/sub/edited
		for folder in small.zip/sub large.zip/sub; do
			sed -i.bak s/old/new/ $folder/edited; rm -f $folder/removed; echo new >$folder/added
		done`)
	for _, file := range files {
		launch.Files = append(launch.Files, must(m.File(file.Name))(s))
	}
	sameNode := on(s.hosts()[0])
	for range 2 {
		container := s.grant(m, sameNode)
		container.Launch(launch)
		require.NoError(s, await(s, container.Exit()).Err())
		assert.Equal(s, strings.Repeat("old\n", 5), s.read("seen"))
	}
}

func wholeOutput(s *testEnv) {
	if runtime.GOOS != "linux" {
		s.Skip("only Linux shows what a command has left running")
	}
	m := s.master()
	for _, test := range []struct{ script, stdout, stderr string }{
		{`echo 1; echo 2 | tee /dev/stdout; echo a >&2; echo b >/dev/stderr`, "1\n2\n2\n", "a\nb\n"},
		{`trap 'trap "" TERM; kill 0; echo 2' EXIT; echo 1`, "1\n2\n", ""},
		// The server keeps the filter's input open, and the filter's child reads no pipe.
		{`exec > >(sleep 1 </dev/null; sort -r); seq 3; sleep 1000 &`, "3\n2\n1\n", ""},
		{`sleep 1000 | tee log & (trap '' TERM; setsid sleep 1000 &>/dev/null & echo $! >"$OUT/daemon"); echo 1`, "1\n", ""},
	} {
		launch := s.shell(test.script)
		launch.Command[0] = "bash"
		exit := s.run(m, launch)
		require.NoError(s, exit.Err(), test.script)
		assert.Equal(s, test.stdout, s.log(exit.Container, "stdout"), test.script)
		assert.Equal(s, test.stderr, s.log(exit.Container, "stderr"), test.script)
	}
	// A process that has ended but is not yet collected has no command line.
	command, _ := os.ReadFile("/proc/" + strings.TrimSpace(s.read("daemon")) + "/cmdline")
	assert.Empty(s, string(command), "a daemon outlived its container")
}
