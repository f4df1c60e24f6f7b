//go:build unix

package driver

import (
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/am/amtest"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/records"
)

func TestNodesByState(t *testing.T) {
	h := start(t, amtest.Options{}, "")
	h.cluster.ExcludeNode("node2")
	nodes := func(states ...skeinpb.Node_State) []*skeinpb.Node {
		return call[skeinpb.NodeList](h, "getNodes", &skeinpb.NodeFilter{States: states}).Nodes
	}
	assert.Len(t, nodes(), 3)
	assert.Len(t, nodes(skeinpb.Node_RUNNING), 2)
	assert.Empty(t, nodes(skeinpb.Node_LOST, skeinpb.Node_REBOOTED))
	excluded := nodes(skeinpb.Node_DECOMMISSIONED)
	require.Len(t, excluded, 1)
	assert.Regexp(t, `^node2:\d+$`, excluded[0].Id)
	assert.Regexp(t, `^[^:/]+:\d+$`, excluded[0].HttpAddress)
	assert.Positive(t, excluded[0].Total.MemoryMib)
}

func TestQueuesAreFractionsOfTheirParents(t *testing.T) {
	h := start(t, amtest.Options{
		Nodes:  []amtest.Node{{Capacity: records.Resource{MemoryMiB: 8000, VCores: 80}}},
		Config: "pools:\n  default: {weight: 1}\n  eng: {weight: 3}\n  eng.batch: {weight: 1}\n  eng.web: {weight: 1, max: {memory: 4000}}\n",
	}, "")
	m := h.running(am.Application{Queue: "eng.batch"})
	_, err := m.Request(records.Request{Resource: records.Resource{MemoryMiB: 1500}}).Wait(t.Context())
	require.NoError(t, err)

	all := call[skeinpb.QueueList](h, "getAllQueues", &skeinpb.Empty{}).Queues
	want := []struct {
		name    string
		figures []float32
	}{{"default", []float32{25, 100, 0}}, {"eng", []float32{75, 100, 25}}, {"eng.batch", []float32{50, 100, 50}}, {"eng.web", []float32{50, 50, 0}}}
	require.Len(t, all, len(want))
	for i, queue := range all {
		assert.Equal(t, want[i].name, queue.Name)
		assert.InDeltaSlice(t, want[i].figures, []float32{queue.Capacity, queue.MaxCapacity, queue.PercentUsed}, 0.1, queue.Name)
	}
	for name, children := range map[string]int{"root": 2, "root.eng": 2, "default": 0} {
		assert.Len(t, call[skeinpb.QueueList](h, "getChildQueues", &skeinpb.QueueName{Name: name}).Queues, children, name)
	}
	assert.EqualValues(t, 100, call[skeinpb.Queue](h, "getQueue", &skeinpb.QueueName{Name: "root"}).Capacity)
	for _, name := range []string{"getQueue", "getChildQueues"} {
		refused(h, name, &skeinpb.QueueName{Name: "nowhere"}, connect.CodeInvalidArgument, "does not exist")
	}
}
