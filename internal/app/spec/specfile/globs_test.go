package specfile

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/app/spec"
)

func globFolder(t *testing.T) string {
	return folderWith(t, "data/a.csv", "data/b.csv", "data/.c.csv", "data/env.tar.gz", "data/sub/a.csv", "x[1].txt", "x1.txt", "[old]/d.csv")
}

func TestGlobsMatchAsInAShell(t *testing.T) {
	dir := globFolder(t)
	for files, want := range map[string][]string{
		"['data/*.csv']":             {"a.csv", "b.csv"},
		"['data/.*']":                {".c.csv"},
		"['data/[!a].csv']":          {"b.csv"},
		"['*/*/?.csv']":              {"a.csv"},
		"['data/*/']":                {"sub"},
		"['x[1].txt']":               {"x[1].txt"},
		"['x[0-9].txt']":             {"x1.txt"},
		"['[old]/*']":                {"d.csv"},
		"['data/*.csv', data/a.csv]": {"a.csv", "b.csv"},
		"['hdfs:///data/*.csv']":     {"*.csv"},
	} {
		s, _ := parse(t, withService("files: "+files), Options{Dir: dir})
		assert.Equal(t, want, slices.Sorted(maps.Keys(s.Services["a"].Files)), files)
	}
}

func TestAGlobsOneMatchTakesTheEntrysNameAndKeys(t *testing.T) {
	dir := globFolder(t)
	s, _ := parse(t, "master: {script: x, files: {env: {source: 'data/*.tar.gz', visibility: private}}}", Options{Dir: dir})
	want := spec.File{Source: filepath.Join(dir, "data", "env.tar.gz"), Type: spec.TypeArchive, Visibility: spec.VisibilityPrivate}
	assert.Equal(t, map[string]spec.File{"env": want}, s.Master.Files)
}

func TestBadGlobsAreRefused(t *testing.T) {
	dir := globFolder(t)
	in := func(path string) string { return filepath.Join(dir, path) }
	for files, want := range map[string]string{
		"['data/*.tsv']":               in("data/*.tsv") + " matches no file",
		"[data/absent]":                in("data/absent") + " does not exist",
		"['data/[a']":                  "is not a valid glob",
		"['**/a.csv']":                 "** is not supported",
		"{in: 'data/*.csv'}":           "matches 2 files, which cannot share one name",
		"['data/*.csv', 'data/sub/*']": `two files are named "a.csv": ` + in("data/a.csv") + " and " + in("data/sub/a.csv"),
	} {
		problems := problemsOf(t, withService("files: "+files), Options{Dir: dir})
		if assert.Len(t, problems, 1, files) {
			assert.Contains(t, problems[0].Message, want)
		}
	}
}

func TestAGlobHasALimit(t *testing.T) {
	var names []string
	for i := range MaxMatches + 1 {
		names = append(names, strconv.Itoa(i))
	}
	_, err := ExpandFile(spec.File{Source: "*"}, false, folderWith(t, names...))
	assert.ErrorContains(t, err, "more than the limit of 1000 files")
}
