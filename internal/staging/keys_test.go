package staging

import (
	"os"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

func readKey(t *testing.T, key *KeyFolder) KeyRecord {
	record, err := key.Read(t.Context())
	require.NoError(t, err)
	return record
}

func TestAKeyOfVersion1IsRead(t *testing.T) {
	name := KeyName("alice", "day 1")
	assert.Equal(t, "1b7778fbda22d6243be7db7d3ed25484aa64093514736b2dc9f3abc27277377c", name)
	key := openArea(t, sharedFolder(t.TempDir(), "rm"), states{}).Key(name)
	require.NoError(t, os.CopyFS(key.folder.path, os.DirFS("testdata/key-v1")))

	id := records.ApplicationID{ClusterTime: 1700000000000, Sequence: 7}
	made := time.Date(2026, 1, 31, 2, 0, 0, 0, time.UTC)
	assert.Equal(t, []KeyClaim{{
		ID: "ABC", Client: "process 7 on edge1", Made: made, Cluster: []string{"rm:8032"},
		Application: id, Name: "nightly", Type: "BOBBIN", Accepted: true,
	}}, readKey(t, key).Claims)
	finished, noted, err := key.Success(t.Context(), id)
	require.NoError(t, err)
	assert.True(t, noted)
	assert.Equal(t, made.Add(time.Hour), finished)

	write(t, path.Join(key.folder.path, "10", keyRecordName), `{"version":2,"claims":7}`)
	_, err = key.Read(t.Context())
	assert.ErrorContains(t, err, "it has version 2")
}

func TestAStaleRecordNeverHoldsAndOldOnesGo(t *testing.T) {
	key := openArea(t, sharedFolder(t.TempDir(), "rm"), states{}).Key(KeyName("", "k"))
	for range 2 * keptKeyRecords {
		record := readKey(t, key)
		record.Key = "current"
		require.NoError(t, key.Propose(t.Context(), record))
		// Its number is taken at first, and later is free again.
		require.NoError(t, key.Propose(t.Context(), KeyRecord{Key: "stale"}))
		require.Equal(t, "current", readKey(t, key).Key)
	}
	entries, err := os.ReadDir(key.folder.path)
	require.NoError(t, err)
	assert.Len(t, entries, keptKeyRecords)
}

func TestOnlyOldKeysWithNoApplicationAreSwept(t *testing.T) {
	area := openArea(t, sharedFolder(t.TempDir(), "rm"), states{})
	makeKey := func(name string, id records.ApplicationID, unused time.Duration) string {
		key := area.Key(name)
		require.NoError(t, key.Propose(t.Context(), KeyRecord{Claims: []KeyClaim{{Application: id}}}))
		age(t, key.folder.path, unused)
		return key.folder.path
	}
	_, err := area.MakeFolder(t.Context(), app(3))
	require.NoError(t, err)
	old := makeKey(KeyName("", "old"), app(1), KeyLifetime)
	kept := []string{
		makeKey(KeyName("", "recent"), app(2), KeyLifetime-time.Hour),
		makeKey(KeyName("", "running"), app(3), KeyLifetime),
		makeKey("the user's own", app(4), KeyLifetime),
	}
	require.NoError(t, area.SweepKeys(t.Context()))
	assert.NoDirExists(t, old)
	for _, folder := range kept {
		assert.DirExists(t, folder)
	}
}
