//go:build unix

package archive

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/archive/archivetest"
)

func tgzOf(members ...archivetest.Member) []byte {
	return archivetest.Gzip(archivetest.Tar(members...))
}

var formats = map[string]func(...archivetest.Member) []byte{
	"a.tar": archivetest.Tar, "a.tar.gz": tgzOf, "A.TGZ": tgzOf, "a.zip": archivetest.Zip, "a.jar": archivetest.Zip,
}

func unpack(t *testing.T, name string, packed []byte, dir string) error {
	path := filepath.Join(t.TempDir(), "packed")
	require.NoError(t, os.WriteFile(path, packed, 0o600))
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	return Unpack(t.Context(), file, name, dir, Limits{Entries: 6, Bytes: 1000})
}

func TestEveryFormatUnpacks(t *testing.T) {
	for name, pack := range formats {
		dir := filepath.Join(t.TempDir(), "out")
		require.NoError(t, unpack(t, name, pack(
			archivetest.Folder("./"),
			archivetest.Folder("empty/"),
			archivetest.File("lib/naïve.txt", "old"),
			archivetest.File("lib/naïve.txt", "new"),
			archivetest.Link("lib64", "lib"),
			archivetest.Link("bin/python", "/usr/bin/python3"),
		), dir), name)

		assert.DirExists(t, dir+"/empty")
		content, err := os.ReadFile(dir + "/lib64/naïve.txt")
		require.NoError(t, err)
		assert.Equal(t, "new", string(content))
		info, err := os.Stat(dir + "/lib/naïve.txt")
		require.NoError(t, err)
		assert.Equal(t, fs.FileMode(0o500), info.Mode())
		target, err := os.Readlink(dir + "/bin/python")
		require.NoError(t, err)
		assert.Equal(t, "/usr/bin/python3", target)
	}
}

func TestNoEntryLandsOutside(t *testing.T) {
	parent := t.TempDir()
	victim := filepath.Join(parent, "victim")
	require.NoError(t, os.WriteFile(victim, []byte("intact"), 0o600))
	out := filepath.Join(parent, "out")
	check := func(name string, packed []byte) error {
		defer os.RemoveAll(out)
		err := unpack(t, name, packed, out)
		content, _ := os.ReadFile(victim)
		assert.Equal(t, "intact", string(content))
		entries, _ := os.ReadDir(parent)
		assert.Len(t, entries, 2)
		return err
	}
	for name, pack := range formats {
		for _, members := range [][]archivetest.Member{
			{archivetest.File("../victim", "x")},
			{archivetest.File("a/../../new", "x")},
			{archivetest.Link("up", ".."), archivetest.File("up/victim", "x")},
			{archivetest.Link("up", parent), archivetest.Folder("up/new/")},
		} {
			assert.Error(t, check(name, pack(members...)), "%s: %v", name, members)
		}
		assert.NoError(t, check(name, pack(archivetest.File(victim, "lands within the folder"))))
		assert.NoError(t, check(name, pack(archivetest.Link("f", victim), archivetest.File("f", "replaces the link"))))
	}
	assert.Error(t, check("a.tar", archivetest.Tar(archivetest.HardLink("f", "../victim"))))
	assert.NoError(t, check("a.tar", archivetest.Tar(archivetest.File("f", "x"), archivetest.HardLink("g", "f"))))
}

func TestBadArchivesAreRefusedWithTheCause(t *testing.T) {
	file := archivetest.File("f", string(make([]byte, 600)))
	empty := archivetest.File("e", "")
	whole, corrupt := archivetest.Tar(file), tgzOf(file)
	corrupt[len(corrupt)-5]++
	for _, test := range []struct {
		name   string
		packed []byte
		cause  string
	}{
		{"a.rar", whole, "is not a .zip"},
		{"a.zip", whole, "a.zip is a tar archive, though its name says zip"},
		{"a.tgz", whole, "its name says tar.gz"},
		{"a.tgz", corrupt, "invalid checksum"},
		{"a.tar", whole[:700], "a.tar is cut short"},
		{"a.tgz", tgzOf(file, file), "more than 1000 bytes"},
		{"a.zip", archivetest.Zip(file, file), "more than 1000 bytes"},
		{"a.zip", archivetest.Zip(empty, empty, empty, empty, empty, empty, empty), "more than 6 entries"},
	} {
		assert.ErrorContains(t, unpack(t, test.name, test.packed, filepath.Join(t.TempDir(), "out")), test.cause)
	}
}
