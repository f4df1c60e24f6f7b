package filesystem

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/records"
)

func put(t *testing.T, files FS, name, content string) {
	t.Helper()
	require.NoError(t, Write(t.Context(), files, name, 0o600, func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	}))
}

func get(t *testing.T, files FS, name string) string {
	t.Helper()
	data, err := ReadFile(t.Context(), files, name)
	require.NoError(t, err)
	return string(data)
}

// contract is what staging relies on from any filesystem. other is a second client of it.
var contract = map[string]func(t *testing.T, files, other FS, dir string){
	"folders are private and list in order": func(t *testing.T, files, _ FS, dir string) {
		put(t, files, dir+"/b é", "two")
		put(t, files, dir+"/a", "")
		entries, err := files.List(t.Context(), dir)
		require.NoError(t, err)
		require.Len(t, entries, 2)
		assert.Equal(t, "b é", entries[1].Name())
		assert.EqualValues(t, 3, entries[1].Size())
		info, err := files.Stat(t.Context(), dir)
		require.NoError(t, err)
		assert.Equal(t, fs.ModeDir|0o700, info.Mode())
	},
	"errors match those of io/fs": func(t *testing.T, files, _ FS, dir string) {
		put(t, files, dir+"/taken", "x")
		_, err := files.Create(t.Context(), dir+"/taken", 0o600)
		assert.ErrorIs(t, err, fs.ErrExist)
		_, err = files.Create(t.Context(), dir+"/absent/file", 0o600)
		assert.ErrorIs(t, err, fs.ErrNotExist)
		_, err = files.Open(t.Context(), dir+"/absent")
		assert.ErrorIs(t, err, fs.ErrNotExist)
		_, err = files.List(t.Context(), dir+"/absent")
		assert.ErrorIs(t, err, fs.ErrNotExist)
		assert.NoError(t, files.RemoveAll(t.Context(), dir+"/absent"))
	},
	"rename replaces a file but not a full folder": func(t *testing.T, files, _ FS, dir string) {
		for _, name := range []string{"one", "two"} {
			require.NoError(t, files.MkdirAll(t.Context(), path.Join(dir, name)))
			put(t, files, path.Join(dir, name, "file"), name)
		}
		require.Error(t, files.Rename(t.Context(), dir+"/one", dir+"/two"))
		assert.Equal(t, "two", get(t, files, dir+"/two/file"))
		require.NoError(t, files.Rename(t.Context(), dir+"/one/file", dir+"/two/file"))
		assert.Equal(t, "one", get(t, files, dir+"/two/file"))
	},
	"touch sets a folder's time": func(t *testing.T, files, _ FS, dir string) {
		then := time.Unix(1_700_000_000, 0)
		require.NoError(t, files.Touch(t.Context(), dir, then))
		info, err := files.Stat(t.Context(), dir)
		require.NoError(t, err)
		assert.WithinDuration(t, then, info.ModTime(), 0)
	},
	"ReadAt leaves Read where it was": func(t *testing.T, files, _ FS, dir string) {
		content := bytes.Repeat([]byte("0123456789"), 30_000)
		put(t, files, dir+"/file", string(content))
		file, err := files.Open(t.Context(), dir+"/file")
		require.NoError(t, err)
		defer file.Close()
		_, err = file.Seek(5, io.SeekStart)
		require.NoError(t, err)
		tail := make([]byte, 8)
		n, err := file.ReadAt(tail, file.Size()-3)
		assert.ErrorIs(t, err, io.EOF)
		assert.Equal(t, "789", string(tail[:n]))
		rest, err := io.ReadAll(file)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(content[5:], rest))
	},
	"seal keeps what was synced and fences the writer": func(t *testing.T, files, other FS, dir string) {
		journal, err := files.Create(t.Context(), dir+"/journal", 0o600)
		require.NoError(t, err)
		defer journal.Close()
		appendLine := func(line string) error {
			if _, err := io.WriteString(journal, line); err != nil {
				return err
			}
			return journal.Sync()
		}
		require.NoError(t, appendLine("one\n"))
		require.NoError(t, appendLine("two\n"))
		require.NoError(t, other.Seal(t.Context(), dir+"/journal"))
		require.NoError(t, other.Seal(t.Context(), dir+"/journal"), "a third attempt seals it again")
		assert.Equal(t, "one\ntwo\n", get(t, other, dir+"/journal"))
		assert.Error(t, appendLine("late\n"))
	},
}

func checkContract(t *testing.T, options Options, location string) {
	files, root, err := Open(options, location)
	require.NoError(t, err)
	defer files.Close()
	other, _, err := Open(options, location)
	require.NoError(t, err)
	defer other.Close()
	for name, check := range contract {
		t.Run(name, func(t *testing.T) {
			require.NoError(t, files.MkdirAll(t.Context(), root+"/dir"))
			check(t, files, other, root+"/dir")
			require.NoError(t, files.RemoveAll(t.Context(), root))
		})
	}
}

func TestLocal(t *testing.T) {
	checkContract(t, Options{}, Address(LocalURL(t.TempDir()+"/a b#%41%?")))
}

func TestAnAbsentNameNodeIsRetriedAndThenNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := Options{RetryFor: time.Minute, Login: login.Options{User: "me", Dial: func(context.Context, string, string) (net.Conn, error) {
			return nil, syscall.ECONNREFUSED
		}}}
		files, name, err := Open(options, "hdfs://localhost:1/x")
		require.NoError(t, err)
		defer files.Close()
		start := time.Now()
		_, err = files.Stat(t.Context(), name)
		assert.ErrorIs(t, err, records.ErrUnavailable)
		assert.ErrorContains(t, err, "localhost:1")
		assert.GreaterOrEqual(t, time.Since(start), time.Minute)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = files.Stat(ctx, name)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestOnlyTheClustersOwnHDFSGetsTheLongWait(t *testing.T) {
	for location, want := range map[string]time.Duration{"/x": time.Hour, "hdfs://mistyped:1/x": time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			var log bytes.Buffer
			files, name, err := Open(Options{RetryFor: time.Minute, Login: login.Options{
				Conf: map[string]string{"fs.defaultFS": "hdfs://own:1"}, User: "me", RetryOutageFor: time.Hour,
				Logger: hclog.New(&hclog.LoggerOptions{Output: &log}),
				Dial:   func(context.Context, string, string) (net.Conn, error) { return nil, syscall.ECONNREFUSED },
			}}, location)
			require.NoError(t, err)
			defer files.Close()
			start := time.Now()
			_, err = files.Stat(t.Context(), name)
			assert.ErrorIs(t, err, records.ErrUnavailable)
			assert.Equal(t, want, time.Since(start))
			assert.Contains(t, log.String(), "waiting for HDFS at ")
		})
	}
}

func TestAnAbsentKDCIsNoRefusal(t *testing.T) {
	assert.True(t, isRefusal(ipc.ErrLogin))
	assert.False(t, isRefusal(errors.Join(ipc.ErrLogin, kerberos.ErrNoKDC)))
}

func TestAFullDiskMayPass(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip("this system has no /dev/full")
	}
	defer full.Close()
	_, err = localWriter{full}.Write([]byte("x"))
	assert.ErrorIs(t, err, ErrCutOff)
	assert.ErrorIs(t, err, syscall.ENOSPC)
}
