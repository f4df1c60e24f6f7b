//go:build unix

package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A member's text is a file's content, or a link's target.
type member struct {
	name string
	kind byte
	text string
}

func tarOf(t *testing.T, members ...member) []byte {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, m := range members {
		header, content := tar.Header{Name: m.name, Typeflag: m.kind, Linkname: m.text, Mode: 0o4777}, ""
		if m.kind == tar.TypeReg {
			header.Linkname, header.Size, content = "", int64(len(m.text)), m.text
		}
		require.NoError(t, w.WriteHeader(&header))
		_, err := io.WriteString(w, content)
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return packed.Bytes()
}

func tgzOf(t *testing.T, members ...member) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(tarOf(t, members...))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.Bytes()
}

func zipOf(t *testing.T, members ...member) []byte {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for _, m := range members {
		header := zip.FileHeader{Name: m.name}
		header.SetMode(map[byte]fs.FileMode{tar.TypeDir: fs.ModeDir, tar.TypeSymlink: fs.ModeSymlink}[m.kind])
		content, err := w.CreateHeader(&header)
		require.NoError(t, err)
		_, err = io.WriteString(content, m.text)
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return packed.Bytes()
}

var formats = map[string]func(*testing.T, ...member) []byte{
	"a.tar": tarOf, "a.tar.gz": tgzOf, "A.TGZ": tgzOf, "a.zip": zipOf, "a.jar": zipOf,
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
		require.NoError(t, unpack(t, name, pack(t,
			member{"./", tar.TypeDir, ""},
			member{"empty/", tar.TypeDir, ""},
			member{"lib/naïve.txt", tar.TypeReg, "old"},
			member{"lib/naïve.txt", tar.TypeReg, "new"},
			member{"lib64", tar.TypeSymlink, "lib"},
			member{"bin/python", tar.TypeSymlink, "/usr/bin/python3"},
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
		for _, members := range [][]member{
			{{"../victim", tar.TypeReg, "x"}},
			{{"a/../../new", tar.TypeReg, "x"}},
			{{victim, tar.TypeReg, "x"}},
			{{"up", tar.TypeSymlink, ".."}, {"up/victim", tar.TypeReg, "x"}},
			{{"up", tar.TypeSymlink, parent}, {"up/new/", tar.TypeDir, ""}},
		} {
			assert.Error(t, check(name, pack(t, members...)), "%s: %v", name, members)
		}
		assert.NoError(t, check(name, pack(t, member{"f", tar.TypeSymlink, victim}, member{"f", tar.TypeReg, "replaces the link"})))
	}
	assert.Error(t, check("a.tar", tarOf(t, member{"f", tar.TypeLink, "../victim"})))
	assert.NoError(t, check("a.tar", tarOf(t, member{"f", tar.TypeReg, "x"}, member{"g", tar.TypeLink, "f"})))
}

func TestBadArchivesAreRefusedWithTheCause(t *testing.T) {
	file := member{"f", tar.TypeReg, string(make([]byte, 600))}
	empty := member{"e", tar.TypeReg, ""}
	whole, corrupt := tarOf(t, file), tgzOf(t, file)
	corrupt[len(corrupt)-5]++
	for _, test := range []struct {
		name   string
		packed []byte
		cause  string
	}{
		{"a.rar", whole, "is not a .zip"},
		{"a.zip", whole, "not a valid zip file"},
		{"a.tgz", whole, "invalid header"},
		{"a.tgz", corrupt, "invalid checksum"},
		{"a.tar", whole[:700], "unexpected EOF"},
		{"a.tar", tarOf(t, member{"pipe", tar.TypeFifo, ""}), `"pipe" is not a file, folder or link`},
		{"a.tgz", tgzOf(t, file, file), "more than 1000 bytes"},
		{"a.zip", zipOf(t, file, file), "more than 1000 bytes"},
		{"a.zip", zipOf(t, empty, empty, empty, empty, empty, empty, empty), "more than 6 entries"},
	} {
		assert.ErrorContains(t, unpack(t, test.name, test.packed, filepath.Join(t.TempDir(), "out")), test.cause)
	}
}
