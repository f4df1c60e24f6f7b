package ifile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

var testApp = records.ApplicationID{ClusterTime: 1700000000000, Sequence: 1}

// Hadoop 2.10.2 wrote hadoop2.ifile, and 3.5.0 the other fixtures: see testdata/Fixtures.java.
func fixture(t testing.TB, name string) []byte {
	data, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return data
}

func index(data []byte) ([]Log, error) {
	return Index(bytes.NewReader(data), int64(len(data)), testApp)
}

func read(log Log, data []byte, offset int) (string, error) {
	content, err := log.Open(bytes.NewReader(data), int64(offset))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(content)
	return string(text), err
}

func TestReadsWhatHadoopWrote(t *testing.T) {
	for name, lines := range map[string]int{"none.ifile": 1_000, "gz.ifile": 40_000, "hadoop2.ifile": 40_000} {
		var counted strings.Builder
		for i := range lines {
			fmt.Fprintf(&counted, "%06d\n", i%1000)
		}
		want := map[string]string{"2/stdout": counted.String(), "2/stderr": "", "3/stdout": "hello\n", "3/stderr": "no newline", "3/é€🧵.log": "named\n"}
		data := fixture(t, name)
		logs, err := index(data)
		require.NoError(t, err, name)
		require.Len(t, logs, len(want))
		for _, log := range logs {
			text, known := want[fmt.Sprintf("%d/%s", log.Container.Sequence(), log.Name)]
			require.True(t, known, log.Name)
			require.EqualValues(t, len(text), log.Size)
			assert.False(t, log.Modified.After(log.Uploaded) || log.Modified.Unix() == 0, "modified at %v", log.Modified)
			for _, offset := range []int{0, 3, 6_999, 131_072, 279_999, 1 << 30} {
				got, err := read(log, data, offset)
				require.NoError(t, err)
				assert.True(t, text[min(offset, len(text)):] == got, "%s: %s from %d", name, log.Name, offset)
			}
		}
	}
}

func TestEveryStateOfARollingFile(t *testing.T) {
	data := fixture(t, "rolling.ifile")
	var finishedAt []int64
	var stdout []string
	for size := range len(data) + 1 {
		logs, err := index(data[:size])
		if err != nil {
			require.ErrorIs(t, err, ErrUnfinished, "at %d bytes", size)
			continue
		}
		finishedAt, stdout = append(finishedAt, int64(size)), nil
		require.Len(t, logs, 3*len(finishedAt))
		for _, log := range slices.DeleteFunc(logs, func(log Log) bool { return log.Name != "stdout" }) {
			text, err := read(log, data, 0)
			require.NoError(t, err)
			stdout = append(stdout, text)
		}
	}
	require.Equal(t, []string{"one\n", "one\ntwo\n", "one\ntwo\nthree\n"}, stdout)

	note := fixture(t, "rolling.checksum")
	name, size, err := ParseChecksum(note)
	require.NoError(t, err)
	assert.Regexp(t, `^n1_8041_\d{13}$`, name)
	assert.Equal(t, finishedAt[1], size)
	for size := range len(note) {
		_, _, err := ParseChecksum(note[:size])
		assert.ErrorIs(t, err, ErrUnfinished)
	}
}

func TestFilesThatCannotBeReadSayWhy(t *testing.T) {
	data := fixture(t, "none.ifile")
	replaced := func(from, to string) []byte { return bytes.ReplaceAll(data, []byte(from), []byte(to)) }
	withIndexSize := func(size uint32) []byte {
		changed := bytes.Clone(data)
		binary.BigEndian.PutUint32(changed[len(data)-markSize-4:], size)
		return changed
	}
	for cause, file := range map[string][]byte{
		"not an IFile":                 []byte("some other format"),
		`compression is "zstd"`:        replaced("none", "zstd"),
		"version 2":                    replaced("xp\x00\x00\x00\x01", "xp\x00\x00\x00\x02"),
		"has no startIndex":            replaced("startIndex", "startPlace"),
		"has no logMetas":              replaced("ArrayList", "OtherList"),
		"index lies outside":           withIndexSize(1 << 31),
		"not a serialized Java object": withIndexSize(100),
		"000002 lies outside":          replaced("\x00\x00\x00\x00\x00\x00\x1b\x58", "\x00\x00\x00\x00\x00\x01\x1b\x58"),
	} {
		_, err := index(file)
		assert.ErrorContains(t, err, cause)
	}
	_, err := Index(bytes.NewReader(data), int64(len(data)), records.ApplicationID{ClusterTime: 1, Sequence: 1})
	assert.ErrorIs(t, err, ErrOtherFormat)
}

func TestAnIndexCannotLoopOrNestWithoutEnd(t *testing.T) {
	const (
		header = "\xac\xed\x00\x05"
		// An object of a class with no fields, which goes on with items.
		list = "sr\x00\x01L\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00xp"
	)
	for cause, stream := range map[string]string{
		"nested more than":             header + strings.Repeat(list, 1000),
		"no earlier string or class":   header + list + "q\x00\x7e\x00\x01x",
		io.ErrUnexpectedEOF.Error():    header + list,
		"an object has no class":       header + "sp",
		"no value that an index uses ": header + "u",
	} {
		_, err := readJava(bufio.NewReader(strings.NewReader(stream)))
		assert.ErrorContains(t, err, cause)
	}
}

func TestAFileCutAfterIndexingIsAnError(t *testing.T) {
	for _, name := range []string{"none.ifile", "gz.ifile"} {
		data := fixture(t, name)
		logs, err := index(data)
		require.NoError(t, err)
		long := logs[slices.IndexFunc(logs, func(log Log) bool { return log.Size > 1000 })]
		_, err = read(long, data[:long.start+500], 0)
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	}
}

// FuzzIndex checks that whatever is indexed can be read at its stated length, or fails. It makes the
// file from its logs and its index, so that no change is wasted on the marks.
func FuzzIndex(f *testing.F) {
	var mark []byte
	for _, name := range []string{"gz.ifile", "hadoop2.ifile", "rolling.ifile"} {
		data := fixture(f, name)
		indexEnd := len(data) - markSize - 4
		indexStart := indexEnd - int(binary.BigEndian.Uint32(data[indexEnd:]))
		mark = data[:markSize]
		f.Add(data[markSize:indexStart], data[indexStart:indexEnd])
	}
	f.Fuzz(func(t *testing.T, contents, serialized []byte) {
		data := slices.Concat(mark, contents, serialized, binary.BigEndian.AppendUint32(nil, uint32(len(serialized))), mark)
		logs, err := index(data)
		if err != nil {
			return
		}
		for _, log := range logs {
			if text, err := read(log, data, 0); err == nil {
				require.EqualValues(t, log.Size, len(text))
			}
		}
	})
}
