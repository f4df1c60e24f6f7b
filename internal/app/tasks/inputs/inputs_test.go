package inputs

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func fileWith(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "inputs.txt")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func inputsOf(t testing.TB, text string) *File {
	shipped, _, err := Read(fileWith(t, text))
	require.NoError(t, err)
	defer shipped.Close()
	lines, err := io.ReadAll(shipped)
	require.NoError(t, err)
	inputs, err := Open(fileWith(t, string(lines)))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, inputs.Close()) })
	return inputs
}

func linesOf(t *testing.T, text string) []string {
	inputs := inputsOf(t, text)
	var lines []string
	for task := range inputs.Len() {
		line, err := inputs.Line(task)
		require.NoError(t, err)
		lines = append(lines, string(line))
	}
	return lines
}

func TestInputsAreTheSameHoweverTheFileWasSaved(t *testing.T) {
	want := []string{"café.txt", "  two words\t", `# $HOME "quoted"`}
	clean := strings.Join(want, "\n") + "\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\ufeff" + clean, "CRLF": crlf, "UTF-16": utf16,
		"no final newline": strings.TrimSuffix(clean, "\n"), "blank lines": "\n" + strings.ReplaceAll(clean, "\n", "\n \n"),
	} {
		assert.Equal(t, want, linesOf(t, text), name)
	}
}

func TestUnusualLinesArriveUnchanged(t *testing.T) {
	want := []string{"caf\xe9", strings.Repeat("x", maxLineBytes), "last"}
	assert.Equal(t, want, linesOf(t, strings.Join(want, "\r\n")))
}

func TestBadInputsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"\n\n":       "has no tasks",
		"a\nb\x00\n": "inputs.txt:2: the line holds a NUL byte",
		"a\rb\r":     "inputs.txt:1: the line holds a carriage return",
		"a\n" + strings.Repeat("x", maxLineBytes+1) + "\n": "inputs.txt:2: the line is over the limit of 64 KiB",
		strings.Repeat("x", 3*maxLineBytes):                "inputs.txt:1: the line is over the limit of 64 KiB",
	} {
		_, _, err := Read(fileWith(t, text))
		assert.ErrorContains(t, err, want)
	}
}

func TestBatchesHoldEveryLineOnce(t *testing.T) {
	text := strings.Repeat("short\n", 30_000) + strings.Repeat(strings.Repeat("x", maxLineBytes)+"\n", 3) + "last\n"
	var joined strings.Builder
	require.NoError(t, inputsOf(t, text).Batches(0, func(first int, lines []byte) error {
		assert.Equal(t, strings.Count(joined.String(), "\n"), first)
		joined.Write(lines)
		return nil
	}))
	assert.Equal(t, text, joined.String())
}
