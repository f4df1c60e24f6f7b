package yarn

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/records"
)

// queueInfo returns nil for a queue that does not exist, since the resource manager only logs that.
func (r *rm) queueInfo(ctx context.Context, name string) (*pb.QueueInfo, error) {
	var response pb.GetQueueInfoResponse
	request := &pb.GetQueueInfoRequest{QueueName: &name, IncludeChildQueues: new(true), Recursive: new(true)}
	err := r.failover.call(ctx, "getQueueInfo", request, &response)
	return response.QueueInfo, err
}

func (r *rm) Queue(ctx context.Context, name string) (records.Queue, error) {
	info, err := r.queueInfo(ctx, name)
	if path, isFull := strings.CutPrefix(name, records.RootQueue+"."); err == nil && info == nil && isFull {
		// The Capacity scheduler of older releases knows a queue only by the last part of its path.
		info, err = r.queueInfo(ctx, records.RootQueue)
		info = queueBelow(info, path)
	}
	if err == nil && info == nil {
		err = records.Refusal(records.ErrNotFound, "the cluster has no queue %.100q", name)
	}
	if err != nil {
		return records.Queue{}, err
	}
	return decodeQueueTree(info), nil
}

// queueBelow follows a path of names with dots between them, and returns nil if it leads nowhere.
func queueBelow(queue *pb.QueueInfo, path string) *pb.QueueInfo {
	for name := range strings.SplitSeq(path, ".") {
		children := queue.GetChildQueues()
		i := slices.IndexFunc(children, func(child *pb.QueueInfo) bool { return child.GetQueueName() == name })
		if i < 0 {
			return nil
		}
		queue = children[i]
	}
	return queue
}

func decodeQueueTree(info *pb.QueueInfo) records.Queue {
	queue := records.Queue{
		Name: info.GetQueueName(), Stopped: info.State != nil && *info.State != pb.QueueState_Q_RUNNING,
		Capacity: float64(max(info.GetCapacity(), 0)), MaxCapacity: 1, UsedCapacity: float64(info.GetCurrentCapacity()),
		Labels:       slices.Sorted(slices.Values(info.AccessibleNodeLabels)),
		DefaultLabel: strings.TrimSpace(info.GetDefaultNodeLabelExpression()),
		Children:     each(info.ChildQueues, decodeQueueTree),
	}
	if info.MaximumCapacity != nil && *info.MaximumCapacity >= 0 { // The Fair scheduler gives none.
		queue.MaxCapacity = float64(*info.MaximumCapacity)
	}
	if !(queue.UsedCapacity > 0) || math.IsInf(queue.UsedCapacity, 1) { // A scheduler may have divided by a share of zero.
		queue.UsedCapacity = 0
	}
	return queue
}

func (r *rm) Move(ctx context.Context, id records.ApplicationID, queue string) error {
	request := &pb.MoveApplicationAcrossQueuesRequest{ApplicationId: encodeApplicationID(id), TargetQueue: &queue}
	err := r.failover.call(ctx, "moveApplicationAcrossQueues", request, &pb.MoveApplicationAcrossQueuesResponse{})
	// The schedulers throw a plain YarnException for each of their objections.
	if thrown, is := errors.AsType[*records.ServerError](err); is && thrown.Kind == nil && strings.HasSuffix(thrown.Exception, ".YarnException") {
		thrown.Kind = records.ErrInvalid
	}
	return err
}
