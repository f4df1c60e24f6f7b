package staging

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/archive"
	"github.com/bobbin/bobbin/internal/archive/archivetest"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/records"
)

// everyWayToShip returns one archive as a local file, as content, as a reader and as a download.
func everyWayToShip(t *testing.T, name string, data []byte) []File {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) }))
	t.Cleanup(server.Close)
	return []File{
		{Name: "local", Source: write(t, filepath.Join(t.TempDir(), name), string(data)), Archive: true},
		{Name: "content", Content: data, Archive: true},
		{Name: "reader", Reader: bytes.NewBuffer(data), Archive: true},
		{Name: "download", Source: server.URL + "/" + name + "?key=private", Archive: true},
	}
}

func requireNodesCanUnpack(t *testing.T, file records.LaunchFile) {
	report, err := archive.Inspect(t.Context(), strings.NewReader(content(t, file)))
	require.NoError(t, err)
	require.Equal(t, archive.Report{Format: archive.FormatByName(file.URL), Portable: true}, report, file.URL)
	require.True(t, file.Archive)
}

func TestAnArchiveIsStagedSoThatNodesCanUnpackIt(t *testing.T) {
	for _, sample := range archivetest.Samples() {
		area, files := openArea(t, sharedFolder(t.TempDir(), "rm"), states{}), everyWayToShip(t, sample.Name, sample.Data)
		m, err := area.Stage(t.Context(), app(1), Shipment{Files: append(files, File{Name: "data", Source: files[0].Source})})
		require.NoError(t, err, sample.Name)
		for _, file := range files {
			requireNodesCanUnpack(t, m.Files[file.Name])
			assert.Equal(t, sample.Portable, content(t, m.Files[file.Name]) == string(sample.Data), "%s is repacked only if it must be", sample.Name)
		}
		assert.Equal(t, string(sample.Data), content(t, m.Files["data"]), "as a plain file, %s is unchanged", sample.Name)
		staged, err := os.ReadDir(area.Folder(app(1)).path)
		require.NoError(t, err)
		assert.Len(t, staged, len(m.Files)+1, "only the manifest lies beside the files of %s", sample.Name)
	}
}

func TestABrokenArchiveIsNamedAndNothingIsStaged(t *testing.T) {
	area := openArea(t, sharedFolder(t.TempDir(), "rm"), states{})
	for _, broken := range archivetest.BrokenSamples() {
		for _, file := range everyWayToShip(t, broken.Name, broken.Data) {
			_, err := area.Stage(t.Context(), app(1), Shipment{Files: []File{file}})
			require.ErrorIs(t, err, records.ErrInvalid, broken.Name)
			assert.ErrorContains(t, err, broken.Fault)
			assert.ErrorContains(t, err, `"`+file.Name+`": `+WithoutCredentials(file.Source))
			assert.NotContains(t, err.Error(), "private")
			assert.NoDirExists(t, area.Folder(app(1)).path)
		}
	}
}

func TestARemoteArchiveIsCopiedOnlyIfNodesNeedThat(t *testing.T) {
	stage := func(name string, data []byte) (string, records.LaunchFile, error) {
		location := filesystem.LocalURL(write(t, filepath.Join(t.TempDir(), name), string(data)))
		area := openArea(t, sharedFolder(t.TempDir(), "rm"), states{})
		m, err := area.Stage(t.Context(), app(1), Shipment{Files: []File{{Name: "e", Source: location, Archive: true, Visibility: records.VisibilityPublic}}})
		if err != nil {
			return location, records.LaunchFile{}, err
		}
		return location, m.Files["e"], nil
	}
	file := archivetest.File("f", "x")
	for name, data := range map[string][]byte{"a.tar": archivetest.Tar(file), "A.ZIP": archivetest.Zip(file)} {
		location, staged, err := stage(name, data)
		require.NoError(t, err)
		assert.Equal(t, location, staged.URL)
		assert.Equal(t, records.VisibilityPublic, staged.Visibility)
		requireNodesCanUnpack(t, staged)
	}
	for name, data := range map[string][]byte{"a.tgz": archivetest.Tar(file), "a": archivetest.Tar(file), "a.zip": archivetest.Zip(archivetest.Link("l", "f"))} {
		_, staged, err := stage(name, data)
		require.NoError(t, err)
		assert.Equal(t, records.VisibilityPrivate, staged.Visibility)
		requireNodesCanUnpack(t, staged)
	}
	location, _, err := stage("a.zip", []byte("<html>"))
	assert.ErrorContains(t, err, location+" is an HTML page")
	location, _, err = stage("small.tar", archivetest.Tar(file)[:600])
	assert.ErrorContains(t, err, location+" is cut short")
	location, staged, err := stage("large.tar", archivetest.Tar(archivetest.File("f", strings.Repeat("x", 6<<20)))[:5<<20])
	require.NoError(t, err, "only the start of a large one is read")
	assert.Equal(t, location, staged.URL)
}

func TestAReaderIsWholeAgainForTheNextTry(t *testing.T) {
	area := openArea(t, sharedFolder(t.TempDir(), "rm"), states{})
	shipment := Shipment{Files: []File{{Name: "inputs", Reader: strings.NewReader("a\nb\n")}}}
	for try := range int32(2) {
		m, err := area.Stage(t.Context(), app(try), shipment)
		require.NoError(t, err)
		assert.Equal(t, "a\nb\n", content(t, m.Files["inputs"]))
	}
}
