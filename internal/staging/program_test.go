package staging

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
)

var errNotOnDisk = errors.New("the bytes did not reach the disk")

// lossyDisk accepts writes, and fails to sync them.
type lossyDisk struct{ filesystem.FS }

func (d lossyDisk) Create(ctx context.Context, name string, mode fs.FileMode) (Writer, error) {
	file, err := d.FS.Create(ctx, name, mode)
	return lossyFile{file}, err
}

type lossyFile struct{ Writer }

func (lossyFile) Sync() error { return errNotOnDisk }

func TestAProgramIsCachedOnlyOnceItIsOnDisk(t *testing.T) {
	area := openArea(t, sharedFolder(t.TempDir(), "rm"), states{})
	area.files = lossyDisk{area.files}
	_, err := area.Stage(t.Context(), app(1), Shipment{Program: script(t, "work")})
	require.ErrorIs(t, err, errNotOnDisk)
	cached, err := area.files.List(t.Context(), area.programs())
	require.NoError(t, err)
	assert.Empty(t, cached)
}

func TestACachedProgramThatWasCutShortIsReplaced(t *testing.T) {
	area := openArea(t, sharedFolder(t.TempDir(), "rm"), states{})
	shipment := Shipment{Program: script(t, "work")}
	first, err := area.Stage(t.Context(), app(1), shipment)
	require.NoError(t, err)
	address, err := url.Parse(first.Program.URL)
	require.NoError(t, err)
	cached := filesystem.Local{}.Path(address.Path)
	require.NoError(t, errors.Join(os.Chmod(cached, 0o600), os.Truncate(cached, 3)))

	second, err := area.Stage(t.Context(), app(2), shipment)
	require.NoError(t, err)
	assert.Equal(t, "#!/bin/sh\nwork", content(t, second.Program))
}

func TestEveryPartOfAProgramCountsInItsDigest(t *testing.T) {
	file, err := os.Create(t.TempDir() + "/program")
	require.NoError(t, err)
	defer file.Close()
	const size = 4<<20 + 1
	require.NoError(t, file.Truncate(size))
	seen := map[string]bool{}
	for _, offset := range []int64{0, 2<<20 - 1, 2 << 20, size - 2, size - 1} {
		_, err := file.WriteAt([]byte{1}, offset)
		require.NoError(t, err)
		sum, length, err := digestProgram(file, nil)
		require.NoError(t, err)
		assert.EqualValues(t, size, length)
		assert.NotContains(t, seen, string(sum), offset)
		seen[string(sum)] = true

		var upload bytes.Buffer
		uploaded, _, err := digestProgram(file, &upload)
		require.NoError(t, err)
		assert.Equal(t, sum, uploaded)
		content, err := os.ReadFile(file.Name())
		require.NoError(t, err)
		assert.True(t, bytes.Equal(content, upload.Bytes()), "the upload differs from the file")
	}
}
