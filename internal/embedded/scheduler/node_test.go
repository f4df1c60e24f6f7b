package scheduler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

func TestContainersSpreadOverTheLessLoadedNodes(t *testing.T) {
	c := newCluster(t, "{}", gib(8), gib(8), gib(8))
	c.Ask(c.submit(""), onNode1(3, gib(1), true))
	c.schedule()
	c.submitAsking("", 6, gib(1))
	assert.Equal(t, []string{"node2", "node3", "node2", "node3", "node2", "node3"}, hosts(c.schedule().Granted))
}

func TestMemoryReserveIsNeverGranted(t *testing.T) {
	c := newCluster(t, "memory_reserve: 1 GiB", gib(4), gib(4))
	c.submitAsking("", 8, gib(1))
	assert.Len(t, c.schedule().Granted, 6)
	assert.Equal(t, records.Resource{MemoryMiB: 3 << 10, VCores: 4}, c.Largest())
}

func TestReleaseOnAnExcludedNodeFreesItsRoom(t *testing.T) {
	c := newCluster(t, "{}", gib(1))
	c.submitAsking("", 2, gib(1))
	g := c.schedule().Granted[0]
	c.SetNodeOpen(nodeID(1), false)
	c.release(g)
	assert.Empty(t, c.schedule().Granted)
	assert.Zero(t, c.Pools()[0].Used)

	c.SetNodeOpen(nodeID(1), true)
	assert.Len(t, c.schedule().Granted, 1)
}

func TestRemovingANodeReturnsItsGrantsOnce(t *testing.T) {
	c := newCluster(t, "{}", gib(3), gib(2))
	c.Ask(c.submit(""), onNode1(3, gib(1), true))
	granted := c.schedule().Granted
	c.release(granted[0])

	assert.Equal(t, granted[1:], c.RemoveNode(nodeID(1)))
	assert.Empty(t, c.RemoveNode(nodeID(1)))
	for _, g := range granted {
		assert.False(t, c.Release(g))
	}
	require.NoError(t, c.Check())
	assert.Zero(t, c.Pools()[0].Used)
	assert.Equal(t, gib(2), c.Capacity())
	assert.Equal(t, gib(2), c.Largest())
}

func TestBadNodesAreRefused(t *testing.T) {
	c := newCluster(t, "{}", gib(1))
	require.ErrorIs(t, c.AddNode(Node{ID: nodeID(1)}), ErrDuplicate)
	require.ErrorContains(t, c.AddNode(Node{ID: nodeID(2), Rack: "rack"}), "starts with a slash")
}

func TestReloadKeepsLoad(t *testing.T) {
	c := newCluster(t, "{}", gib(2), gib(2))
	c.Ask(c.submit(""), onNode1(1, gib(1), true))
	c.schedule()
	c.configure("pools: {web: {weight: 2}}")
	c.submitAsking("web", 9, gib(1))
	assert.Equal(t, []string{"node2", "node1", "node2"}, hosts(c.schedule().Granted))
}

func (c *cluster) failureReport(resource string, times int) {
	for range times {
		require.NoError(c.t, c.ReportFailure(c.now, c.submit(""), nodeID(1), resource))
	}
}

func TestBlacklistingOneResourceLeavesTheOthers(t *testing.T) {
	c := newCluster(t, "{}", withGPUs(gib(8), 2))
	gpuUser := c.submitAsking("", 1, withGPUs(gib(1), 1))
	running := c.schedule().Granted
	c.failureReport("gpu", 3)
	c.ask(gpuUser, 1, withGPUs(gib(1), 1))
	plain := c.submitAsking("", 2, gib(1))
	c.schedule()
	assert.Equal(t, []int{1, 2}, c.counts(gpuUser, plain))

	c.release(running...)
	c.SetNodeOpen(nodeID(1), false)
	c.SetNodeOpen(nodeID(1), true)
	assert.Empty(t, c.schedule().Granted, "indexing the node again must not lift the blacklist")
	assert.Equal(t, []string{"No node can take it. Of 1 node, 1 is blacklisted for gpu."}, c.Why(gpuUser).Requests[0].Reasons)
}

func TestTheBlacklistIsCurrentAfterEachChange(t *testing.T) {
	c := newCluster(t, "{}", gib(1))
	c.failureReport("", 2)
	assert.Empty(t, c.BlacklistedFor(nodeID(1)))
	c.failureReport("", 1)
	assert.Equal(t, []string{"*"}, c.BlacklistedFor(nodeID(1)))
	c.ClearFailureReports(nodeID(1))
	assert.Empty(t, c.BlacklistedFor(nodeID(1)))

	c.failureReport("", 3)
	c.RemoveNode(nodeID(1))
	assert.Empty(t, c.BlacklistedFor(nodeID(1)))
	require.NoError(t, c.AddNode(Node{ID: nodeID(1), Capacity: gib(1)}))
	assert.Empty(t, c.BlacklistedFor(nodeID(1)))
}

func TestOneApplicationCannotBlacklistANode(t *testing.T) {
	c := newCluster(t, "{}", gib(1))
	id := c.submit("")
	for range 100 {
		require.NoError(t, c.ReportFailure(c.now, id, nodeID(1), ""))
	}
	assert.Empty(t, c.BlacklistedFor(nodeID(1)))
}

func TestFailureReportsExpire(t *testing.T) {
	c := newCluster(t, "strikes: {limit: 2, window: 1m}", gib(1))
	c.failureReport("", 1)
	c.run(40 * time.Second)
	c.failureReport("", 1)
	c.submitAsking("", 1, gib(1))
	assert.Empty(t, c.run(19*time.Second).Granted)
	assert.Len(t, c.run(time.Second).Granted, 1)
}

func TestBadReportsAreRefused(t *testing.T) {
	c := newCluster(t, "{}", gib(1))
	id := c.submit("")
	require.ErrorIs(t, c.ReportFailure(c.now, id, nodeID(2), ""), ErrUnknownNode)
	require.ErrorIs(t, c.ReportFailure(c.now, records.ApplicationID{}, nodeID(1), ""), ErrUnknownApp)
	require.EqualError(t, c.ReportFailure(c.now, id, nodeID(1), "gpu"), `node node1:8041 has no resource "gpu"`)
}

func TestWhyCountsTheNodesRuledOut(t *testing.T) {
	c := newCluster(t, "pools: {p: {max: {vcores: 5}}}", gib(2), gib(2), gib(1), gib(2), gib(2))
	require.NoError(t, c.AddNode(Node{ID: nodeID(6), Label: "ssd", Capacity: gib(2)}))
	c.SetNodeOpen(nodeID(4), false)
	id := c.submitAsking("p", 5, gib(2))
	c.Blacklist(id, []string{"node5"}, nil)
	c.schedule()
	why := c.Why(id)
	assert.Equal(t, []records.WaitingRequests{{RequestID: 1, Priority: 1, Resource: gib(2), Count: 3, Reasons: []string{
		"It would take pool p past its maximum of 5 vcores; the pool holds 4 vcores.",
		"No node can take it. Of 6 nodes, 2 are short of free memory, 1 is blacklisted by the application, " +
			"1 is draining or excluded, 1 is kept for requests with a label, 1 is too small in memory.",
	}}}, why.Requests)
	assert.Equal(t, "Pool p holds 4 GiB, 4 vcores; its fair share is 5 GiB, 5 vcores.", why.Reasons[0])

	c.ask(id, 1, gib(6))
	assert.Contains(t, c.Why(id).Requests[0].Reasons, "It can never run in pool p, whose maximum is 5 vcores.")
}

func TestCheckFindsWrongTotals(t *testing.T) {
	c := newCluster(t, "{}", gib(2))
	c.submitAsking("", 1, gib(1))
	c.account(c.schedule().Granted[0], -1)
	require.ErrorContains(t, c.Check(), "node1:8041 counts use of [0 0], but it adds up to [1024 1]")
}
