package yarntest

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// ReadsHostsFile reports whether the daemons resolve names from the cluster's own files. Hadoop
// before 3.3 runs on JDK 8, which cannot.
func ReadsHostsFile() bool {
	return !regexp.MustCompile(`^(2|3\.[012])\.`).MatchString(os.Getenv("HADOOP_VERSION"))
}

// HideHost1 makes the resource managers fail to resolve the first node's name, until restore is called.
func (c *Cluster) HideHost1(t testing.TB) (restore func()) {
	t.Helper()
	path := filepath.Join(c.ConfDir, "rm-hosts")
	known, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	return func() { require.NoError(t, os.WriteFile(path, known, 0o600)) }
}
