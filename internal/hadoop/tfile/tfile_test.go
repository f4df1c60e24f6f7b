package tfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The fixtures were written by Hadoop 3.5.0: see testdata/Fixtures.java.
func fixture(t testing.TB, compression string) []byte {
	data, err := os.ReadFile("testdata/" + compression + ".tfile")
	require.NoError(t, err)
	return data
}

func index(data []byte) ([]Log, error) { return Index(bytes.NewReader(data), int64(len(data))) }

func TestReadsWhatHadoopWrote(t *testing.T) {
	var counted strings.Builder
	for i := range 40_000 {
		fmt.Fprintf(&counted, "%06d\n", i%1000)
	}
	want := map[string]string{"2/stdout": counted.String(), "2/stderr": "", "3/stdout": "hello\n", "3/stderr": "no newline"}
	for _, compression := range []string{"none", "gz"} {
		data := fixture(t, compression)
		logs, err := index(data)
		require.NoError(t, err)
		require.Len(t, logs, len(want))
		for _, log := range logs {
			text := want[fmt.Sprintf("%d/%s", log.Container.Sequence(), log.Name)]
			require.EqualValues(t, len(text), log.Size)
			for _, offset := range []int{0, 3, 99_990, 131_072, 279_999, 1 << 30} {
				content, err := log.Open(bytes.NewReader(data), int64(offset))
				require.NoError(t, err)
				got, err := io.ReadAll(content)
				require.NoError(t, err)
				assert.True(t, text[min(offset, len(text)):] == string(got), "%s: %s from %d", compression, log.Name, offset)
			}
		}
	}
}

func TestUnsupportedFilesAreNamed(t *testing.T) {
	data := fixture(t, "none")
	newer := bytes.Clone(data)
	newer[len(newer)-len(magic)-3] = 2
	for cause, file := range map[string][]byte{
		"not a TFile":           []byte("an indexed log file"),
		"cut short":             data[:len(data)-1],
		"version 2.0":           newer,
		`compression is "zstd"`: bytes.ReplaceAll(data, []byte("none"), []byte("zstd")),
	} {
		_, err := index(file)
		assert.ErrorIs(t, err, ErrUnsupported)
		assert.ErrorContains(t, err, cause)
	}
}

func TestAFileCutAfterIndexingIsAnError(t *testing.T) {
	data := fixture(t, "none")
	logs, err := index(data)
	require.NoError(t, err)
	content, err := logs[1].Open(bytes.NewReader(data[:200_000]), 0)
	require.NoError(t, err)
	_, err = io.ReadAll(content)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestVLong(t *testing.T) {
	for encoded, want := range map[string]int64{
		"\x7f": 127, "\xe0": -32, "\xcc\x80": 128, "\xcb\xdf": -33, "\xdf\xff": 5119, "\xa8\x14\x00": 5120,
		"\x90\x10\x00\x00": 1 << 20, "\x83\x08\x00\x00\x00": 1 << 27, "\x83\x80\x00\x00\x00": -1 << 31,
		"\x84\x01\x00\x00\x00\x00": 1 << 32, "\x87\x7f\xff\xff\xff\xff\xff\xff\xff": 1<<63 - 1,
	} {
		got, err := readVLong(strings.NewReader(encoded))
		require.NoError(t, err)
		assert.Equal(t, want, got, "%x", encoded)
	}
}

// FuzzIndex checks that whatever is indexed can be read at its stated length, or fails.
func FuzzIndex(f *testing.F) {
	f.Add(fixture(f, "gz"))
	plain := fixture(f, "none")
	f.Add(plain[len(plain)-400:])
	f.Fuzz(func(t *testing.T, data []byte) {
		logs, err := index(data)
		if err != nil {
			return
		}
		for _, log := range logs {
			content, err := log.Open(bytes.NewReader(data), 0)
			require.NoError(t, err)
			if n, err := io.Copy(io.Discard, content); err == nil {
				require.Equal(t, log.Size, n)
			}
		}
	})
}
