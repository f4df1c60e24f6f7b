//go:build yarn && yarnmatrix

package conformance

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/testing/yarntest"
	"github.com/bobbin/bobbin/records"
)

// Managed masters here reach the resource manager only through their node.
func TestMatrixDistributedScheduling(t *testing.T) {
	cluster, options := boot(t, nil, yarntest.DistributedScheduling, yarntest.Recovery, yarntest.Rollover, yarntest.NoHDFS)
	t.Run("suite", func(t *testing.T) { runSuite(t, options) })
	t.Run("resource manager restarted", func(t *testing.T) {
		survives(newTestEnv(t, options), func() { cluster.Kill(t, yarntest.RM1) }, func() { cluster.Restart(t, yarntest.RM1) })
	})
}

func TestMatrixANonExclusiveLabelLendsItsNodes(t *testing.T) {
	_, options := boot(t, nil, yarntest.NonExclusive, yarntest.NoHDFS)
	s := newTestEnv(t, options)
	m := s.master()
	nodes := must(m.Nodes(s.ctx))(s)
	labelled := nodes[slices.IndexFunc(nodes, func(node records.Node) bool { return node.ID.Host() == yarntest.Host2 })]
	assert.Equal(t, []string{"fast"}, labelled.Labels)
	assert.True(t, labelled.Admits(""))
	assert.Equal(t, labelled.ID, s.grant(m, on(yarntest.Host2)).Node)
}

func TestMatrixThePlacementProcessorKeepsToLabels(t *testing.T) {
	_, options := boot(t, []string{placementProcessor}, yarntest.Labels, yarntest.NoHDFS)
	labelWithConstraint(newTestEnv(t, options))
}
