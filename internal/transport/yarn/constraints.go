package yarn

import (
	"cmp"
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

func encodeConstrainedAsk(ask records.Ask) *pb.SchedulingRequest {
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
	switch {
	case len(ask.Constraints) > 1:
		encoded.PlacementConstraint = encodeConstraint(records.Constraint{All: ask.Constraints})
	case len(ask.Constraints) == 1:
		encoded.PlacementConstraint = encodeConstraint(ask.Constraints[0])
	case ask.Label != "":
		encoded.PlacementConstraint = &pb.PlacementConstraint{SimpleConstraint: &pb.SimplePlacementConstraint{Scope: new(string(records.NodeScope))}}
	}
	// A request with a label has no combination of constraints; see records.Request.Validate.
	if simple := encoded.PlacementConstraint.GetSimpleConstraint(); simple != nil && ask.Label != "" {
		simple.TargetExpressions = append(simple.TargetExpressions, encodeTarget(pb.PlacementConstraintTarget_NODE_ATTRIBUTE, labelAttribute, ask.Label))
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
		return &pb.PlacementConstraint{SimpleConstraint: &pb.SimplePlacementConstraint{
			Scope: new(string(records.NodeScope)), AttributeOpCode: &comparison,
			TargetExpressions: []*pb.PlacementConstraintTarget{encodeTarget(pb.PlacementConstraintTarget_NODE_ATTRIBUTE, c.Attribute, c.Value)},
		}}
	}
	// YARN keeps applications' tags in lower case, and no other part of a namespace has capitals.
	namespace := strings.ToLower(cmp.Or(c.Namespace, "self"))
	return &pb.PlacementConstraint{SimpleConstraint: &pb.SimplePlacementConstraint{
		Scope: new(string(c.Scope)), MinCardinality: clamped(c.Min), MaxCardinality: clamped(c.Max),
		TargetExpressions: []*pb.PlacementConstraintTarget{encodeTarget(pb.PlacementConstraintTarget_ALLOCATION_TAG, namespace, c.Tag)},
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
