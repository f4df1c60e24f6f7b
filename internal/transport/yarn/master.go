package yarn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/records"
)

type master struct {
	rm      *rm
	attempt records.AttemptID
	route   *route
	notices preemptionNotices
	support support

	mu     sync.Mutex
	token  records.Token
	demand demand // as last sent, for Explain
}

func (r *rm) Master(attempt records.AttemptID, token records.Token) transport.Master {
	m := &master{rm: r, attempt: attempt, token: token, demand: demand{}}
	m.notices.lasts = noticeLasts(r.conf)
	m.route = r.newRoute(attempt, m.connect)
	return m
}

func (m *master) connect(ctx context.Context, address string) (net.Conn, error) {
	m.mu.Lock()
	token := loginToken(m.token)
	m.mu.Unlock()
	return m.rm.login.Connect(ctx, login.Service{Address: address, Protocol: masterProtocol, Token: token})
}

func (m *master) Register(ctx context.Context, request records.RegisterRequest) (records.Registration, error) {
	var response pb.RegisterApplicationMasterResponse
	encoded := &pb.RegisterApplicationMasterRequest{Host: &request.Host, RpcPort: clamped(request.Port), TrackingUrl: optional(request.TrackingURL)}
	if err := m.route.call(ctx, "registerApplicationMaster", encoded, &response); err != nil {
		return records.Registration{}, err
	}
	m.support.forget()
	m.mu.Lock()
	clear(m.demand)
	m.mu.Unlock()
	blacklist, known := m.inheritedBlacklist(ctx)
	return records.Registration{
		Blacklist: blacklist, BlacklistKnown: known,
		Maximum:       decodeMaximum(response.MaximumCapability),
		Queue:         decodeQueue(response.GetQueue()),
		IgnoresVCores: slices.Equal(response.SchedulerResourceTypes, []pb.SchedulerResourceTypes{pb.SchedulerResourceTypes_MEMORY}),
		Previous:      each(response.ContainersFromPreviousAttempts, decodeContainer),
		NodeTokens:    each(response.NmTokensFromPreviousAttempts, decodeNodeToken),
	}, nil
}

func (m *master) Allocate(ctx context.Context, request records.AllocateRequest) (records.AllocateResponse, error) {
	var encoded ipc.Undecoded
	refused, err := m.allocateSupported(ctx, request, &encoded)
	if err != nil {
		return records.AllocateResponse{}, err
	}
	response, err := decodeAllocate(encoded.Value)
	if ipc.Recycle(&encoded); err != nil {
		return records.AllocateResponse{}, err
	}
	response.Preemption.Withdrawn = m.notices.withdrawn(time.Now(), response)
	response.RefusedUpdates = append(response.RefusedUpdates, refused...)
	m.rm.labels.markKnown(response.UpdatedNodes)
	m.mu.Lock()
	defer m.mu.Unlock()
	// The nodes' and queues' room says nothing of why the other asks wait.
	m.demand.update(slices.DeleteFunc(slices.Clone(request.Asks), func(ask records.Ask) bool { return ask.IsConstrained() || ask.Opportunistic }))
	if !response.MasterToken.IsZero() {
		// The resource manager keeps sending the new token until a connection has logged in with
		// it.
		m.token = response.MasterToken
		m.route.reconnect()
	}
	return response, nil
}

// allocate sends a heartbeat. If the application ends during the call, a resource manager can throw
// a NullPointerException. Asked again, it says that the attempt has ended, which is the more useful
// error.
func (m *master) allocate(ctx context.Context, request *pb.AllocateRequest, response *ipc.Undecoded) error {
	err := m.route.call(ctx, "allocate", request, response)
	if thrown, ok := errors.AsType[*records.ServerError](err); ok && thrown.Exception == "java.lang.NullPointerException" {
		if again := m.route.call(ctx, "allocate", request, response); errors.Is(again, records.ErrAttemptEnded) {
			return again
		}
	}
	return err
}

func encodeAllocate(request records.AllocateRequest, defaults defaultLabels) *pb.AllocateRequest {
	encoded := &pb.AllocateRequest{
		ResponseId: &request.ResponseID,
		Progress:   new(float32(request.Progress)),
		Release:    encodeContainerIDs(request.Release),

		UpdateRequests: each(request.Updates, encodeUpdate),
		TrackingUrl:    optional(request.TrackingURL),
	}
	for _, ask := range request.Asks {
		if ask.IsConstrained() {
			encoded.SchedulingRequests = append(encoded.SchedulingRequests, encodeConstrainedAsk(ask, defaults))
		} else {
			encoded.Ask = append(encoded.Ask, encodeAsk(ask))
		}
	}
	if len(request.BlacklistAdd)+len(request.BlacklistRemove) > 0 {
		encoded.BlacklistRequest = &pb.ResourceBlacklistRequest{BlacklistAdditions: request.BlacklistAdd, BlacklistRemovals: request.BlacklistRemove}
	}
	return encoded
}

func encodeAsk(ask records.Ask) *pb.ResourceRequest {
	encoded := &pb.ResourceRequest{
		Priority:            &pb.Priority{Priority: clamped(ask.Priority)},
		AllocationRequestId: &ask.RequestID,
		ResourceName:        &ask.Location,
		NumContainers:       clamped(ask.Count),
		Capability:          encodeResource(ask.Resource),
		RelaxLocality:       new(!ask.Strict),
		// A resource manager that offers opportunistic containers reads this without checking that
		// it is there. If it names no type, the web service fails to list the cluster's applications.
		ExecutionTypeRequest: &pb.ExecutionTypeRequest{ExecutionType: encodeExecutionType(ask.Opportunistic)},
	}
	// YARN accepts a label only on the ask for the total, and copies it to the asks for hosts and
	// racks.
	if ask.Location == records.AnyLocation {
		encoded.NodeLabelExpression = optional(ask.Label)
	}
	return encoded
}

func decodeAllocate(encoded []byte) (records.AllocateResponse, error) {
	var response pb.AllocateResponse
	granted, completed, err := readHeartbeatReply(encoded, &response)
	if err != nil {
		return records.AllocateResponse{}, err
	}
	if response.AMCommand != nil && *response.AMCommand == pb.AMCommand_AM_RESYNC {
		return records.AllocateResponse{}, records.ErrNotRegistered
	}
	idOf := func(container *pb.PreemptionContainer) records.ContainerID {
		return decodeContainerID(container.GetId())
	}
	return records.AllocateResponse{
		ResponseID:     response.GetResponseId(),
		Granted:        granted,
		Completed:      completed,
		Updated:        each(response.UpdatedContainers, decodeUpdated),
		RefusedUpdates: each(response.UpdateErrors, decodeRefusedUpdate),
		Unplaced:       each(response.RejectedSchedulingRequests, decodeUnplaced),
		Previous:       each(response.ContainersFromPreviousAttempts, decodeContainer),
		UpdatedNodes:   each(response.UpdatedNodes, decodeNode),
		NodeTokens:     each(response.NmTokens, decodeNodeToken),
		MasterToken:    decodeToken(response.AmRmToken),
		Preemption: records.Preemption{
			Strict:     each(response.Preempt.GetStrictContract().GetContainer(), idOf),
			Negotiable: each(response.Preempt.GetContract().GetContainer(), idOf),
		},
		Headroom:  decodeResource(response.Limit),
		NodeCount: int(response.GetNumClusterNodes()),
		Shutdown:  response.GetAMCommand() == pb.AMCommand_AM_SHUTDOWN,
	}, nil
}

func (m *master) AwaitNews(context.Context) (bool, error) { return false, errors.ErrUnsupported }

func (m *master) Finish(ctx context.Context, request records.FinishRequest) (bool, error) {
	status, known := pb.FinalApplicationStatus_value["APP_"+string(request.Status)]
	if !known {
		return false, fmt.Errorf("%w: %q is not a final status", records.ErrInvalid, request.Status)
	}
	var response pb.FinishApplicationMasterResponse
	err := m.route.call(ctx, "finishApplicationMaster", &pb.FinishApplicationMasterRequest{
		FinalApplicationStatus: pb.FinalApplicationStatus(status).Enum(),
		Diagnostics:            &request.Diagnostics,
	}, &response)
	return response.GetIsUnregistered(), err
}

func (m *master) Nodes(ctx context.Context) ([]records.Node, error) { return m.rm.Nodes(ctx) }

func (m *master) DefaultLabel(ctx context.Context) (string, error) {
	// The application may have been moved to another queue since it registered.
	application, err := m.rm.Application(ctx, m.attempt.Application)
	if err != nil {
		return "", err
	}
	pool, err := m.rm.poolOf(ctx, application, nil)
	return pool.DefaultLabel, err
}

func (m *master) Explain(ctx context.Context) (records.Explanation, error) {
	application, err := m.rm.Application(ctx, m.attempt.Application)
	if err != nil {
		return records.Explanation{}, err
	}
	m.mu.Lock()
	asks := slices.Concat(m.demand.byRequest()...)
	m.mu.Unlock()
	return m.rm.explain(ctx, application, asks)
}

func (m *master) SetPriority(ctx context.Context, priority int32) (int32, error) {
	return m.rm.SetPriority(ctx, m.attempt.Application, priority)
}

func (m *master) Close() error { return m.route.close() }
