//go:build examples && linux

package examples

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// packages come from conda-forge, whose PyTorch can be had without gigabytes of CUDA.
var packages = []string{"python=3.13.16", "pytorch-cpu=2.14.1", "numpy=2.5.4", "distributed=2026.8.0"}

// python returns a Python that has the packages. The first run installs one in the user's cache folder.
func python(t *testing.T) string {
	if own := os.Getenv("EXAMPLES_PYTHON"); own != "" {
		return own
	}
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	digest := sha256.Sum256([]byte(strings.Join(packages, " ")))
	folder := filepath.Join(cache, "bobbin-test", fmt.Sprintf("python-%x", digest[:4]))
	// An environment cannot be moved into place, so a mark tells a whole one from one that was cut short.
	mark := filepath.Join(folder, "installed")
	if _, err := os.Stat(mark); err != nil {
		t.Logf("installing %v in %s", packages, folder)
		require.NoError(t, os.RemoveAll(folder))
		create := []string{"create", "--yes", "--prefix", folder, "--override-channels", "--channel", "conda-forge"}
		output, err := exec.CommandContext(t.Context(), "micromamba", append(create, packages...)...).CombinedOutput()
		require.NoError(t, err, "install micromamba, or set EXAMPLES_PYTHON to a Python with PyTorch and Dask\n%s", output)
		require.NoError(t, os.WriteFile(mark, nil, 0o600))
	}
	return filepath.Join(folder, "bin", "python")
}
