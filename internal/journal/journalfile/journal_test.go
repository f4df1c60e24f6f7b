package journalfile

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/journal"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

func localFolder(t *testing.T) (*staging.Folder, string) {
	dir := t.TempDir()
	manifest := staging.Manifest{Cluster: site.YARN, HadoopConf: map[string]string{"fs.defaultFS": "file:///"}, Folder: filesystem.LocalURL(dir)}
	folder, err := manifest.OpenFolder()
	require.NoError(t, err)
	return folder, dir
}

func open(t *testing.T, folder Folder, attempt int) (*Journal, map[string]string) {
	t.Helper()
	j, saved, err := Open(t.Context(), folder, attempt, hclog.NewNullLogger())
	require.NoError(t, err)
	t.Cleanup(j.Close)
	text := map[string]string{}
	for key, value := range saved {
		text[key] = string(value)
	}
	return j, text
}

func names(t *testing.T, dir string) []string {
	found, err := fs.Glob(os.DirFS(dir), "*")
	require.NoError(t, err)
	return found
}

func TestNextAttemptReadsWhatWasDurable(t *testing.T) {
	folder, dir := localFolder(t)
	first, saved := open(t, folder, 1)
	assert.Empty(t, saved)
	require.NoError(t, first.Write(t.Context(), journal.Set("a", 1), journal.Set("line\n\"é", "x\ny")))
	require.NoError(t, first.Write(t.Context(), journal.Set("b", 2), journal.Delete("a")))

	second, saved := open(t, folder, 2)
	want := map[string]string{"b": "2", "line\n\"é": `"x\ny"`}
	assert.Equal(t, want, saved)
	require.NoError(t, second.Write(t.Context(), journal.Set("b", 2)))
	assert.Equal(t, []string{"journal-000002-000001.jsonl"}, names(t, dir))

	_, saved = open(t, folder, 3)
	assert.Equal(t, want, saved)
}

func TestEarlierAttemptIsFenced(t *testing.T) {
	folder, _ := localFolder(t)
	first, _ := open(t, folder, 1)
	require.NoError(t, first.Write(t.Context(), journal.Set("a", 1)))
	second, _ := open(t, folder, 2)
	require.NoError(t, second.Write(t.Context(), journal.Set("a", 2)))

	require.ErrorIs(t, first.Write(t.Context(), journal.Set("a", "stale")), ErrFenced)
	require.ErrorIs(t, first.Write(t.Context(), journal.Set("b", "stale")), ErrFenced)

	_, saved := open(t, folder, 4)
	assert.Equal(t, map[string]string{"a": "2"}, saved)
	_, _, err := Open(t.Context(), folder, 3, hclog.NewNullLogger())
	require.ErrorIs(t, err, ErrFenced)
}

func TestNoAcknowledgedWriteIsLostInATakeOver(t *testing.T) {
	for range 20 {
		folder, _ := localFolder(t)
		first, _ := open(t, folder, 1)
		require.NoError(t, first.Write(t.Context(), journal.Set("n", 0)))
		acknowledged := 0
		var writer sync.WaitGroup
		writer.Go(func() {
			for first.Write(t.Context(), journal.Set("n", acknowledged+1)) == nil {
				acknowledged++
			}
		})
		_, saved := open(t, folder, 2)
		writer.Wait()
		read, err := strconv.Atoi(saved["n"])
		require.NoError(t, err)
		require.GreaterOrEqual(t, read, acknowledged)
	}
}

func TestReadsVersion1CutAtAnyByte(t *testing.T) {
	const name = "journal-000001-000002.jsonl"
	whole, err := os.ReadFile(filepath.Join("testdata", "v1", name))
	require.NoError(t, err)
	byLines := []map[string]string{{"old": "0"}, {"old": "0"}, {"a": "1", "b": `{"c":"two"}`}, {"b": `{"c":"two"}`, "d": "[3]"}}
	for length := range len(whole) + 1 {
		folder, dir := localFolder(t)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "journal-000001-000001.jsonl"), []byte("{\"version\":1}\n{\"old\":0}\n"), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), whole[:length], 0o600))
		j, saved := open(t, folder, 2)
		j.Close()
		assert.Equal(t, byLines[strings.Count(string(whole[:length]), "\n")], saved, "cut at %d", length)
	}
}

func TestRefusesWhatItCannotRead(t *testing.T) {
	for content, want := range map[string]string{
		"{\"version\":2}\n{}\n":           "it has version 2, and this bobbin reads up to 1",
		"{}\n{}\n":                        "does not start with a version",
		"{\"version\":1}\n{}\n{\"a\n{}\n": "line 3 is damaged",
	} {
		folder, dir := localFolder(t)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "journal-000001-000001.jsonl"), []byte(content), 0o600))
		_, _, err := Open(t.Context(), folder, 2, hclog.NewNullLogger())
		assert.ErrorContains(t, err, want)
	}
}

func TestSizeFollowsContentNotHistory(t *testing.T) {
	folder, dir := localFolder(t)
	j, _ := open(t, folder, 1)
	value := json.RawMessage(`"` + strings.Repeat("x", 1<<20) + `"`)
	for i := range 12 {
		require.NoError(t, j.Write(t.Context(), journal.Change{Key: "big", Value: value}, journal.Set("n", i)))
	}
	require.Equal(t, []string{"journal-000001-000003.jsonl"}, names(t, dir))
	_, saved := open(t, folder, 2)
	assert.Equal(t, "11", saved["n"])
}

// flakyFolder has its writers call sync before each real one.
type flakyFolder struct {
	Folder
	sync func() error
}

type flakyWriter struct {
	filesystem.Writer
	sync func() error
}

func (f flakyFolder) Create(ctx context.Context, name string) (filesystem.Writer, error) {
	file, err := f.Folder.Create(ctx, name)
	return flakyWriter{file, f.sync}, err
}

func (w flakyWriter) Sync() error { return errors.Join(w.sync(), w.Writer.Sync()) }

func TestRidesOutFailedSyncsButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder, dir := localFolder(t)
		var failures atomic.Int32
		broken := errors.New("data node gone")
		j, _ := open(t, flakyFolder{folder, func() error {
			if failures.Add(-1) >= 0 {
				return broken
			}
			return nil
		}}, 1)
		require.NoError(t, j.Write(t.Context(), journal.Set("a", 1)))
		failures.Store(3)
		require.NoError(t, j.Write(t.Context(), journal.Set("b", 2)))
		failures.Store(math.MaxInt32)
		began := time.Now()
		require.ErrorIs(t, j.Write(t.Context(), journal.Set("b", 2)), broken)
		assert.Equal(t, 15*time.Minute, time.Since(began))
		assert.Len(t, names(t, dir), 2, "the last good segment, and that of the last try")

		_, saved := open(t, folder, 2)
		assert.Equal(t, map[string]string{"a": "1", "b": "2"}, saved)
	})
}

// absentFolder can list and create files but not read them until a given time, like an HDFS whose
// data node is away.
type absentFolder struct {
	Folder
	until time.Time
}

func (f absentFolder) Open(ctx context.Context, name string) (filesystem.Reader, error) {
	file, err := f.Folder.Open(ctx, name)
	if time.Now().Before(f.until) {
		file = absentReader{file}
	}
	return file, err
}

type absentReader struct{ filesystem.Reader }

func (absentReader) Read([]byte) (int, error) { return 0, records.ErrUnavailable }

func TestATakeOverWaitsOutAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder, dir := localFolder(t)
		first, _ := open(t, folder, 1)
		require.NoError(t, first.Write(t.Context(), journal.Set("a", 1)))

		second, saved := open(t, absentFolder{folder, time.Now().Add(14 * time.Minute)}, 2)
		assert.Equal(t, map[string]string{"a": "1"}, saved)
		require.NoError(t, second.Write(t.Context()))
		assert.Equal(t, []string{"journal-000002-000001.jsonl"}, names(t, dir))
		_, saved = open(t, folder, 3)
		assert.Equal(t, map[string]string{"a": "1"}, saved)
	})
}
