//go:build unix

package standin

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLeavingKeepsWhatTheProgramChanged(t *testing.T) {
	t.Setenv(javaHome, "/opt/jdk")
	t.Setenv(searchPath, "/usr/bin")
	t.Setenv(pythonPath, "/modules")
	f, err := Create(t.TempDir(), Connection{Cluster: "yarn"})
	require.NoError(t, err)
	for _, entry := range f.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	assert.Equal(t, "/opt/jdk/lib/tools.jar /usr/bin", f.Replacer().Replace(os.ExpandEnv("$JAVA_HOME/lib/tools.jar $PATH")))
	t.Setenv(searchPath, os.ExpandEnv("/venv/bin:$JAVA_HOME/bin:$PATH:/last"))

	assert.Equal(t, f, Leave("bobbin"))
	assert.Equal(t, "/opt/jdk /venv/bin:/opt/jdk/bin:/usr/bin:/last /modules", os.ExpandEnv("$JAVA_HOME $PATH $PYTHONPATH"))
	assert.Empty(t, Leave("bobbin"))
}

func TestConnectionsFormat(t *testing.T) {
	f := Folder(t.TempDir())
	require.NoError(t, os.WriteFile(f.connectionFile(), []byte(`{"version":1,"cluster":"yarn","keytab":"/k","private":true}`), 0o600))
	connection, err := f.Connection()
	require.NoError(t, err)
	assert.Equal(t, Connection{Version: 1, Cluster: "yarn", Keytab: "/k", Private: true}, connection)

	require.NoError(t, os.WriteFile(f.connectionFile(), []byte(`{"version":2}`), 0o600))
	_, err = f.Connection()
	assert.ErrorContains(t, err, "newer Bobbin")
}
