//go:build yarn && unix

package master_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
)

// Staging and logs are in an erasure-coded folder, and blocks are small and reported in batches.
func TestADeadDataNodeOnYARN(t *testing.T) {
	s := stagingIn(t, yarntest.Start(t, yarntest.Options{
		Variants: []yarntest.Variant{yarntest.Erasure, yarntest.Batched, yarntest.Aggregation},
		Settings: []string{"yarn.nodemanager.remote-app-log-dir=/erasure/logs"},
	}), "/erasure/staging")
	storage, err := filesystem.CheckStorage(t.Context(), s.options, "/erasure/not/made/yet")
	require.NoError(t, err)
	assert.Equal(t, filesystem.Storage{ErasureCoding: "XOR-2-1-1024k"}, storage)
	content := s.exchangeWithJava(t, "/erasure")
	checkLogs := s.runUntilAggregated(t)

	s.checkDeadDataNode(t, "/erasure/dead")

	t.Run("files are read", func(t *testing.T) {
		assertContent(t, openHDFS(t, s.options), "/erasure/ours", content)
		assertContent(t, openHDFS(t, s.options), "/erasure/theirs", content)
	})
	t.Run("aggregated logs are read", checkLogs)
}
