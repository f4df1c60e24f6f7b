package rundir

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAKeptFolderHasOneHolderAndGoesOnlyWhenOldAndFree(t *testing.T) {
	parent := t.TempDir()
	path := filepath.Join(parent, "key")
	first, err := Keep(t.Context(), path, func() { t.Error("there is nobody to wait for") })
	require.NoError(t, err)

	ctx, giveUp := context.WithCancel(t.Context())
	_, err = Keep(ctx, path, giveUp)
	require.ErrorIs(t, err, context.Canceled)
	second, err := Keep(t.Context(), path, first.Release)
	require.NoError(t, err)

	then := time.Now().Add(-2 * time.Hour)
	require.NoError(t, os.Chtimes(path, then, then))
	require.NoError(t, SweepKept(parent, time.Hour))
	assert.DirExists(t, path, "it is in use")
	second.Release()
	require.NoError(t, SweepKept(parent, 3*time.Hour))
	assert.DirExists(t, path, "it is not old enough")
	require.NoError(t, SweepKept(parent, time.Hour))
	assert.NoDirExists(t, path)
}
