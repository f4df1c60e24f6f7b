package specfile

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAScriptLosesItsCRLFUnlessThatMayBeData(t *testing.T) {
	read := func(script string) (string, int) {
		s, warnings := parse(t, "master: {script: "+strconv.Quote(script)+"}", Options{})
		return s.Master.Script, len(warnings)
	}
	for script, want := range map[string]string{"a\r\nb\r\n": "a\nb\n", "\ufeff# it's\r\necho 'a'": "# it's\necho 'a'"} {
		got, warnings := read(script)
		assert.Equal(t, want, got)
		assert.Zero(t, warnings)
	}
	for _, script := range []string{"printf 'GET /\r\n\r\n' | nc host 80", "cat <<END\na\r\nEND\n"} {
		got, warnings := read(script)
		assert.Equal(t, script, got)
		assert.Equal(t, 1, warnings)
	}
}

func TestOnlyAFileThatIsRunIsWarnedOf(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "job"), []byte("#!/bin/sh\r\n"), 0o600))
	for script, want := range map[string]int{
		"./job": 1, "cd . && ./job x": 1, "exec ./job": 1, "bash job": 1, "source ./job": 1,
		"cat ./job": 0, "python job": 0, "./job2": 0,
	} {
		s, _ := parse(t, "master: {files: [job], script: "+strconv.Quote(script)+"}", Options{Dir: dir})
		assert.Len(t, ScriptWarnings(s), want, script)
	}
}
