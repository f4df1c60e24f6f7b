package conformance

import (
	"fmt"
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
	nodes := cluster.Uniform(2, records.Resource{MemoryMiB: 8192, VCores: 64})
	for i := range nodes {
		nodes[i].Name = fmt.Sprint("node", i+1)
		nodes[i].Attributes = map[string]string{hostAttribute: nodes[i].Name}
	}
	embedded, err := cluster.Start(cluster.Options{
		Dir:   t.TempDir(),
		Nodes: nodes,
		RM:    rm.Config{Minimum: records.Resource{MemoryMiB: minimumMiB}, Policy: policy},
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, embedded.Close()) })
	return rmclient.Options{Cluster: embedded.URL, Secret: embedded.Secret}
}

func TestEmbedded(t *testing.T) { runSuite(t, startEmbedded(t, scheduler.Config{})) }

func TestEmbeddedScheduling(t *testing.T) {
	cluster := startEmbedded(t, scheduler.Config{})
	t.Run("placement", func(t *testing.T) { runPlacement(t, cluster) })
	t.Run("resizing", func(t *testing.T) { resizing(newTestEnv(t, cluster)) })
	t.Run("opportunistic containers", func(t *testing.T) { opportunisticContainers(newTestEnv(t, cluster)) })
	t.Run("priorities", func(t *testing.T) { priorities(newTestEnv(t, cluster)) })
}
