package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnyDescriptionBecomesAPythonVersion(t *testing.T) {
	for described, want := range map[string]string{
		"v1.2.0":                    "1.2.0",
		"2026.01.5":                 "2026.1.5",
		"v1.2.0-dirty":              "1.2.0+dirty",
		"v1.2.0-15-g0123abc-dirty":  "1.2.0.post15+g0123abc.dirty",
		"v1.2.0-RC.1":               "1.2.0rc1",
		"v1.2.0-beta-3-gabcdef0":    "1.2.0b0.post3+gabcdef0",
		"v1.2.0-alpha.2-3-gabcdef0": "1.2.0a2.post3+gabcdef0",
		"v1.2.0-backport":           "1.2.0+backport",
		"2b21c62":                   "0+2b21c62",
		"0123456-dirty":             "0+123456.dirty",
		"nightly/Été_1-4-gabcdef0":  "0+nightly.t.1.4.gabcdef0",
		"":                          "0",
	} {
		assert.Equal(t, want, pythonVersion(described), described)
	}
}

func TestAWheelHoldsItsProgramsAndRecordsEveryFile(t *testing.T) {
	w := wheel{version: "1.2", platforms: []string{"one", "two"}, programs: []file{{name: "bobbin", content: []byte("abc")}}}
	assert.Equal(t, "bobbin_unlisted-1.2-py3-none-one.two.whl", w.fileName())
	var packed bytes.Buffer
	require.NoError(t, w.write(&packed))
	archive, err := zip.NewReader(bytes.NewReader(packed.Bytes()), int64(packed.Len()))
	require.NoError(t, err)
	read := func(name string) string {
		content, err := fs.ReadFile(archive, "bobbin_unlisted-1.2.dist-info/"+name)
		require.NoError(t, err)
		return string(content)
	}
	assert.Contains(t, read("WHEEL"), "Tag: py3-none-one\nTag: py3-none-two\n")
	assert.Equal(t, fs.FileMode(0o755), archive.File[0].Mode())
	record := strings.Fields(read("RECORD"))
	require.Len(t, record, len(archive.File))
	assert.Equal(t, "bobbin_unlisted-1.2.data/scripts/bobbin,sha256=ungWv48Bz-pBQUDeXa4iI7ADYaOWF3qctBD_YfIAFa0,3", record[0])
	for i, entry := range archive.File {
		assert.True(t, strings.HasPrefix(record[i], entry.Name+","), entry.Name)
		assert.True(t, entry.Modified.Equal(fileTime), entry.Name)
	}
}
