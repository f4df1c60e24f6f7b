package yarnjson

import (
	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/internal/embedded/scheduler"
)

// Scheduler is YARN's CapacitySchedulerInfo. Capacity is Hadoop's default scheduler, so its answer
// is the one that most clients can read. Every pool is a leaf queue under the root.
type Scheduler struct {
	Type string `json:"type"`
	queueName
	shares
	Queues map[string][]Queue `json:"queues"`
}

type queueName struct {
	Name string `json:"queueName"`
	Path string `json:"queuePath"`
}

// shares are percentages of the parent queue, except Used, which is one of the queue's Capacity.
type shares struct {
	Capacity float64 `json:"capacity"`
	Used     float64 `json:"usedCapacity"`
	Max      float64 `json:"maxCapacity"`
}

// absoluteShares are percentages of the cluster.
type absoluteShares struct {
	Capacity float64 `json:"absoluteCapacity"`
	Used     float64 `json:"absoluteUsedCapacity"`
	Max      float64 `json:"absoluteMaxCapacity"`
}

// Queue is YARN's CapacitySchedulerLeafQueueInfo.
type Queue struct {
	Type string `json:"type"`
	queueName
	shares
	absoluteShares
	State               string                 `json:"state"`
	Weight              float64                `json:"weight"`
	Order               string                 `json:"orderingPolicyInfo"`
	Applications        int                    `json:"numApplications"`
	ActiveApplications  int                    `json:"numActiveApplications"`
	PendingApplications int                    `json:"numPendingApplications"`
	Containers          int                    `json:"numContainers"`
	AllocatedContainers int                    `json:"allocatedContainers"`
	PendingContainers   int                    `json:"pendingContainers"`
	Resources           Resource               `json:"resourcesUsed"`
	Masters             Resource               `json:"usedAMResource"`
	Steady              Resource               `json:"minEffectiveCapacity"`
	Limit               Resource               `json:"maxEffectiveCapacity"`
	Partitions          map[string][]partition `json:"capacities"`
}

// partition is a queue's shares of the nodes with one label. A pool's shares ignore labels, so it
// has one partition, with no name.
type partition struct {
	Name string `json:"partitionName"`
	shares
	absoluteShares
}

// NewScheduler converts the pools.
func NewScheduler(usage rm.Usage) Scheduler {
	queues := make([]Queue, len(usage.Pools))
	for i, pool := range usage.Pools {
		queues[i] = newQueue(pool)
	}
	return Scheduler{
		Type: "capacityScheduler", queueName: queueName{scheduler.RootQueue, scheduler.RootQueue},
		shares: shares{Capacity: 100, Used: 100 * usage.UsedFraction, Max: 100}, Queues: Wrap("queue", queues),
	}
}

func newQueue(pool scheduler.PoolUsage) Queue {
	absolute := absoluteShares{Capacity: 100 * pool.SteadyFraction, Used: 100 * pool.UsedFraction, Max: 100 * pool.LimitFraction}
	relative := shares{Capacity: absolute.Capacity, Max: absolute.Max}
	if absolute.Capacity > 0 {
		relative.Used = 100 * absolute.Used / absolute.Capacity
	}
	return Queue{
		Type: "capacitySchedulerLeafQueueInfo", queueName: queueName{pool.Name, scheduler.RootQueue + "." + pool.Name},
		shares: relative, absoluteShares: absolute, State: "RUNNING", Weight: pool.Weight, Order: pool.Order,
		Applications: pool.Applications, ActiveApplications: pool.Applications - pool.WaitingMasters, PendingApplications: pool.WaitingMasters,
		Containers: pool.Containers, AllocatedContainers: pool.Containers, PendingContainers: pool.PendingContainers,
		Resources: newResource(pool.Used), Masters: newResource(pool.Masters), Steady: newResource(pool.Steady), Limit: newResource(pool.Limit),
		Partitions: Wrap("queueCapacitiesByPartition", []partition{{shares: relative, absoluteShares: absolute}}),
	}
}
