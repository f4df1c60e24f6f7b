package staging

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnotherSystemsBuildShipsTheLinuxOneBesideIt(t *testing.T) {
	folder, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	install := func(name, content string) string {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o700))
		return filepath.Join(folder, name)
	}
	mac, windows, linux := install("mac", "\xcf\xfa\xed\xfe"), install("windows", "MZ"), install("linux", "\x7fELF")
	assert.Empty(t, linuxBuildBeside(mac), "none was installed")

	build, link := install("bobbin-linux", "\x7fELF"), filepath.Join(t.TempDir(), "bobbin")
	require.NoError(t, os.Symlink(mac, link))
	for _, program := range []string{mac, windows, link} {
		assert.Equal(t, build, linuxBuildBeside(program), program)
	}
	assert.Empty(t, linuxBuildBeside(linux), "a Linux build ships itself")
}
