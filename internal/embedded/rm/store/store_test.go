package store

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/bobbin/bobbin/records"
)

func sample(sequence int32) Record {
	started := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	attempt := records.AttemptID{Application: records.ApplicationID{ClusterTime: started.UnixMilli(), Sequence: sequence}, Number: 1}
	master := records.Container{ID: records.NewContainerID(attempt, 0, 1), Node: "node1:8041", Resource: records.Resource{MemoryMiB: 512, VCores: 1}}
	return Record{
		Application: records.ApplicationReport{
			ID: attempt.Application, Name: "héllo", Type: "YARN", User: "ann", Queue: "default", Tags: []string{"night"},
			State: records.ApplicationFinished, FinalStatus: records.Failed, Diagnostics: "no luck", Progress: 1,
			Attempt: attempt, Started: started, Finished: started.Add(time.Minute),
		},
		Attempts: []records.Attempt{{ID: attempt, Master: master, Started: started, Finished: started.Add(time.Minute)}},
	}
}

func load(t *testing.T, path string) ([]Record, error) {
	t.Helper()
	s, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	contents, err := s.Load()
	return contents.Applications, err
}

func TestRecordsComeBackOldestFirst(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	s, err := Open(path)
	require.NoError(t, err)
	require.NoError(t, s.Update([]Record{sample(10000), sample(9999), sample(1)}, nil))
	require.NoError(t, s.Update(nil, []records.ApplicationID{sample(1).Application.ID}))
	_, err = Open(path)
	assert.ErrorIs(t, err, ErrInUse)
	require.NoError(t, s.Close())

	found, err := load(t, path)
	require.NoError(t, err)
	assert.Equal(t, []Record{sample(9999), sample(10000)}, found)
}

func TestVersion1StillOpens(t *testing.T) {
	packed, err := os.Open("testdata/version1.db.gz")
	require.NoError(t, err)
	defer packed.Close()
	unpacked, err := gzip.NewReader(packed)
	require.NoError(t, err)
	data, err := io.ReadAll(unpacked)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "db")
	require.NoError(t, os.WriteFile(path, data, 0o600))

	found, err := load(t, path)
	require.NoError(t, err)
	assert.Equal(t, []Record{sample(1)}, found)
}

func TestWhatCannotBeReadIsRefusedAndLeftAlone(t *testing.T) {
	for text, c := range map[string]struct{ bucket, key, value string }{
		"a newer Bobbin wrote it in format 3": {metaBucket, "version", "3"},
		"format number cannot be read":        {metaBucket, "version", "x"},
		"do not match their checksum":         {applicationBucket, "application_1", "{}"},
	} {
		path := filepath.Join(t.TempDir(), "db")
		s, err := Open(path)
		require.NoError(t, err)
		require.NoError(t, s.db.Update(func(tx *bbolt.Tx) error { return tx.Bucket([]byte(c.bucket)).Put([]byte(c.key), []byte(c.value)) }))
		require.NoError(t, s.Close())
		for range 2 {
			_, err = load(t, path)
			assert.ErrorContains(t, err, text)
		}
	}
}
