package yarnfront

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/records"
)

func (s server) masterProtocol() map[string]method {
	return map[string]method{
		"registerApplicationMaster": decoding(s.register), "allocate": decoding(s.allocate), "finishApplicationMaster": decoding(s.finish),
	}
}

func (s server) register(request *pb.RegisterApplicationMasterRequest) (proto.Message, error) {
	registration, err := s.Master.Register(s.ctx, records.RegisterRequest{
		Host: request.GetHost(), Port: int(request.GetRpcPort()), TrackingURL: request.GetTrackingUrl(),
	})
	return &pb.RegisterApplicationMasterResponse{
		MaximumCapability: fromResource(registration.Maximum), Queue: &registration.Queue,
		ContainersFromPreviousAttempts: each(registration.Previous, fromContainer), NmTokensFromPreviousAttempts: s.passOn(registration.NodeTokens),
		SchedulerResourceTypes: []pb.SchedulerResourceTypes{pb.SchedulerResourceTypes_MEMORY, pb.SchedulerResourceTypes_CPU},
	}, err
}

// passOn keeps the tokens too, because the front makes the calls to nodes for the master.
func (s server) passOn(tokens []records.NodeToken) []*pb.NMToken {
	for _, token := range tokens {
		s.NM.SetToken(token)
	}
	return each(tokens, fromNodeToken)
}

func (s server) allocate(request *pb.AllocateRequest) (proto.Message, error) {
	sent := each(request.Ask, toAsk)
	asks := slices.DeleteFunc(slices.Clone(sent), func(ask records.Ask) bool { return ask.Opportunistic && ask.Resource.MemoryMiB < 0 })
	if s.NoOpportunistic && len(asks) < len(sent) {
		return nil, records.Refusal(records.ErrInvalidResource, "requestedMemory=-1")
	}
	response, err := s.Master.Allocate(s.ctx, records.AllocateRequest{
		ResponseID: request.GetResponseId(), Progress: float64(request.GetProgress()), TrackingURL: request.GetTrackingUrl(),
		Asks:    append(asks, each(request.SchedulingRequests, toConstrainedAsk)...),
		Release: each(request.Release, toContainerID), Updates: each(request.UpdateRequests, toUpdate),
		BlacklistAdd: request.BlacklistRequest.GetBlacklistAdditions(), BlacklistRemove: request.BlacklistRequest.GetBlacklistRemovals(),
	})
	encoded := &pb.AllocateResponse{
		ResponseId: &response.ResponseID, Limit: fromResource(response.Headroom), NumClusterNodes: new(int32(response.NodeCount)),
		AllocatedContainers: each(response.Granted, fromContainer), ContainersFromPreviousAttempts: each(response.Previous, fromContainer),
		CompletedContainerStatuses: each(response.Completed, fromStatus), Preempt: fromPreemption(response.Preemption),
		UpdatedContainers: each(response.Updated, fromUpdated), UpdateErrors: each(response.RefusedUpdates, fromRefusedUpdate),
		RejectedSchedulingRequests: each(response.Unplaced, fromUnplaced), UpdatedNodes: each(response.UpdatedNodes, fromNode),
		NmTokens: s.passOn(response.NodeTokens), AmRmToken: fromToken(response.MasterToken),
	}
	if response.Shutdown {
		encoded.AMCommand = new(pb.AMCommand_AM_SHUTDOWN)
	}
	return encoded, err
}

func (s server) finish(request *pb.FinishApplicationMasterRequest) (proto.Message, error) {
	status := records.FinalStatus(strings.TrimPrefix(request.GetFinalApplicationStatus().String(), "APP_"))
	recorded, err := s.Master.Finish(s.ctx, records.FinishRequest{Status: status, Diagnostics: request.GetDiagnostics()})
	return &pb.FinishApplicationMasterResponse{IsUnregistered: &recorded}, err
}

// queue is the only one, and has no default label.
const queue = "default"

// clientProtocol has the calls with which a master learns of the nodes, of what the scheduler can do,
// and of the containers in a lost registration. It reads only the fields that those need.
func (s server) clientProtocol() map[string]method {
	return map[string]method{
		"getClusterNodes": decoding(func(*pb.GetClusterNodesRequest) (proto.Message, error) {
			nodes, err := s.Master.Nodes(s.ctx)
			return &pb.GetClusterNodesResponse{NodeReports: each(nodes, fromNode)}, err
		}),
		"getClusterNodeAttributes": decoding(func(*pb.GetClusterNodeAttributesRequest) (proto.Message, error) {
			return &pb.GetClusterNodeAttributesResponse{}, nil
		}),
		"getQueueInfo": decoding(func(*pb.GetQueueInfoRequest) (proto.Message, error) {
			name := queue
			if s.Fair {
				name = "root." + queue
			}
			return &pb.GetQueueInfoResponse{QueueInfo: &pb.QueueInfo{ChildQueues: []*pb.QueueInfo{{QueueName: &name}}}}, nil
		}),
		"getApplicationReport": decoding(func(*pb.GetApplicationReportRequest) (proto.Message, error) {
			report := &pb.ApplicationReport{Queue: new(queue), CurrentApplicationAttemptId: fromAttemptID(s.Attempt)}
			return &pb.GetApplicationReportResponse{ApplicationReport: report}, nil
		}),
		"getContainers": decoding(func(*pb.GetContainersRequest) (proto.Message, error) {
			reports, err := s.RM.Containers(s.ctx, s.Attempt.Application)
			live := slices.DeleteFunc(reports, func(report records.ContainerReport) bool { return report.State == records.ContainerComplete })
			return &pb.GetContainersResponse{Containers: each(live, func(report records.ContainerReport) *pb.ContainerReport {
				c := fromContainer(report.Container)
				return &pb.ContainerReport{
					ContainerId: c.Id, NodeId: c.NodeId, NodeHttpAddress: c.NodeHttpAddress, Resource: c.Resource, Priority: c.Priority,
					ExecutionType: c.ExecutionType, ContainerState: new(pb.ContainerState_C_RUNNING),
				}
			})}, err
		}),
	}
}
