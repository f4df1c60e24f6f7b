//go:build yarn

package staging

import (
	"crypto/rand"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/internal/transport/site"
)

func TestCheckWritableOnYARN(t *testing.T) {
	top := "/writable-" + rand.Text()
	cfg := site.Config{Cluster: site.YARN, HadoopConfDir: yarntest.Shared(t).ConfDir, Staging: top + "/not/made/yet"}
	owner := openArea(t, cfg, states{})
	require.NoError(t, owner.files.MkdirAll(t.Context(), top))
	defer owner.discard(t.Context(), top)

	require.NoError(t, owner.CheckWritable(t.Context()))
	left, err := owner.files.List(t.Context(), top)
	require.NoError(t, err)
	assert.Empty(t, left)

	cfg.User = "stranger"
	assert.ErrorIs(t, openArea(t, cfg, states{}).CheckWritable(t.Context()), fs.ErrPermission)
}
