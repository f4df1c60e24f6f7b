package yarn

import (
	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/records"
)

func encodeExecutionType(opportunistic bool) *pb.ExecutionType {
	if opportunistic {
		return pb.ExecutionType_OPPORTUNISTIC.Enum()
	}
	return pb.ExecutionType_GUARANTEED.Enum()
}

func isResize(update records.ContainerUpdate) bool {
	return update.Type == records.Increase || update.Type == records.Decrease
}

func encodeUpdate(update records.ContainerUpdate) *pb.UpdateContainerRequest {
	encoded := &pb.UpdateContainerRequest{
		ContainerId: encodeContainerID(update.ID), ContainerVersion: &update.Version,
		UpdateType: pb.ContainerUpdateType(pb.ContainerUpdateType_value[string(update.Type)]).Enum(),
	}
	if isResize(update) {
		encoded.Capability = encodeResource(update.Resource)
	} else {
		encoded.ExecutionType = encodeExecutionType(update.Type == records.Demote)
	}
	return encoded
}

func decodeUpdated(updated *pb.UpdatedContainer) records.UpdatedContainer {
	return records.UpdatedContainer{Type: records.UpdateType(updated.GetUpdateType().String()), Container: decodeContainer(updated.GetContainer())}
}

func decodeRefusedUpdate(refused *pb.UpdateContainerError) records.RefusedUpdate {
	return records.RefusedUpdate{
		ID:      decodeContainerID(refused.GetUpdateRequest().GetContainerId()),
		Reason:  records.UpdateRefusal(refused.GetReason()),
		Version: refused.GetCurrentContainerVersion(),
	}
}
