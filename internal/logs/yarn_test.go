//go:build yarn && unix

package logs_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/rmclient"
)

func TestYARNWithoutAggregation(t *testing.T) {
	yarntest.Shared(t).Setenv(t)
	w := submit(t, rmclient.Options{Cluster: "yarn"})
	w.checkStream(true)
	w.checkAfterTheEnd()
}

func TestYARNWithAggregation(t *testing.T) {
	cluster := yarntest.Start(t, yarntest.Options{Variants: []yarntest.Variant{yarntest.Aggregation}})
	cluster.Setenv(t)
	w := submit(t, rmclient.Options{Cluster: "yarn"})
	w.checkStream(true)
	require.Eventually(t, func() bool {
		onNodes, err := filepath.Glob(filepath.Join(cluster.Dir, "nm*", "logs", w.id.String()))
		return err == nil && len(onNodes) == 0
	}, 2*time.Minute, 100*time.Millisecond, "the nodes should delete what they have aggregated")
	w.checkAfterTheEnd()
}
