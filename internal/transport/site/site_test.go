package site

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// listening is a user with no clusters yet, for whom only these addresses answer.
func listening(t *testing.T, addresses ...string) Config {
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv("BOBBIN_CLUSTER", "")
	return Config{Dial: func(_ context.Context, _, address string) (net.Conn, error) {
		if !slices.Contains(addresses, address) {
			return nil, errors.New("refused")
		}
		conn, _ := net.Pipe()
		return conn, nil
	}}
}

func announce(t *testing.T, address string) string {
	file, withdraw, err := Announce(address, "secret of "+address)
	require.NoError(t, err)
	t.Cleanup(withdraw)
	return file
}

func TestTheOneClusterThatAnswersIsTheDefault(t *testing.T) {
	config := listening(t, "127.0.0.1:2", "127.0.0.1:3")
	announce(t, "127.0.0.1:1")
	_, err := Resolve(config)
	require.ErrorIs(t, err, ErrNoCluster)

	info, err := os.Stat(announce(t, "127.0.0.1:2"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	resolved, err := Resolve(config)
	require.NoError(t, err)
	assert.Equal(t, "http://127.0.0.1:2", resolved.Cluster)
	assert.Equal(t, "secret of 127.0.0.1:2", resolved.Secret)

	announce(t, "127.0.0.1:3")
	_, err = Resolve(config)
	assert.ErrorContains(t, err, "several clusters are running (http://127.0.0.1:2, http://127.0.0.1:3)")
}

func TestANamedClusterGetsOnlyItsOwnSecret(t *testing.T) {
	config := listening(t)
	announce(t, "127.0.0.1:2")
	for cluster, secret := range map[string]string{"http://localhost:2/": "secret of 127.0.0.1:2", "http://127.0.0.1:3": ""} {
		t.Setenv("BOBBIN_CLUSTER", cluster)
		resolved, err := Resolve(config)
		require.NoError(t, err)
		assert.Equal(t, secret, resolved.Secret)
	}
}

func TestOtherClusterNamesAreRefused(t *testing.T) {
	for _, cluster := range []string{"localhost:8088", "https://localhost:1", "http://localhost:1/ws", "hadoop"} {
		_, err := Resolve(Config{Cluster: cluster})
		assert.ErrorContains(t, err, `must be "yarn" or the address`, cluster)
	}
}

func TestAnnouncementVersions(t *testing.T) {
	found, err := readAnnouncement("testdata/version1.json")
	require.NoError(t, err)
	assert.Equal(t, announcement{Version: 1, Address: "127.0.0.1:8088", Secret: "fixture"}, found)

	config := listening(t)
	require.NoError(t, os.WriteFile(announce(t, "127.0.0.1:2"), []byte(`{"version":2}`), 0o600))
	_, err = Resolve(config)
	assert.ErrorContains(t, err, "newer Bobbin")
}
