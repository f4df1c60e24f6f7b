package yarntest

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// Dotted is the variant in which the first node is called DottedHost.
const Dotted Variant = "dotted"

// DottedHost is a name for this machine that Java, unlike localhost itself, has to look up.
const DottedHost = "localhost."

// ReadsHostsFile reports whether the daemons resolve names from the cluster's own files. Hadoop
// before 3.3 runs on JDK 8, which cannot.
func ReadsHostsFile() bool {
	return !regexp.MustCompile(`^(2|3\.[012])\.`).MatchString(os.Getenv("HADOOP_VERSION"))
}

// HideDottedHost makes the resource managers fail to resolve DottedHost, until restore is called.
func (c *Cluster) HideDottedHost(t testing.TB) (restore func()) {
	t.Helper()
	path := filepath.Join(c.ConfDir, "rm-hosts")
	known, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	return func() { require.NoError(t, os.WriteFile(path, known, 0o600)) }
}
