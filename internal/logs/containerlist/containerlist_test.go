package containerlist_test

import (
	"os"
	"path/filepath"
	"testing"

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
	writer, err := containerlist.Create(folder)
	require.NoError(t, err)
	for i := range 500 {
		writer.Add(containerlist.Entry{Name: "a\nb", Container: records.Container{Priority: i, Token: records.Token{Password: []byte("secret")}}})
	}
	require.NoError(t, writer.Close())

	data, err := os.ReadFile(filepath.Join(folder, containerlist.FileName))
	require.NoError(t, err)
	entries, _, err := containerlist.Parse(data)
	require.NoError(t, err)
	require.Len(t, entries, 500)
	assert.Equal(t, containerlist.Entry{Name: "a\nb", Container: records.Container{Priority: 499}}, entries[499])
}
