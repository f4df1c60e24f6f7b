package yarn

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/records"
)

// Pools lists the leaf queues, which are the ones that take applications.
func (r *rm) Pools(ctx context.Context) ([]records.Pool, error) {
	nodes, err := r.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	return r.pools(ctx, nodes)
}

func (r *rm) rootQueue(ctx context.Context) (*pb.QueueInfo, error) {
	return r.queueInfo(ctx, records.RootQueue)
}

func (r *rm) pools(ctx context.Context, nodes []records.Node) ([]records.Pool, error) {
	root, err := r.rootQueue(ctx)
	if err != nil {
		return nil, err
	}
	// A queue reports its share as a fraction of the nodes that have no label, so those are added
	// up.
	var total records.Resource
	for _, node := range nodes {
		if node.State == records.NodeRunning && len(node.Labels) == 0 {
			total = total.Add(node.Capacity)
		}
	}
	pools := leafPools(root.GetChildQueues(), "root", total, 1, 1)
	slices.SortFunc(pools, func(a, b records.Pool) int { return cmp.Compare(a.Name, b.Name) })
	return pools, nil
}

// poolOf returns an application's queue, with its shares of the given nodes. A queue that is not
// listed gives the zero value.
func (r *rm) poolOf(ctx context.Context, application records.ApplicationReport, nodes []records.Node) (records.Pool, error) {
	pools, err := r.pools(ctx, nodes)
	if index := slices.IndexFunc(pools, func(p records.Pool) bool { return inQueue(p.Name, application.Queue) }); index >= 0 {
		return pools[index], nil
	}
	return records.Pool{}, err
}

// leafPools converts the queues that have no children. YARN's two schedulers report differently.
// Capacity gives a queue's short name, and fractions of its parent's share and limit. Fair gives
// the full name, and a fraction of the whole cluster.
func leafPools(queues []*pb.QueueInfo, parent string, total records.Resource, share, limit float64) (pools []records.Pool) {
	for _, queue := range queues {
		isFair := isFairQueue(queue)
		path, share, limit := parent+"."+queue.GetQueueName(), share*float64(queue.GetCapacity()), limit*float64(queue.GetMaximumCapacity())
		if isFair {
			path, share = queue.GetQueueName(), float64(queue.GetCapacity())
		}
		if len(queue.ChildQueues) > 0 {
			pools = append(pools, leafPools(queue.ChildQueues, path, total, share, limit)...)
			continue
		}
		figures := queue.GetQueueStatistics()
		pool := records.Pool{
			Name:         decodeQueue(path),
			DefaultLabel: strings.TrimSpace(queue.GetDefaultNodeLabelExpression()),
			Weight:       float64(max(queue.GetWeight(), 0)),
			Share:        fraction(total, share),
			Used:         records.Resource{MemoryMiB: figures.GetAllocatedMemoryMb(), VCores: int(figures.GetAllocatedVcores())},
			Applications: int(figures.GetNumAppsRunning() + figures.GetNumAppsPending()),
		}
		pool.Demand = pool.Used.Add(records.Resource{MemoryMiB: figures.GetPendingMemoryMb(), VCores: int(figures.GetPendingVcores())})
		if isFair {
			pool.Min = records.Resource{MemoryMiB: queue.GetMinResourceMemory(), VCores: int(queue.GetMinResourceVcore())}
			pool.Max = records.Resource{MemoryMiB: queue.GetMaxResourceMemory(), VCores: int(queue.GetMaxResourceVcore())}
		} else {
			pool.Min, pool.Max = pool.Share, fraction(total, limit)
		}
		pools = append(pools, pool)
	}
	return pools
}

func fraction(total records.Resource, part float64) records.Resource {
	return records.Resource{MemoryMiB: int64(math.Round(float64(total.MemoryMiB) * part)), VCores: int(math.Round(float64(total.VCores) * part))}
}
