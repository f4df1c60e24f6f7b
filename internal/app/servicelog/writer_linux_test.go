package servicelog

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/tasks/inputs"
)

func TestAFullDiskCostsTheInputsAndNoResult(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "inputs")
	require.NoError(t, os.WriteFile(path, bytes.Repeat([]byte("input\n"), 100), 0o600))
	lines, err := inputs.Open(path)
	require.NoError(t, err)
	defer lines.Close()

	// A limit on the size of files stands in for the full disk.
	var unlimited syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &unlimited))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 40, Max: unlimited.Max}))
	w, err := Create(folder, Header{}, map[string]*inputs.File{"s": lines})
	var flushErr error
	if err == nil {
		w.Add(Entry{Service: "s", Succeeded: api.Ranges{{0, 7}}})
		flushErr = w.Flush()
	}
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &unlimited))
	require.NoError(t, err)
	require.ErrorIs(t, flushErr, syscall.EFBIG)

	require.NoError(t, w.Close())
	content, err := os.ReadFile(filepath.Join(folder, FileName))
	require.NoError(t, err)
	assert.Equal(t, `{"version":1}`+"\n"+`{"service":"s","succeeded":[[0,7]]}`+"\n", string(content))
}
