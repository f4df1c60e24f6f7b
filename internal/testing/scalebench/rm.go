package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/clock"
)

// settleLimit is how long the nodes have to register, and a master to give back what it holds.
const settleLimit = time.Minute

// restartRM replaces the resource manager with a new one, and returns its process id. A JVM keeps
// the memory that it has once needed, so only a new one shows what a master makes it use.
func (b *bench) restartRM(ctx context.Context) (pid int, err error) {
	for _, verb := range []string{"kill", "start"} {
		if output, err := exec.CommandContext(ctx, b.clusterScript, verb, "rm1").CombinedOutput(); err != nil {
			return 0, fmt.Errorf("%s the resource manager: %w\n%s", verb, err, output)
		}
	}
	text, err := os.ReadFile(filepath.Join(b.clusterDir, "pids", "rm1"))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}

// clusterState is the scheduler's own account.
type clusterState struct {
	TotalMB                                                    int64
	ContainersAllocated, ContainersReserved, ContainersPending int
}

func (s clusterState) containers() int {
	return s.ContainersAllocated + s.ContainersReserved + s.ContainersPending
}

// await returns the cluster's state once it is as wanted, or else as it is after settleLimit.
func (b *bench) await(ctx context.Context, wanted func(clusterState) bool) (clusterState, error) {
	for deadline := time.Now().Add(settleLimit); ; {
		var reply struct{ ClusterMetrics clusterState }
		if err := b.rm.Get(ctx, "/ws/v1/cluster/metrics", &reply); err != nil || wanted(reply.ClusterMetrics) || time.Now().After(deadline) {
			return reply.ClusterMetrics, err
		}
		if err := clock.Sleep(ctx, 250*time.Millisecond); err != nil {
			return clusterState{}, err
		}
	}
}

func (b *bench) awaitNodes(ctx context.Context) error {
	whole := int64(b.nodes) * nodeMemoryMiB
	state, err := b.await(ctx, func(s clusterState) bool { return s.TotalMB == whole })
	if err == nil && state.TotalMB != whole {
		return fmt.Errorf("the scheduler has %d of %d nodes", state.TotalMB/nodeMemoryMiB, b.nodes)
	}
	return err
}

// counters returns how many containers the resource manager has granted, and how many heartbeats it has
// answered. They can be as old as figures.MetricsCache.
func (b *bench) counters(ctx context.Context) (granted, heartbeats float64, err error) {
	_, port, err := net.SplitHostPort(b.rm.Scheduler)
	if err != nil {
		return 0, 0, err
	}
	var reply struct {
		Beans []struct {
			Name                                         string
			AggregateContainersAllocated, AllocateNumOps float64
		}
	}
	if err := b.rm.Get(ctx, "/jmx?qry=Hadoop:service=ResourceManager,*", &reply); err != nil {
		return 0, 0, err
	}
	for _, bean := range reply.Beans {
		switch strings.TrimPrefix(bean.Name, "Hadoop:service=ResourceManager,name=") {
		case "QueueMetrics,q0=root":
			granted = bean.AggregateContainersAllocated
		case "RpcDetailedActivityForPort" + port:
			heartbeats = bean.AllocateNumOps
		}
	}
	if granted == 0 || heartbeats == 0 {
		return 0, 0, errors.New("the resource manager has counted no grants or no heartbeats")
	}
	return granted, heartbeats, nil
}
