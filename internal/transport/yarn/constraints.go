package yarn

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/records"
)

const (
	// standInTag goes on an ask that has constraints and no allocation tag, which YARN's placement
	// processor would lose without a word.
	standInTag = "bobbin-untagged"
	// labelAttribute is how a constraint names a node label.
	labelAttribute = "yarn_node_partition/"
	// defaultAttributePrefix is that of an attribute whose name has none.
	defaultAttributePrefix = "rm.yarn.io/"
)

// defaultLabels are the labels that YARN gives to a plain ask which has none. It does not give the
// application's to an ask with constraints, and its placement processor puts one that names no label
// on any node at all. So such an ask always says which label it needs, even if that is none.
type defaultLabels struct {
	application, queue string
	known              bool
}

func (m *master) defaultLabels(ctx context.Context) defaultLabels {
	report, err := m.rm.report(ctx, m.attempt.Application)
	if err != nil {
		return defaultLabels{}
	}
	pool, err := m.rm.poolOf(ctx, decodeApplication(report), nil)
	labels := defaultLabels{application: report.GetAppNodeLabelExpression(), queue: pool.DefaultLabel, known: err == nil}
	if strings.HasPrefix(labels.application, "<") { // "<Not set>" or "<DEFAULT_PARTITION>"
		labels.application = ""
	}
	return labels
}

func (d defaultLabels) labelOf(ask records.Ask) string {
	return cmp.Or(ask.Label, d.application, d.queue)
}

func combinesConstraints(ask records.Ask) bool {
	return len(ask.Constraints) > 1 || len(ask.Constraints) == 1 && len(ask.Constraints[0].Any)+len(ask.Constraints[0].All) > 0
}

func encodeConstrainedAsk(ask records.Ask, defaults defaultLabels) *pb.SchedulingRequest {
	encoded := &pb.SchedulingRequest{
		AllocationRequestId: &ask.RequestID,
		Priority:            &pb.Priority{Priority: clamped(ask.Priority)},
		ExecutionType:       &pb.ExecutionTypeRequest{ExecutionType: encodeExecutionType(false)},
		AllocationTags:      ask.AllocationTags,
		ResourceSizing:      &pb.ResourceSizing{NumAllocations: clamped(ask.Count), Resources: encodeResource(ask.Resource)},
	}
	if len(ask.AllocationTags) == 0 {
		encoded.AllocationTags = []string{standInTag}
	}
	// The label's target goes in the ask's one constraint, or else in a constraint of its own.
	holder := encodeSimple(records.NodeScope, 0, 0, pb.NodeAttributeOpCode_NO_OP)
	switch {
	case combinesConstraints(ask):
		encoded.PlacementConstraint = encodeConstraint(records.Constraint{All: ask.Constraints})
		all := encoded.PlacementConstraint.CompositeConstraint
		all.ChildConstraints = append(all.ChildConstraints, holder)
	case len(ask.Constraints) == 1:
		holder = encodeConstraint(ask.Constraints[0])
		fallthrough
	default:
		encoded.PlacementConstraint = holder
	}
	if label := defaults.labelOf(ask); label != "" || defaults.known {
		target := encodeTarget(pb.PlacementConstraintTarget_NODE_ATTRIBUTE, labelAttribute, label)
		if label == "" {
			target.TargetValues = nil
		}
		holder.SimpleConstraint.TargetExpressions = append(holder.SimpleConstraint.TargetExpressions, target)
	}
	return encoded
}

func encodeConstraint(c records.Constraint) *pb.PlacementConstraint {
	combine := func(how pb.CompositePlacementConstraint_CompositeType, parts []records.Constraint) *pb.PlacementConstraint {
		return &pb.PlacementConstraint{CompositeConstraint: &pb.CompositePlacementConstraint{CompositeType: &how, ChildConstraints: each(parts, encodeConstraint)}}
	}
	switch {
	case len(c.Any) > 0:
		return combine(pb.CompositePlacementConstraint_OR, c.Any)
	case len(c.All) > 0:
		return combine(pb.CompositePlacementConstraint_AND, c.All)
	case c.Attribute != "":
		comparison := pb.NodeAttributeOpCode_EQ
		if c.Not {
			comparison = pb.NodeAttributeOpCode_NE
		}
		return encodeSimple(records.NodeScope, 0, 0, comparison, encodeTarget(pb.PlacementConstraintTarget_NODE_ATTRIBUTE, c.Attribute, c.Value))
	}
	// YARN keeps applications' tags in lower case, and no other part of a namespace has capitals.
	namespace := strings.ToLower(cmp.Or(c.Namespace, "self"))
	return encodeSimple(c.Scope, c.Min, c.Max, pb.NodeAttributeOpCode_NO_OP, encodeTarget(pb.PlacementConstraintTarget_ALLOCATION_TAG, namespace, c.Tag))
}

// encodeSimple sets every field, as Hadoop does. See allocateConstrained for why that matters.
func encodeSimple(scope records.Scope, least, most int, comparison pb.NodeAttributeOpCode, targets ...*pb.PlacementConstraintTarget) *pb.PlacementConstraint {
	return &pb.PlacementConstraint{SimpleConstraint: &pb.SimplePlacementConstraint{
		Scope: new(string(scope)), MinCardinality: clamped(least), MaxCardinality: clamped(most), AttributeOpCode: &comparison, TargetExpressions: targets,
	}}
}

func encodeTarget(kind pb.PlacementConstraintTarget_TargetType, key, value string) *pb.PlacementConstraintTarget {
	return &pb.PlacementConstraintTarget{TargetType: &kind, TargetKey: &key, TargetValues: []string{value}}
}

func testsAttribute(c records.Constraint) bool {
	return c.Attribute != "" || slices.ContainsFunc(c.Any, testsAttribute) || slices.ContainsFunc(c.All, testsAttribute)
}

func decodeAllocationTags(tags []string) []string {
	if slices.Equal(tags, []string{standInTag}) {
		return nil
	}
	return slices.Sorted(slices.Values(tags))
}

func decodeAttributes(attributes []*pb.NodeAttribute) map[string]string {
	if len(attributes) == 0 {
		return nil
	}
	decoded := make(map[string]string, len(attributes))
	for _, attribute := range attributes {
		key := attribute.GetAttributeKey()
		decoded[strings.TrimPrefix(key.GetAttributePrefix()+"/"+key.GetAttributeName(), defaultAttributePrefix)] = attribute.GetAttributeValue()
	}
	return decoded
}

func decodeUnplaced(rejected *pb.RejectedSchedulingRequest) records.UnplacedAsk {
	return records.UnplacedAsk{
		RequestID: rejected.GetRequest().GetAllocationRequestId(),
		Count:     int(rejected.GetRequest().GetResourceSizing().GetNumAllocations()),
		FoundNode: rejected.GetReason() == pb.RejectionReason_RRP_COULD_NOT_SCHEDULE_ON_NODE,
	}
}
