package staging

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
)

// fullDisk makes files, but takes no data until a given time.
type fullDisk struct {
	filesystem.Local
	until time.Time
}

type fullWriter struct{ Writer }

func (fullWriter) Write([]byte) (int, error) { return 0, filesystem.ErrCutOff }

func (d fullDisk) Create(ctx context.Context, name string, mode fs.FileMode) (Writer, error) {
	file, err := d.Local.Create(ctx, name, mode)
	if time.Now().Before(d.until) {
		file = fullWriter{file}
	}
	return file, err
}

func TestWriteFileWaitsOutAFullDiskAndLeavesOneFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		folder := Folder{files: fullDisk{until: time.Now().Add(14 * time.Minute)}, path: filepath.ToSlash(dir)}
		require.NoError(t, folder.WriteFile(t.Context(), "address", []byte("here")))
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Len(t, entries, 1)
		assert.Equal(t, "address", entries[0].Name())
	})
}
