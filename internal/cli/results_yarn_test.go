//go:build yarn

package cli

import (
	"context"
	"crypto/rand"
	"io/fs"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/internal/transport/site"
)

func TestResultsInHDFSOnYARN(t *testing.T) {
	hadoop, err := conf.Load(yarntest.Shared(t).ConfDir)
	require.NoError(t, err)
	cfg, err := site.Resolve(site.Config{Cluster: site.YARN, HadoopConf: hadoop})
	require.NoError(t, err)
	address := "hdfs:///tmp/results-" + rand.Text()
	files, folder, err := filesystem.Open(filesystem.Options{Login: cfg.Login()}, address)
	require.NoError(t, err)
	defer files.Close()
	defer func() { assert.NoError(t, files.RemoveAll(context.WithoutCancel(t.Context()), folder)) }()

	t.Run("script", func(t *testing.T) { runScripts(t, "hdfs", append(yarnEnv(t), "FOLDER="+address)) })
	for name, want := range map[string]fs.FileMode{"": 0o755, ".bobbin": 0o700, "map": 0o755, "map/1/deep": 0o755, "reduce/0/merged": 0o644} {
		info, err := files.Stat(t.Context(), path.Join(folder, name))
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm(), name)
	}
}
