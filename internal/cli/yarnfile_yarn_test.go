//go:build yarn

package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/internal/transport/site"
)

func TestAYarnfilesPathsAreOnHDFSOnYARN(t *testing.T) {
	cluster, err := site.Resolve(site.Config{Cluster: site.YARN, HadoopConfDir: yarntest.Shared(t).ConfDir})
	require.NoError(t, err)
	files, folder, err := filesystem.Open(filesystem.Options{Login: cluster.Login()}, "/tmp/yarnfile-"+rand.Text())
	require.NoError(t, err)
	require.NoError(t, files.MkdirAll(t.Context(), folder))
	t.Cleanup(func() {
		assert.NoError(t, files.RemoveAll(context.Background(), folder))
		assert.NoError(t, files.Close())
	})
	require.NoError(t, filesystem.Write(t.Context(), files, folder+"/source", 0o644, func(w io.Writer) error {
		_, err := io.WriteString(w, "from ${COMPONENT_INSTANCE_NAME}\n")
		return err
	}))
	yarnfile := filepath.Join(t.TempDir(), "Yarnfile")
	require.NoError(t, os.WriteFile(yarnfile, fmt.Appendf(nil, `{"name": "paths", "components": [{
		"name": "show", "number_of_containers": 1, "resource": {"memory": 128}, "restart_policy": "NEVER",
		"launch_command": "cat conf/filled kept",
		"configuration": {"files": [
			{"type": "TEMPLATE", "dest_file": "filled", "src_file": "%[1]s/source"},
			{"type": "STATIC", "dest_file": "kept", "src_file": "%[1]s/source"}]}}]}`, folder), 0o644))

	assert.Equal(t, "from show-0\nfrom ${COMPONENT_INSTANCE_NAME}\n", shell(t, yarnEnv(t), "bobbin run -q "+yarnfile))
}
