package containerlist_test

import (
	"bytes"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/logs/containerlist"
	"github.com/bobbin/bobbin/records"
)

func TestVersion1IsReadWhereverAFollowerCutsIt(t *testing.T) {
	data, err := os.ReadFile("testdata/version1.jsonl")
	require.NoError(t, err)
	for cut := range len(data) {
		first, used, err := containerlist.Parse(data[:cut])
		require.NoError(t, err)
		rest, _, err := containerlist.Parse(data[used:])
		require.NoError(t, err)

		entries := append(first, rest...)
		require.Len(t, entries, 2)
		assert.Equal(t, "greet_0", entries[0].Name)
		assert.Nil(t, entries[0].ExitStatus)
		assert.Equal(t, records.ExitSuccess, *entries[1].ExitStatus)
		assert.Equal(t, "127.0.0.1:8088/nodes/node1", entries[1].Container.NodeAddress)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	_, _, err := containerlist.Parse([]byte("{\"version\":2}\n"))
	assert.ErrorContains(t, err, "it has version 2, and this bobbin reads up to 1")
}

func TestCloseWritesEveryEntryAndNoToken(t *testing.T) {
	folder := t.TempDir()
	writer, err := containerlist.Create(folder, hclog.NewNullLogger())
	require.NoError(t, err)
	for i := range 500 {
		writer.Add(containerlist.Entry{Name: "a\nb", Container: records.Container{Priority: i, Token: records.Token{Password: []byte("secret")}}}, nil)
	}
	require.NoError(t, writer.Close())

	data, err := os.ReadFile(filepath.Join(folder, containerlist.FileName))
	require.NoError(t, err)
	entries, _, err := containerlist.Parse(data)
	require.NoError(t, err)
	require.Len(t, entries, 500)
	assert.Equal(t, containerlist.Entry{Name: "a\nb", Container: records.Container{Priority: 499}}, entries[499])
}

// fullDisk takes part of each write and then fails, until it has room.
type fullDisk struct {
	bytes.Buffer
	hasRoom atomic.Bool
}

func (d *fullDisk) Write(data []byte) (int, error) {
	if d.hasRoom.Load() {
		return d.Buffer.Write(data)
	}
	n, _ := d.Buffer.Write(data[:min(3, len(data)-1)])
	return n, syscall.ENOSPC
}

func (*fullDisk) Close() error { return nil }

func TestAFullDiskDelaysEntriesAndLosesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var disk fullDisk
		var listed atomic.Int32
		writer := containerlist.NewWriter(&disk, hclog.NewNullLogger())
		writer.Add(containerlist.Entry{Name: "first"}, func() { listed.Add(1) })
		time.Sleep(time.Minute)
		writer.Add(containerlist.Entry{Name: "second"}, func() { listed.Add(1) })
		assert.Zero(t, listed.Load())

		disk.hasRoom.Store(true)
		time.Sleep(time.Minute)
		assert.EqualValues(t, 2, listed.Load())
		require.NoError(t, writer.Close())
		entries, _, err := containerlist.Parse(disk.Bytes())
		require.NoError(t, err)
		assert.Equal(t, []containerlist.Entry{{Name: "first"}, {Name: "second"}}, entries)
	})
}

func TestCloseReportsADiskThatIsStillFull(t *testing.T) {
	writer := containerlist.NewWriter(new(fullDisk), hclog.NewNullLogger())
	assert.ErrorIs(t, writer.Close(), syscall.ENOSPC)
}
