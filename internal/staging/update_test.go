package staging

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/archive"
	"github.com/bobbin/bobbin/records"
)

func TestADigestIsTheSameWithOrWithoutAnUpload(t *testing.T) {
	area, dir := openArea(t, sharedFolder(t.TempDir(), "rm"), states{}), t.TempDir()
	var sound, withLink bytes.Buffer
	require.NoError(t, archive.WriteTarGzip(&sound, func(w *tar.Writer) error { return w.WriteHeader(&tar.Header{Name: "empty", Mode: 0o600}) }))
	zipped, link := zip.NewWriter(&withLink), &zip.FileHeader{Name: "link"}
	link.SetMode(os.ModeSymlink | 0o777)
	target, err := zipped.CreateHeader(link)
	require.NoError(t, err)
	_, _ = io.WriteString(target, "elsewhere")
	require.NoError(t, zipped.Close())
	plain, repacked := write(t, filepath.Join(dir, "plain"), "plain"), write(t, filepath.Join(dir, "links.zip"), withLink.String())
	write(t, filepath.Join(dir, "sound.tgz"), sound.String())
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	files := []File{
		{Name: "plain", Source: plain}, {Name: "text", Content: []byte("plain")}, {Name: "read", Reader: strings.NewReader("plain")},
		{Name: "download", Source: server.URL + "/plain"}, {Name: "downloaded archive", Source: server.URL + "/sound.tgz", Archive: true},
		{Name: "archive", Source: filepath.Join(dir, "sound.tgz"), Archive: true}, {Name: "repacked", Source: repacked, Archive: true},
		{Name: "folder", Source: dir}, {Name: "in place", Source: "file://" + plain}, {Name: "copied", Source: "file://" + repacked, Archive: true},
		{Name: "cloud", Source: "s3a://bucket/key", Size: 3, Modified: time.UnixMilli(1)},
	}
	m, err := area.Stage(t.Context(), app(1), Shipment{Files: files})
	require.NoError(t, err)
	later, err := area.NewUpdate(app(1), 0).Stage(t.Context(), files)
	require.NoError(t, err)
	for i, file := range files {
		digest, err := area.Digest(t.Context(), file)
		require.NoError(t, err)
		assert.Equal(t, digest, m.Digests[file.Name], file.Name)
		assert.Equal(t, digest, later[i].Digest, file.Name)
	}
	assert.Equal(t, m.Digests["plain"], m.Digests["download"], "where it was read from does not count")
	assert.NotEqual(t, m.Digests["plain"], m.Digests["archive"])
	assert.Regexp(t, `links\.zip\.tar\.gz$`, m.Files["copied"].URL)
	assert.NotContains(t, string(m.ForWorkers()), m.Digests["plain"])
}

func TestAFoldersDigestCoversWhatAContainerSees(t *testing.T) {
	digestAfter := func(change func(dir string) error) string {
		dir := t.TempDir()
		write(t, filepath.Join(dir, "bin", "tool"), "tool")
		require.NoError(t, os.Symlink("bin/tool", filepath.Join(dir, "link")))
		require.NoError(t, change(dir))
		digest, err := localDigest(t.Context(), dir)
		require.NoError(t, err)
		return digest
	}
	original := digestAfter(func(string) error { return nil })
	assert.Equal(t, original, digestAfter(func(dir string) error { return os.Chtimes(dir+"/bin/tool", time.Time{}, time.Unix(1, 0)) }))
	assert.Equal(t, original, digestAfter(func(dir string) error { return os.Chmod(dir+"/bin/tool", 0o700) }))
	for name, change := range map[string]func(dir string) error{
		"name":       func(dir string) error { return os.Rename(dir+"/bin/tool", dir+"/bin/loot") },
		"content":    func(dir string) error { return os.WriteFile(dir+"/bin/tool", []byte("loot"), 0) },
		"executable": func(dir string) error { return os.Chmod(dir+"/bin/tool", 0o644) },
		"folder":     func(dir string) error { return os.Mkdir(dir+"/empty", 0o700) },
		"link": func(dir string) error {
			require.NoError(t, os.Remove(dir+"/link"))
			return os.Symlink("bin", dir+"/link")
		},
	} {
		assert.NotEqual(t, original, digestAfter(change), name)
	}
}

func TestOnlyFilesThatCanNeverBeNeededAreRemoved(t *testing.T) {
	checkRemovalOfUnneededFiles(t, openArea(t, sharedFolder(t.TempDir(), "rm"), states{}))
}

func checkRemovalOfUnneededFiles(t *testing.T, area *Area) {
	folder, shared := area.Folder(app(1)), write(t, filepath.Join(t.TempDir(), "shared"), "")
	m, err := area.Stage(t.Context(), app(1), Shipment{Files: []File{
		{Name: "services/own"}, {Name: "shared", Source: shared}, {Name: "also", Source: shared, WorkersOnly: true},
		{Name: "old", WorkersOnly: true}, {Name: "kept", WorkersOnly: true}, {Name: "in place", Source: "file://" + shared, WorkersOnly: true},
	}})
	require.NoError(t, err)
	upload := func(after int, name string) records.LaunchFile {
		shipped, err := area.NewUpdate(app(1), after).Stage(t.Context(), []File{{Name: name}})
		require.NoError(t, err)
		return shipped[0].File
	}
	current, coming := upload(1, "current"), upload(2, "coming")
	upload(1, "refused")
	require.NoError(t, folder.WriteFile(t.Context(), "update-notes", nil))

	require.NoError(t, folder.RemoveUnneeded(t.Context(), m, map[string]bool{m.Files["kept"].URL: true, current.URL: true}, 2))
	assert.ElementsMatch(t, []string{
		manifestName, "file-0-own", "file-1-shared", "file-4-kept", lastPart(current.URL), lastPart(coming.URL), "update-notes",
	}, namesIn(t, folder))
	assert.FileExists(t, shared)
}

func TestAFailedOrDiscardedUpdateLeavesOnlyOthersFiles(t *testing.T) {
	area := openArea(t, sharedFolder(t.TempDir(), "rm"), states{})
	_, err := area.Stage(t.Context(), app(1), Shipment{})
	require.NoError(t, err)
	rival, err := area.NewUpdate(app(1), 0).Stage(t.Context(), []File{{Name: "x"}})
	require.NoError(t, err)

	_, err = area.NewUpdate(app(1), 0).Stage(t.Context(), []File{{Name: "x"}, {Name: "bad", Content: []byte("text"), Archive: true}})
	require.Error(t, err)
	refused := area.NewUpdate(app(1), 0)
	_, err = refused.Stage(t.Context(), []File{{Name: "x"}})
	require.NoError(t, err)
	refused.Discard(t.Context())
	assert.Equal(t, []string{manifestName, lastPart(rival[0].File.URL)}, namesIn(t, area.Folder(app(1))))
}

func namesIn(t *testing.T, folder *Folder) (names []string) {
	entries, err := folder.List(t.Context())
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
