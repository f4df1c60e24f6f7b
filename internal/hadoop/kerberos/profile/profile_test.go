package profile

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// inFolderOf moves to a new folder that holds the files.
func inFolderOf(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	}
}

// spellings has texts, and the values that each gives the setting s, b, k.
var spellings = map[string][]string{
	"[s]\nb = {\nk = v\n}\n":                                    {"v"},
	"[s] \r\n\tb={ \r\n\t\tk\t=\tv \r\n\t} text\r\n":            {"v"},
	"[s]\nb =\n  {\nk = v":                                      {"v"},
	"any words } =\n[s]\n# k = no\nb = {\n ; k = no\nk = v\n}":  {"v"},
	"[s]\nb = {\nin = {\nk = no\nin = {\n}\n}\nk = v\n}":        {"v"},
	"[s]\nb = {\nk = 1\nk* = 2\n}*\n[t]\n[s]*\nb = {\nk = 3\n}": {"1", "2", "3"},
	"[s]\nb = {\nk = a = {b} # c\nk = { d\n}":                   {"a = {b} # c", "{ d"},
	"[s]\nb = {\nk = \" a\\t\\\"\\\\\\n\" rest\nk = \"\"\n}":    {" a\t\"\\\n", ""},
	"[s]\nb = {\nk = \"open\n}":                                 {"open"},
	"[s]\nb = {\nK = no\n}\n[S]\nb = {\nk = no\n}":              nil,
	" [s]\nb = {\nk = 2\n}\nwords\n[s]\nb = {\nk = 1\n}":        {"1", "2"},
}

func TestSpellings(t *testing.T) {
	for text, want := range spellings {
		read, err := Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, read.Values("s", "b", "k"), text)
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"[s]\nb = {\n[t]":                       ":3: a section starts inside a block",
		"[s]\n}":                                ":2: this } closes no block",
		"[s":                                    ":1: a section's line",
		"[s]\rk = v\r":                          ":1: the lines end in CR alone",
		"[s] x":                                 ":1: a section's line",
		"[s]\nword":                             ":2: expected NAME = VALUE",
		"[s]\na b = c":                          ":2: expected NAME = VALUE",
		"[s]\nk =\nl = v":                       ":3: the setting on the line before has no value",
		"module /lib/x.so:y":                    ":1: the settings come from a module",
		"include other":                         "must stand alone",
		"[s]\n" + strings.Repeat("b = {\n", 17): ":18: blocks are nested more than 16 deep",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestIncludesAreReadInPlace(t *testing.T) {
	setting := func(value string) string { return "[s]\nk = " + value + "\n" }
	inFolderOf(t, map[string]string{
		"main":     "include first\n" + setting("2") + "includedir d\r\ninclude gone\nincludedir lost\nk = 6\n",
		"first":    setting("1") + "[t]\n",
		"d/a.conf": setting("3"), "d/b_1-x": setting("4"), "d/c.d.conf": setting("5"),
		"d/.hidden.conf": setting("no"), "d/a.conf~": setting("no"), "d/a.rpmsave": setting("no"), "d/inner/a.conf": setting("no"),
	})
	read, err := Load("main")
	require.NoError(t, err)
	assert.Equal(t, []string{"1", "2", "3", "4", "5", "6"}, read.Values("s", "k"))
	assert.Equal(t, []string{"gone", "lost"}, read.Absent)
}

func TestFinalMarksHideLaterFiles(t *testing.T) {
	for first, want := range map[string][]string{
		"[s]\nb = {\nk = 1\n}":  {"1", "2"},
		"[s]*\nb = {\nk = 1\n}": {"1"},
		"[s]\nb* = {\nk = 1\n}": {"1"},
		"[s]\nb = {\nk = 1\n}*": {"1"},
		"[s]\nb = {\nk* = 1\n}": {"1"},
		"[s]\nb = {\nl* = 1\n}": {"2"},
		"[s]*":                  nil,
	} {
		inFolderOf(t, map[string]string{"first": first, "folder/second": "[s]\nb = {\nk = 2\n}"})
		read, err := Load("absent", "first", "folder")
		require.NoError(t, err)
		assert.Equal(t, want, read.Values("s", "b", "k"), first)
	}
}

func TestByteOrderMarksAreDropped(t *testing.T) {
	inFolderOf(t, map[string]string{"utf8": "\xef\xbb\xbf[s]\nk=1", "utf16": "\xff\xfe[\x00s\x00]\x00\n\x00k\x00=\x002\x00"})
	read, err := Load("utf8", "utf16")
	require.NoError(t, err)
	assert.Equal(t, []string{"1", "2"}, read.Values("s", "k"))
}

func TestLoadingIsBounded(t *testing.T) {
	inFolderOf(t, map[string]string{
		"loop": "include loop", "empty": "", "many": strings.Repeat("include empty\n", maxFiles),
		"large": strings.Repeat("#", maxBytes+1), "outer": "include bad", "bad": "[s]\n}",
	})
	for name, want := range map[string]string{"loop": "includes itself", "many": "more than 1000 files", "large": "over 4 MiB", "outer": "bad:2:"} {
		_, err := Load(name)
		assert.ErrorContains(t, err, want)
	}
	_, err := Load("absent", "gone")
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func FuzzTextReadsBackTheSame(f *testing.F) {
	for text := range spellings {
		f.Add(text)
	}
	all := func([]string) bool { return true }
	f.Fuzz(func(t *testing.T, text string) {
		first, err := Parse(text)
		if err != nil {
			return
		}
		second, err := Parse(first.Text(all))
		require.NoError(t, err)
		assert.Equal(t, first.Text(all), second.Text(all))
		assert.Equal(t, first.Values("s", "b", "k"), second.Values("s", "b", "k"))
	})
}
