package compatibility

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// formats says where, in a release's folder, the files of each stored format are.
var formats = map[string]string{
	"journal":          "staging/journal-*.jsonl",
	"stored spec":      "staging/file-*-.bobbin-spec.json",
	"staging manifest": "staging/application.json",
	"address file":     "staging/address-*.json",
	"container list":   "cluster/logs/*/*/containers.jsonl",
	"task index":       "cluster/logs/*/*/tasks.jsonl",
	"service log":      "cluster/logs/*/*/services.jsonl",
	"results":          "results/.bobbin/claim-*/records/*/*",
	"key record":       "keys/*/*/record.json",
	"cluster store":    "cluster/applications.db",
	"site registry":    "registry/*.json",
}

// laterFormats names, for a release, the formats that came after it.
var laterFormats = map[string][]string{"e9e2765": {"service log", "results", "key record"}}

// forEachRelease runs a test on the folder of each release in CHANGELOG.md.
func forEachRelease(t *testing.T, test func(t *testing.T, folder string)) {
	releases := releasesIn(readFile(t, changelogFile))
	require.NotEmpty(t, releases, "CHANGELOG.md names no release")
	for _, release := range releases {
		t.Run(release, func(t *testing.T) {
			folder, err := filepath.Abs(filepath.Join(releaseFolder, release))
			require.NoError(t, err)
			require.DirExists(t, folder, "Make it with testdata/release/capture.sh, as docs/development.md describes.")
			test(t, folder)
		})
	}
}

// missingFormats returns the formats of which a release's folder has no file with anything in it.
func missingFormats(folder fs.FS) (missing []string) {
	for _, format := range slices.Sorted(maps.Keys(formats)) {
		files, _ := fs.Glob(folder, formats[format]) // A bad pattern matches nothing.
		if !slices.ContainsFunc(files, func(file string) bool {
			info, err := fs.Stat(folder, file)
			return err == nil && info.Size() > 0
		}) {
			missing = append(missing, format)
		}
	}
	return missing
}

func TestEachReleaseKeepsEveryFormat(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, folder string) {
		assert.ElementsMatch(t, laterFormats[filepath.Base(folder)], missingFormats(os.DirFS(folder)), "%s lacks these formats", folder)
	})

	entries, err := os.ReadDir(releaseFolder)
	require.NoError(t, err)
	releases := releasesIn(readFile(t, changelogFile))
	for _, entry := range entries {
		if entry.IsDir() {
			assert.Contains(t, releases, entry.Name(), "No test opens a folder whose release has no heading in CHANGELOG.md.")
		}
	}
}

func TestAMissingOrEmptyFormatIsNoticed(t *testing.T) {
	t.Parallel()
	some := &fstest.MapFile{Data: []byte("{}")}
	assert.Equal(t, []string{"cluster store", "journal", "key record", "results", "service log", "task index"}, missingFormats(fstest.MapFS{
		"staging/journal-1-1.jsonl":         {},
		"staging/file-0-.bobbin-spec.json":  some,
		"staging/application.json":          some,
		"staging/address-1.json":            some,
		"cluster/logs/a/b/containers.jsonl": some,
		"registry/a.json":                   some,
	}))
}
