package yarn

import (
	"context"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/transport/site"
)

// Version returns the resource manager's release of Hadoop, which only its web service tells.
func Version(ctx context.Context, config site.Config) (string, error) {
	r, err := newRM(config)
	if err != nil {
		return "", err
	}
	defer r.Close()
	var body struct {
		ClusterInfo struct{ HadoopVersion string }
	}
	err = r.getJSON(ctx, clusterRoutes+"/info", &body)
	return body.ClusterInfo.HadoopVersion, err
}

// QueueAccess says whether a queue would take an application from the user.
type QueueAccess struct {
	// Stopped and Forbidden are false for a queue that does not exist.
	Stopped, Forbidden bool
	// MadeOnDemand means that the scheduler is Fair, which by default makes any queue that is asked for.
	MadeOnDemand bool
}

// CheckQueue looks up a queue by its path, or by the last part of that.
func CheckQueue(ctx context.Context, config site.Config, name string) (QueueAccess, error) {
	r, err := newRM(config)
	if err != nil {
		return QueueAccess{}, err
	}
	defer r.Close()
	root, err := r.rootQueue(ctx)
	if err != nil {
		return QueueAccess{}, err
	}
	var rights pb.GetQueueUserAclsInfoResponse
	if err := r.failover.call(ctx, "getQueueUserAcls", &pb.GetQueueUserAclsInfoRequest{}, &rights); err != nil {
		return QueueAccess{}, err
	}
	named := slices.DeleteFunc(rights.QueueUserAcls, func(queue *pb.QueueUserACLInfo) bool { return !inQueue(queue.GetQueueName(), name) })
	// YARN lets a queue's administrators submit too, so any right will do.
	admits := func(queue *pb.QueueUserACLInfo) bool { return len(queue.UserAcls) > 0 }
	return QueueAccess{
		Stopped: isStopped(root, name), Forbidden: len(named) > 0 && !slices.ContainsFunc(named, admits),
		MadeOnDemand: slices.ContainsFunc(root.GetChildQueues(), isFairQueue),
	}, nil
}

func isFairQueue(queue *pb.QueueInfo) bool { return strings.HasPrefix(queue.GetQueueName(), "root.") }

func isStopped(queue *pb.QueueInfo, name string) bool {
	if len(queue.GetChildQueues()) == 0 {
		return inQueue(queue.GetQueueName(), name) && queue.State != nil && *queue.State != pb.QueueState_Q_RUNNING
	}
	return slices.ContainsFunc(queue.ChildQueues, func(child *pb.QueueInfo) bool { return isStopped(child, name) })
}
