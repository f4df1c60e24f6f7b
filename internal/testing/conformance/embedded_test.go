package conformance

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/embedded/cluster"
	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/internal/embedded/scheduler"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

func startEmbedded(t *testing.T, policy scheduler.Config) rmclient.Options {
	embedded, err := cluster.Start(cluster.Options{
		Dir:   t.TempDir(),
		Nodes: cluster.Uniform(2, records.Resource{MemoryMiB: 8192, VCores: 64}),
		RM:    rm.Config{Minimum: records.Resource{MemoryMiB: minimumMiB}, Policy: policy},
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, embedded.Close()) })
	return rmclient.Options{Cluster: embedded.URL, Secret: embedded.Secret}
}

func TestEmbedded(t *testing.T) { runSuite(t, startEmbedded(t, scheduler.Config{})) }
