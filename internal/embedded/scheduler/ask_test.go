package scheduler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

func TestCountsAreAbsolute(t *testing.T) {
	c := newCluster(t, "{}", gib(3))
	id := c.submitAsking("", 9, gib(2))
	c.ask(id, 5, gib(1))
	assert.Len(t, c.schedule().Granted, 3)
	assert.Equal(t, []records.Ask{row("*", 2, gib(1), false)}, c.Asks(id))
}

func TestAZeroTotalDeletesEveryRow(t *testing.T) {
	c := newCluster(t, "{}", gib(4), gib(4))
	id := c.submit("")
	c.Ask(id, onNode1(2, gib(1), true))
	c.ask(id, 0, gib(1))
	assert.Empty(t, c.Asks(id))

	c.Ask(id, []records.Ask{row("*", 2, gib(1), true)})
	assert.Empty(t, c.schedule().Granted, "the host's row must be sent again")
}

func TestLowerPrioritiesGoFirst(t *testing.T) {
	c := newCluster(t, "{}", gib(3))
	id := c.submit("")
	for _, priority := range []int{5, 0, 9, 1} {
		c.Ask(id, []records.Ask{{Priority: priority, RequestID: int64(100 - priority), Location: "*", Count: 1, Resource: gib(1)}})
	}
	var served [][2]int64
	for _, g := range c.schedule().Granted {
		served = append(served, [2]int64{int64(g.Priority), g.RequestID})
	}
	assert.Equal(t, [][2]int64{{0, 100}, {1, 99}, {5, 95}}, served)
}

func TestLocality(t *testing.T) {
	one := gib(1)
	for name, test := range map[string]struct {
		rows []records.Ask
		want []string
	}{
		"relaxed host":          {onNode1(9, one, false), []string{"node1", "node2", "node3"}},
		"strict host":           {onNode1(9, one, true), []string{"node1"}},
		"strict rack":           {[]records.Ask{row("/rack1", 9, one, false), row("*", 9, one, true)}, []string{"node1", "node2"}},
		"relaxed rack":          {[]records.Ask{row("/rack2", 1, one, false), row("*", 1, one, false)}, []string{"node3"}},
		"host without its rack": {[]records.Ask{row("node1", 9, one, false), row("*", 9, one, true)}, nil},
		"host in the wrong rack": {
			[]records.Ask{row("node1", 9, one, false), row("/rack2", 9, one, true), row("*", 9, one, true)}, nil},
		"strict within one rack only": {
			[]records.Ask{row("node1", 9, one, false), row("/rack1", 9, one, true), row("*", 9, one, false)}, []string{"node1", "node3"}},
	} {
		c := newCluster(t, "{}", one, one, one)
		c.Ask(c.submit(""), test.rows)
		assert.Equal(t, test.want, hosts(c.schedule().Granted), name)
	}
}

func TestAGrantCountsAgainstItsHostAndRack(t *testing.T) {
	c := newCluster(t, "{}", gib(1), gib(1), gib(1))
	id := c.submit("")
	c.Ask(id, onNode1(5, gib(1), false))
	c.schedule()
	assert.Equal(t, []records.Ask{
		row("node1", 4, gib(1), false), row("/rack1", 3, gib(1), false), row("*", 2, gib(1), false),
	}, c.Asks(id))
}

func TestLocalityWaitRelaxesOneStepAtATime(t *testing.T) {
	c := newCluster(t, "locality_wait: {node: 3s, rack: 4s}", gib(1), gib(1), gib(1))
	id := c.submit("")
	c.Ask(id, onNode1(3, gib(1), false))
	assert.Equal(t, []string{"node1"}, hosts(c.run(3*time.Second-1).Granted))
	assert.Equal(t, []string{"It waits up to 3s for the hosts it prefers; there is room on 2 nodes elsewhere."}, c.Why(id).Requests[0].Reasons)
	assert.Equal(t, []string{"node2"}, hosts(c.run(4*time.Second).Granted))
	assert.Equal(t, []string{"node3"}, hosts(c.run(1).Granted))
}

func TestALocalGrantRestartsTheWait(t *testing.T) {
	c := newCluster(t, "locality_wait: {node: 3s}", gib(1), gib(1))
	c.Ask(c.submit(""), onNode1(3, gib(1), false))
	c.release(c.run(2 * time.Second).Granted...)
	assert.Equal(t, []string{"node1"}, hosts(c.run(2*time.Second).Granted))
	assert.Equal(t, []string{"node2"}, hosts(c.run(time.Second).Granted))
}

func TestLabelsPartitionTheNodes(t *testing.T) {
	c := newCluster(t, "{}", gib(1))
	require.NoError(t, c.AddNode(Node{ID: nodeID(2), Label: "ssd", Capacity: gib(2)}))
	id := c.submitAsking("", 3, gib(1))
	assert.Equal(t, []string{"node1"}, hosts(c.schedule().Granted))
	c.Ask(id, []records.Ask{{RequestID: 2, Location: "*", Count: 1, Resource: gib(1), Label: "ssd"}})
	assert.Equal(t, []string{"node2"}, hosts(c.schedule().Granted))
}

func TestApplicationBlacklist(t *testing.T) {
	c := newCluster(t, "{}", gib(1), gib(1), gib(1), gib(1))
	id := c.submitAsking("", 4, gib(1))
	c.Blacklist(id, []string{"/rack1", "node3"}, nil)
	assert.Equal(t, []string{"node4"}, hosts(c.schedule().Granted))
	c.Blacklist(id, nil, []string{"node3"})
	assert.Equal(t, []string{"node3"}, hosts(c.schedule().Granted))
}

func TestClearAsksKeepsContainersAndTheMastersAsk(t *testing.T) {
	c := newCluster(t, "{}", gib(4))
	id := c.submitAsking("", 1, gib(1))
	c.schedule()
	c.ask(id, 2, gib(1))
	c.AskMaster(id, gib(1), "")
	c.ClearAsks(id)
	granted := c.schedule().Granted
	require.Len(t, granted, 1)
	assert.True(t, granted[0].Master)
	assert.Equal(t, gib(2), c.Headroom(id))
}

func TestALimitHoldsAllButMasters(t *testing.T) {
	c := newCluster(t, "{}", gib(8))
	id := c.submitAsking("", 5, gib(1))
	c.AskMaster(c.submit(""), gib(1), "")
	assert.Len(t, c.Schedule(c.now, 0).Granted, 1)
	assert.Len(t, c.Schedule(c.now, 2).Granted, 2)
	assert.Equal(t, 3, c.Asks(id)[0].Count)
}

func TestPlaceLeavesAsksAlone(t *testing.T) {
	c := newCluster(t, "{}", gib(1), gib(1))
	id := c.submitAsking("", 2, gib(1))
	assert.Equal(t, nodeID(2), c.Place(id, row("node2", 0, gib(1), false)).Node)
	assert.Nil(t, c.Place(id, row("node2", 0, gib(1), false)))
	assert.Equal(t, 2, c.Asks(id)[0].Count)
	require.NoError(t, c.Check())
}
