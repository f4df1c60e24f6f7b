package servicelog

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/tasks/inputs"
	"github.com/bobbin/bobbin/internal/jsonlines"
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

func TestEnqueuedInputsWaitOutAFullDiskInTheirOwnFile(t *testing.T) {
	folder := t.TempDir()
	lines, err := inputs.Create(folder)
	require.NoError(t, err)
	defer lines.Close()
	w, err := Create(folder, Header{Tasks: map[string]Tasks{"s": {Open: true}}}, map[string]*inputs.File{"s": lines})
	require.NoError(t, err)
	added := bytes.Repeat([]byte("an input\n"), 100_000)
	require.NoError(t, lines.Append(added))

	var unlimited syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &unlimited))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 100, Max: unlimited.Max}))
	flushErr := errors.Join(w.Flush(), w.Flush())
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &unlimited))
	require.ErrorIs(t, flushErr, syscall.EFBIG)
	assert.Less(t, w.unwritten.Len(), len(added)/5)

	require.NoError(t, w.Close())
	content, err := os.ReadFile(w.Path())
	require.NoError(t, err)
	var first firstLine
	var written []byte
	reader := jsonlines.NewReader(bytes.NewReader(content))
	require.True(t, reader.Next(&first))
	for entry := (Entry{}); reader.Next(&entry); entry = (Entry{}) {
		written = append(written, entry.Inputs...)
	}
	assert.Equal(t, 2, first.Version)
	assert.Equal(t, added, written)
}
