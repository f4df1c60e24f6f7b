package archive

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/archive/archivetest"
)

// listing describes an archive as archivetest.Sample does.
func listing(t *testing.T, data []byte) string {
	entries := map[string]string{}
	require.NoError(t, Walk(t.Context(), bytes.NewReader(data), func(entry Entry) error {
		delete(entries, path.Dir(entry.Name))
		entries[entry.Name] = map[Kind]string{Folder: "/", SymbolicLink: "->" + entry.Target, HardLink: entries[entry.Target]}[entry.Kind]
		if entry.Kind != File {
			return nil
		}
		content, err := io.ReadAll(entry.Body)
		entries[entry.Name] = "=" + string(content)
		return err
	}))
	var words []string
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		words = append(words, name+entries[name])
	}
	return strings.Join(words, " ")
}

func TestAnArchiveIsReadByItsContentAndRepackedWhole(t *testing.T) {
	for _, sample := range archivetest.Samples() {
		t.Run(sample.Name, func(t *testing.T) {
			assert.Equal(t, sample.Listing, listing(t, sample.Data))
			report, err := Inspect(t.Context(), bytes.NewReader(sample.Data))
			require.NoError(t, err)
			assert.Equal(t, sample.Portable, report.Portable)
			glanced, err := Glance(t.Context(), bytes.NewReader(sample.Data))
			require.NoError(t, err)
			assert.Equal(t, report.Format, glanced.Format)
			if report.Portable || report.Format == Zip {
				assert.Equal(t, report.Portable, glanced.Portable)
			}

			var repacked bytes.Buffer
			require.NoError(t, Repack(t.Context(), &repacked, bytes.NewReader(sample.Data)))
			assert.Equal(t, sample.Listing, listing(t, repacked.Bytes()))
			report, err = Inspect(t.Context(), bytes.NewReader(repacked.Bytes()))
			require.NoError(t, err)
			assert.Equal(t, Report{Format: TarGzip, Portable: true}, report)
		})
	}
}

func TestABrokenArchiveIsRefusedWithTheCause(t *testing.T) {
	for _, broken := range archivetest.BrokenSamples() {
		_, inspectErr := Inspect(t.Context(), bytes.NewReader(broken.Data))
		for _, err := range []error{inspectErr, Repack(t.Context(), io.Discard, bytes.NewReader(broken.Data))} {
			assert.ErrorAs(t, err, new(Fault), broken.Name)
			assert.ErrorContains(t, err, broken.Fault, broken.Name)
		}
	}
}

func TestAZipWithUnlistedBytesBetweenItsEntriesIsNotPortable(t *testing.T) {
	data := archivetest.Zip(archivetest.File("a", "x"), archivetest.File("b", "y"))
	// This drops the last entry from the list, as a program does that deletes one in place.
	last, end := bytes.LastIndex(data, []byte(zipListSignature)), len(data)-22
	data = slices.Delete(data, last, end)
	const entriesOnDiskAt, entriesAt, listSizeAt = 8, 10, 12
	data[last+entriesOnDiskAt], data[last+entriesAt], data[last+listSizeAt] = 1, 1, byte(end-last)
	assert.Equal(t, "a=x", listing(t, data))
	report, err := Inspect(t.Context(), bytes.NewReader(data))
	require.NoError(t, err)
	assert.False(t, report.Portable)
}

var errDisk = errors.New("the disk failed")

type failingSource struct{ *bytes.Reader }

func (failingSource) ReadAt([]byte, int64) (int, error) { return 0, errDisk }

func TestOtherFailuresAreNotBlamedOnTheArchive(t *testing.T) {
	source := bytes.NewReader(archivetest.Zip(archivetest.File("f", "x")))
	_, err := Inspect(t.Context(), failingSource{source})
	assert.ErrorIs(t, err, errDisk)
	assert.ErrorIs(t, Walk(t.Context(), source, func(Entry) error { return errDisk }), errDisk)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = Inspect(ctx, source)
	assert.ErrorIs(t, err, context.Canceled)
}

// Whatever is accepted can be repacked, and whatever is refused is called the archive's fault.
func FuzzInspect(f *testing.F) {
	for _, sample := range archivetest.Samples() {
		if len(sample.Data) < 8<<10 {
			f.Add(sample.Data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := Inspect(t.Context(), bytes.NewReader(data)); err != nil {
			require.ErrorAs(t, err, new(Fault))
		} else {
			require.NoError(t, Repack(t.Context(), io.Discard, bytes.NewReader(data)))
		}
	})
}
