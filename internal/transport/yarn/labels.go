package yarn

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/records"
)

// labelTable remembers the cluster's labels, because a node's report has only their names.
type labelTable struct {
	latest atomic.Pointer[pb.GetClusterNodeLabelsResponse]
}

// markKnown sets NonExclusive on nodes, going by the labels as they were last listed.
func (t *labelTable) markKnown(nodes []records.Node) {
	for i, node := range nodes {
		nodes[i].NonExclusive = slices.ContainsFunc(t.latest.Load().GetNodeLabels(), func(label *pb.NodeLabel) bool {
			return !label.GetIsExclusive() && slices.Contains(node.Labels, label.GetName())
		})
	}
}

// markNonExclusive lists the labels afresh, if any node has one, and marks the nodes.
func (r *rm) markNonExclusive(ctx context.Context, nodes []records.Node) error {
	if !slices.ContainsFunc(nodes, func(node records.Node) bool { return len(node.Labels) > 0 }) {
		return nil
	}
	var response pb.GetClusterNodeLabelsResponse
	if err := r.failover.call(ctx, "getClusterNodeLabels", &pb.GetClusterNodeLabelsRequest{}, &response); err != nil {
		return err
	}
	r.labels.latest.Store(&response)
	r.labels.markKnown(nodes)
	return nil
}
