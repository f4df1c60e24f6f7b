package rotation

import (
	"bytes"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func logFolder(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "stdout"), nil, 0o640))
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o640))
	}
	return folder
}

func open(t *testing.T, folder string, maxSize int64, keep int) *Writer {
	w, err := Open(folder, "stdout", maxSize, keep)
	require.NoError(t, err)
	t.Cleanup(func() { w.Close() })
	return w
}

func write(t *testing.T, w *Writer, text string) {
	n, err := w.Write([]byte(text))
	require.NoError(t, err)
	require.Equal(t, len(text), n)
}

func contents(t *testing.T, folder string) map[string]string {
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		require.NoError(t, err)
		files[entry.Name()] = string(content)
	}
	return files
}

func TestFilesEndAtLineEndsAndTheOldestGo(t *testing.T) {
	folder := logFolder(t, nil)
	write(t, open(t, folder, 10, 2), "one\ntwo\nthree\nfour\nfive\nsix\nseven\neight\n")
	assert.Equal(t, map[string]string{
		"stdout":                         "",
		"stdout.000000000000014":         "four\nfive\n",
		"stdout.000000000000024":         "six\nseven\n",
		"stdout.000000000000034.current": "eight\n",
	}, contents(t, folder))
}

func TestEveryFileHoldsWhatItsNameSays(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		maxSize, keep, endless := 1+random.IntN(400), random.IntN(4), seed%3 == 0
		longest := max(1, maxSize/8)
		if endless {
			longest = 3 * maxSize
		}
		var stream []byte
		for len(stream) < 8*maxSize {
			stream = append(append(stream, bytes.Repeat([]byte{byte('a' + random.IntN(26))}, random.IntN(longest))...), '\n')
		}
		folder := logFolder(t, nil)
		w := open(t, folder, int64(maxSize), keep)
		for done := 0; done < len(stream); {
			n := min(len(stream)-done, 1+random.IntN(1+maxSize>>random.IntN(4)))
			write(t, w, string(stream[done:done+n]))
			done += n
			files, held, first := contents(t, folder), 0, done
			delete(files, "stdout")
			require.LessOrEqual(t, len(files), keep+1, "seed %d", seed)
			for name, content := range files {
				file, ok := Parse(name)
				require.True(t, ok, name)
				require.Equal(t, string(stream[file.Start:][:len(content)]), content, "seed %d", seed)
				require.LessOrEqual(t, len(content), maxSize, "seed %d", seed)
				require.Equal(t, int(file.Start)+len(content) == done, file.Current, "seed %d", seed)
				require.True(t, file.Current || 2*len(content) >= maxSize, "seed %d", seed)
				require.True(t, file.Current || endless || strings.HasSuffix(content, "\n"), "seed %d", seed)
				held, first = held+len(content), min(first, int(file.Start))
			}
			require.Equal(t, done-first, held, "seed %d", seed)
		}
	}
}

func TestAWriterGoesOnFromOneThatWasKilledAsItRotated(t *testing.T) {
	folder := logFolder(t, map[string]string{
		"stdout": "a remark\n", "stdout.000000000000000": "one\n", "stdout.000000000000004.current": "two\n", "stdout.000000000000008.current": "",
	})
	write(t, open(t, folder, 4, 1), "six\n")
	assert.Equal(t, map[string]string{
		"stdout": "a remark\n", "stdout.000000000000004": "two\n", "stdout.000000000000008.current": "six\n",
	}, contents(t, folder))
}

func TestEarlierOutputStaysAtTheStart(t *testing.T) {
	folder := logFolder(t, map[string]string{"stdout": "early\n"})
	write(t, open(t, folder, 100, 1), "late\n")
	assert.Equal(t, map[string]string{"stdout": "", "stdout.000000000000000.current": "early\nlate\n"}, contents(t, folder))
}

func TestANodeMayDeleteFullFiles(t *testing.T) {
	folder := logFolder(t, nil)
	w, full := open(t, folder, 4, 1), regexp.MustCompile(FullFiles)
	for range 4 {
		write(t, w, "one\n")
		for name := range contents(t, folder) {
			if full.MatchString(name) {
				require.NoError(t, os.Remove(filepath.Join(folder, name)))
			}
		}
	}
	assert.Equal(t, map[string]string{"stdout": "", "stdout.000000000000012.current": "one\n"}, contents(t, folder))
}

func TestAWriteGoesOnAfterAFailedRotation(t *testing.T) {
	folder := logFolder(t, nil)
	w, obstacle := open(t, folder, 4, 1), filepath.Join(folder, "stdout.000000000000004.current")
	require.NoError(t, os.Mkdir(obstacle, 0o700))
	n, err := w.Write([]byte("one\ntwo\n"))
	require.Error(t, err)
	require.NoError(t, os.Remove(obstacle))
	write(t, w, "one\ntwo\n"[n:])
	assert.Equal(t, map[string]string{"stdout": "", "stdout.000000000000000": "one\n", "stdout.000000000000004.current": "two\n"}, contents(t, folder))
}

func TestWritesDoNotMix(t *testing.T) {
	folder := logFolder(t, nil)
	w := open(t, folder, 64, 1000)
	var writers sync.WaitGroup
	for i := range 4 {
		writers.Go(func() {
			for range 50 {
				fmt.Fprintf(w, "%d%d%d\n", i, i, i)
			}
		})
	}
	writers.Wait()
	counts := map[string]int{}
	for _, content := range contents(t, folder) {
		for line := range strings.Lines(content) {
			counts[line]++
		}
	}
	assert.Equal(t, map[string]int{"000\n": 50, "111\n": 50, "222\n": 50, "333\n": 50}, counts)
}

func TestMisuseIsRefused(t *testing.T) {
	_, err := Open(t.TempDir(), "stdout", 1, 1)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	_, err = Open(logFolder(t, nil), "stdout", 0, 1)
	assert.ErrorContains(t, err, "cannot keep 1 files of 0 bytes")
	w := open(t, logFolder(t, nil), 1, 1)
	require.NoError(t, w.Close())
	_, err = w.Write([]byte("x"))
	assert.ErrorIs(t, err, fs.ErrClosed)
}

func TestOtherNamesAreNotTakenForRotatedFiles(t *testing.T) {
	for _, name := range []string{"stdout", "stdout.1", "stdout.current", "stdout.+00000000000001", "stdout.-00000000000001", "stdout.0000000000000001", "stdout.99999999999999999999"} {
		_, ok := Parse(name)
		assert.False(t, ok, name)
	}
}

func TestADiscardedStreamKeepsOnlyItsLength(t *testing.T) {
	folder := logFolder(t, map[string]string{"stderr": "not rotated\n"})
	assert.False(t, Used(folder))
	write(t, open(t, folder, 4, 1), "one\ntwo\n")
	assert.True(t, Used(folder))
	for _, name := range []string{"stdout", "stdout", "stderr"} {
		require.NoError(t, Discard(folder, name))
	}
	assert.Equal(t, map[string]string{"stdout": "", "stdout.000000000000008.current": "", "stderr": "not rotated\n"}, contents(t, folder))
}
