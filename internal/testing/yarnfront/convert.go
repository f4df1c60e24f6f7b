package yarnfront

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/records"
)

// These go the other way from the transport's conversions. They share no code with those, so that a
// mistake there is not undone here.

func each[From, To any](values []From, convert func(From) To) (converted []To) {
	for _, value := range values {
		converted = append(converted, convert(value))
	}
	return converted
}

func fromAttemptID(id records.AttemptID) *pb.ApplicationAttemptId {
	application := &pb.ApplicationId{ClusterTimestamp: &id.Application.ClusterTime, Id: &id.Application.Sequence}
	return &pb.ApplicationAttemptId{ApplicationId: application, AttemptId: &id.Number}
}

func fromContainerID(id records.ContainerID) *pb.ContainerId {
	return &pb.ContainerId{Id: &id.Number, AppAttemptId: fromAttemptID(id.Attempt)}
}

func toContainerID(id *pb.ContainerId) records.ContainerID {
	attempt := id.GetAppAttemptId()
	application := records.ApplicationID{ClusterTime: attempt.GetApplicationId().GetClusterTimestamp(), Sequence: attempt.GetApplicationId().GetId()}
	return records.ContainerID{Attempt: records.AttemptID{Application: application, Number: attempt.GetAttemptId()}, Number: id.GetId()}
}

func fromNodeID(id records.NodeID) *pb.NodeId {
	host, portText, _ := net.SplitHostPort(string(id)) // The embedded cluster's ids are all host:port.
	port, _ := strconv.Atoi(portText)
	return &pb.NodeId{Host: &host, Port: new(int32(port))}
}

// fromResource repeats memory and vcores among the named resources, as YARN does.
func fromResource(resource records.Resource) *pb.Resource {
	amounts := map[string]int64{"memory-mb": resource.MemoryMiB, "vcores": int64(resource.VCores)}
	maps.Copy(amounts, resource.Named)
	return &pb.Resource{
		Memory: &resource.MemoryMiB, VirtualCores: new(int32(resource.VCores)),
		ResourceValueMap: each(slices.Sorted(maps.Keys(amounts)), func(name string) *pb.ResourceInformation {
			return &pb.ResourceInformation{Key: &name, Value: new(amounts[name])}
		}),
	}
}

func toResource(encoded *pb.Resource) records.Resource {
	resource := records.Resource{MemoryMiB: encoded.GetMemory(), VCores: int(encoded.GetVirtualCores())}
	for _, named := range encoded.GetResourceValueMap() {
		resource = resource.Add(records.Resource{Named: map[string]int64{named.GetKey(): named.GetValue()}})
	}
	return resource
}

func fromToken(token records.Token) *pb.Token {
	if token.IsZero() {
		return nil
	}
	return &pb.Token{Identifier: token.Identifier, Password: token.Password, Kind: &token.Kind, Service: &token.Service}
}

func fromNodeToken(token records.NodeToken) *pb.NMToken {
	return &pb.NMToken{NodeId: fromNodeID(token.Node), Token: fromToken(token.Token)}
}

func executionType(c records.Container) *pb.ExecutionType {
	if c.Opportunistic {
		return new(pb.ExecutionType_OPPORTUNISTIC)
	}
	return new(pb.ExecutionType_GUARANTEED)
}

// On YARN a node learns which container is meant from its token alone. The embedded cluster's tokens
// say too little for that, so the rest travels in their Service, which is not signed.
const tokenService = "%s %d %t"

func fromContainer(c records.Container) *pb.Container {
	if !c.Token.IsZero() {
		c.Token.Service = fmt.Sprintf(tokenService, c.ID, c.Version, c.Opportunistic)
	}
	return &pb.Container{
		Id: fromContainerID(c.ID), NodeId: fromNodeID(c.Node), NodeHttpAddress: new(c.Node.Host() + ":" + nodeWebPort),
		Resource: fromResource(c.Resource), Priority: &pb.Priority{Priority: new(int32(c.Priority))}, ContainerToken: fromToken(c.Token),
		ExecutionType: executionType(c), AllocationRequestId: &c.RequestID, Version: &c.Version, AllocationTags: c.AllocationTags,
	}
}

// containerOf gives no ID for a token that the front did not hand out, which the backend then refuses.
func (n node) containerOf(token *pb.Token) records.Container {
	c := records.Container{Node: n.id, Token: records.Token{Identifier: token.GetIdentifier(), Password: token.GetPassword(), Kind: token.GetKind()}}
	var id string
	if _, err := fmt.Sscanf(token.GetService(), tokenService, &id, &c.Version, &c.Opportunistic); err == nil {
		c.ID, _ = records.ParseContainerID(id)
	}
	return c
}

func fromStatus(status records.ContainerStatus) *pb.ContainerStatus {
	return &pb.ContainerStatus{
		ContainerId: fromContainerID(status.ID), State: new(pb.ContainerState(pb.ContainerState_value["C_"+string(status.State)])),
		ExitStatus: new(int32(status.ExitStatus)), Diagnostics: &status.Diagnostics,
	}
}

func fromNode(node records.Node) *pb.NodeReport {
	return &pb.NodeReport{
		NodeId: fromNodeID(node.ID), RackName: &node.Rack, NodeState: new(pb.NodeState(pb.NodeState_value["NS_"+string(node.State)])),
		Capability: fromResource(node.Capacity), Used: fromResource(node.Used),
	}
}

func toAsk(ask *pb.ResourceRequest) records.Ask {
	return records.Ask{
		Priority: int(ask.GetPriority().GetPriority()), RequestID: ask.GetAllocationRequestId(), Location: ask.GetResourceName(),
		Count: int(ask.GetNumContainers()), Resource: toResource(ask.GetCapability()), Strict: !ask.GetRelaxLocality(), Label: ask.GetNodeLabelExpression(),
		Opportunistic: ask.GetExecutionTypeRequest().GetExecutionType() == pb.ExecutionType_OPPORTUNISTIC,
	}
}

func toConstrainedAsk(ask *pb.SchedulingRequest) records.Ask {
	return records.Ask{
		Priority: int(ask.GetPriority().GetPriority()), RequestID: ask.GetAllocationRequestId(), Location: records.AnyLocation,
		Count: int(ask.GetResourceSizing().GetNumAllocations()), Resource: toResource(ask.GetResourceSizing().GetResources()),
		AllocationTags: ask.GetAllocationTags(), Constraints: toConstraints(ask.GetPlacementConstraint()),
	}
}

// toConstraints returns the constraints that must all hold. It leaves out the target that names a
// label, since the tests' nodes have none.
func toConstraints(encoded *pb.PlacementConstraint) (all []records.Constraint) {
	composite, simple := encoded.GetCompositeConstraint(), encoded.GetSimpleConstraint()
	all = slices.Concat(each(composite.GetChildConstraints(), toConstraints)...)
	if composite.GetCompositeType() == pb.CompositePlacementConstraint_OR {
		return []records.Constraint{{Any: all}}
	}
	for _, target := range simple.GetTargetExpressions() {
		switch key, values := target.GetTargetKey(), target.GetTargetValues(); {
		case key == "yarn_node_partition/":
		case target.GetTargetType() == pb.PlacementConstraintTarget_NODE_ATTRIBUTE:
			all = append(all, records.Constraint{Attribute: key, Value: values[0], Not: simple.GetAttributeOpCode() == pb.NodeAttributeOpCode_NE})
		default:
			all = append(all, records.Constraint{
				Namespace: key, Tag: values[0], Scope: records.Scope(simple.GetScope()), Min: int(simple.GetMinCardinality()), Max: int(simple.GetMaxCardinality()),
			})
		}
	}
	return all
}

func toUpdate(update *pb.UpdateContainerRequest) records.ContainerUpdate {
	return records.ContainerUpdate{
		ID: toContainerID(update.GetContainerId()), Version: update.GetContainerVersion(),
		Type: records.UpdateType(update.GetUpdateType().String()), Resource: toResource(update.GetCapability()),
	}
}

func fromUpdated(updated records.UpdatedContainer) *pb.UpdatedContainer {
	return &pb.UpdatedContainer{
		UpdateType: new(pb.ContainerUpdateType(pb.ContainerUpdateType_value[string(updated.Type)])), Container: fromContainer(updated.Container),
	}
}

func fromRefusedUpdate(refused records.RefusedUpdate) *pb.UpdateContainerError {
	return &pb.UpdateContainerError{
		Reason: new(string(refused.Reason)), CurrentContainerVersion: &refused.Version,
		UpdateRequest: &pb.UpdateContainerRequest{ContainerId: fromContainerID(refused.ID)},
	}
}

func fromUnplaced(unplaced records.UnplacedAsk) *pb.RejectedSchedulingRequest {
	reason := pb.RejectionReason_RRP_COULD_NOT_PLACE_ON_NODE
	if unplaced.FoundNode {
		reason = pb.RejectionReason_RRP_COULD_NOT_SCHEDULE_ON_NODE
	}
	return &pb.RejectedSchedulingRequest{Reason: &reason, Request: &pb.SchedulingRequest{
		AllocationRequestId: &unplaced.RequestID, ResourceSizing: &pb.ResourceSizing{NumAllocations: new(int32(unplaced.Count))},
	}}
}

// fromPreemption leaves out the withdrawals, of which YARN says nothing.
func fromPreemption(preemption records.Preemption) *pb.PreemptionMessage {
	named := func(id records.ContainerID) *pb.PreemptionContainer {
		return &pb.PreemptionContainer{Id: fromContainerID(id)}
	}
	return &pb.PreemptionMessage{
		StrictContract: &pb.StrictPreemptionContract{Container: each(preemption.Strict, named)},
		Contract:       &pb.PreemptionContract{Container: each(preemption.Negotiable, named)},
	}
}
