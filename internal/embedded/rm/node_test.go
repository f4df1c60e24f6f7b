package rm

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

func (w *testCluster) state(name string) records.NodeState {
	w.t.Helper()
	node, err := w.Node(name)
	require.NoError(w.t, err)
	return node.State
}

func TestASilentNodeExpiresAndItsGrantsAreLost(t *testing.T) {
	m := newTestCluster(t, Config{NodeExpiry: time.Minute}, 1).unmanaged()
	held := m.obtain(2, 1)
	m.SilenceNode("node1")
	_, err := m.Reach("node1")
	assert.ErrorIs(t, err, records.ErrUnavailable)
	m.exit(held[0].ID, 0)
	m.pass(time.Minute - 1)
	response := m.ask(anywhere(1, 1, size(1024, 1)))
	assert.Empty(t, response.Granted)
	assert.Empty(t, response.Completed)

	m.pass(1)
	response = m.beat()
	assert.Equal(t, map[records.ContainerID]records.ExitStatus{held[0].ID: records.ExitAborted, held[1].ID: records.ExitAborted}, exits(response.Completed))
	require.Len(t, response.UpdatedNodes, 1)
	assert.Equal(t, records.NodeLost, response.UpdatedNodes[0].State)
	assert.Equal(t, map[records.NodeState]int{records.NodeLost: 1}, m.Metrics().Nodes)
	assert.Zero(t, response.NodeCount)

	require.NoError(t, m.ReviveNode("node1"))
	response = m.beat()
	assert.Len(t, response.Granted, 1)
	assert.Len(t, response.NodeTokens, 1, "a node that reconnects needs a new token")
}

func TestANodeThatSpeaksAgainReportsItsExits(t *testing.T) {
	m := newTestCluster(t, Config{NodeExpiry: time.Minute}, 1).unmanaged()
	id := m.obtain(1, 1)[0].ID
	m.SilenceNode("node1")
	m.exit(id, 4)
	require.NoError(t, m.ReviveNode("node1:8041"))
	m.pass(time.Minute)
	assert.Equal(t, map[records.ContainerID]records.ExitStatus{id: 4}, exits(m.beat().Completed))
	assert.Equal(t, records.NodeRunning, m.state("node1"))
}

func TestADrainedNodeLeavesWithItsLastContainer(t *testing.T) {
	m := newTestCluster(t, Config{}, 1).unmanaged()
	held := m.obtain(2, 2)
	require.NoError(t, m.DrainNode("node1"))
	assert.Empty(t, m.ask(anywhere(1, 1, size(1024, 1))).Granted)
	m.exit(held[0].ID, 0)
	assert.Equal(t, records.NodeDecommissioning, m.state("node1"))
	m.exit(held[1].ID, 0)
	assert.Equal(t, records.NodeShutdown, m.state("node1"))
	assert.Equal(t, map[records.ContainerID]records.ExitStatus{held[0].ID: 0, held[1].ID: 0}, exits(m.beat().Completed))
}

func TestRoomFreedOnAnExcludedNodeComesBack(t *testing.T) {
	m := newTestCluster(t, Config{}, 1).unmanaged()
	held := m.obtain(8, 8)
	require.NoError(t, m.ExcludeNode("node1"))
	assert.Empty(t, m.stops, "running work stays")
	assert.Empty(t, m.send(records.AllocateRequest{Release: ids(held), Asks: []records.Ask{anywhere(1, 9, size(1024, 1))}}).Granted)
	require.NoError(t, m.IncludeNode("node1"))
	assert.Len(t, m.beat().Granted, 8)
}

func TestRemovingANodeTwiceFreesItOnce(t *testing.T) {
	w := newTestCluster(t, Config{}, 1)
	w.submit(records.Submission{MaxAttempts: 1})
	m := w.launched()
	m.obtain(3, 2)
	w.addNode(NodeSpec{Capacity: size(1024, 1)})
	for range 2 {
		require.NoError(t, w.RemoveNode("node1"))
		w.flush()
		metrics := w.Metrics()
		assert.Equal(t, []any{size(1024, 1), size(512, 1)}, []any{metrics.Capacity, metrics.Used})
	}
	next := w.launched()
	assert.Equal(t, int32(2), next.attempt.Number, "a lost node uses no attempt")
	assert.Equal(t, size(1024, 1), next.registration.Maximum)
}

func TestBadNodesAreRefused(t *testing.T) {
	w := newTestCluster(t, Config{}, 1)
	w.addNode(NodeSpec{Name: "outcast", Capacity: size(1, 1)})
	require.NoError(t, w.RemoveNode("outcast"))
	require.NoError(t, w.ExcludeNode("outcast"))
	for text, spec := range map[string]NodeSpec{
		"already has":  {Name: "node1", Capacity: size(1, 1)},
		"cannot name":  {Name: "../x", Capacity: size(1, 1)},
		"is excluded":  {Name: "outcast", Capacity: size(1, 1)},
		"at least 1":   {Capacity: size(1024, 0)},
		"must be from": {Capacity: size(1<<60, 1)},
	} {
		_, err := w.AddNode(spec)
		assert.ErrorIs(t, err, records.ErrInvalid)
		assert.ErrorContains(t, err, text)
	}
	for _, change := range []func(string) error{w.DrainNode, w.ExcludeNode, w.IncludeNode, w.RemoveNode} {
		assert.ErrorIs(t, change("stranger"), records.ErrNotFound)
	}
	require.NoError(t, w.IncludeNode("outcast"))
	w.addNode(NodeSpec{Name: "outcast", Capacity: size(1, 1)})
}

func TestReportsFromDistinctApplicationsBlacklistOneResource(t *testing.T) {
	w := newTestCluster(t, Config{}, 0)
	withGPU := records.Resource{MemoryMiB: 1024, VCores: 1, Named: map[string]int64{"gpu": 1}}
	w.addNode(NodeSpec{Capacity: withGPU.Times(4)})
	complaint := records.AllocateRequest{NodeFailures: []records.NodeFailure{{Node: "node1:8041", Resource: "gpu"}, {Node: "gone:8041"}}}
	m := w.unmanaged()
	for range 5 {
		m.send(complaint)
	}
	assert.Zero(t, w.Metrics().BlacklistedNodes)
	w.unmanaged().send(complaint)
	w.unmanaged().send(complaint)
	assert.Equal(t, 1, w.Metrics().BlacklistedNodes)
	assert.Equal(t, []string{"gpu"}, w.Nodes()[0].BlacklistedFor)
	granted := m.ask(anywhere(1, 1, withGPU), anywhere(2, 1, size(1024, 1))).Granted
	require.Len(t, granted, 1)
	assert.Equal(t, int64(2), granted[0].RequestID)

	require.NoError(t, w.IncludeNode("node1"))
	assert.Len(t, m.beat().Granted, 1)
}
