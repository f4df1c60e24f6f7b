package site

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAKilledClusterIsNotRunningThoughItsPortAnswers(t *testing.T) {
	config := listening(t, "127.0.0.1:2")
	file, withdraw, err := Announce("127.0.0.1:2", "old")
	require.NoError(t, err)
	left, err := os.ReadFile(file)
	require.NoError(t, err)
	withdraw()
	assert.NoFileExists(t, file)
	assert.NoFileExists(t, file+".lock")

	// A killed cluster leaves both files, and holds no lock.
	require.NoError(t, os.WriteFile(file, left, 0o600))
	require.NoError(t, os.WriteFile(file+".lock", nil, 0o600))
	_, err = Resolve(config)
	assert.ErrorIs(t, err, ErrNoCluster)

	named := config
	named.Cluster = "http://127.0.0.1:2"
	named, err = Resolve(named)
	require.NoError(t, err)
	assert.Equal(t, "old", named.Secret, "without it, the transport would not test the listener")

	announce(t, "127.0.0.1:2")
	config, err = Resolve(config)
	require.NoError(t, err)
	assert.Equal(t, "secret of 127.0.0.1:2", config.Secret)
}
