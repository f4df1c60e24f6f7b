package main

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/testing/figures"
)

// heartbeats returns the resource manager's own count of allocate calls, first
// waiting until that is sure to be fresh.
func (b *bench) heartbeats(ctx context.Context) (float64, error) {
	if err := clock.Sleep(ctx, time.Until(b.countersRead.Add(figures.MetricsCache))); err != nil {
		return 0, err
	}
	_, port, err := net.SplitHostPort(b.rm.Scheduler)
	if err != nil {
		return 0, err
	}
	var reply struct {
		Beans []struct{ AllocateNumOps float64 }
	}
	err = b.rm.Get(ctx, "/jmx?qry=Hadoop:service=ResourceManager,name=RpcDetailedActivityForPort"+port, &reply)
	b.countersRead = time.Now()
	if err != nil {
		return 0, err
	}
	if len(reply.Beans) != 1 || reply.Beans[0].AllocateNumOps == 0 {
		return 0, errors.New("the resource manager reports no count of allocate calls")
	}
	return reply.Beans[0].AllocateNumOps, nil
}

// awaitIdle waits until the cluster runs no container, so that cleaning up after one run is not
// timed as part of the next.
func (b *bench) awaitIdle(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		var reply struct {
			ClusterMetrics struct{ ContainersAllocated int }
		}
		if err := b.rm.Get(ctx, "/ws/v1/cluster/metrics", &reply); err != nil {
			return err
		}
		idle := reply.ClusterMetrics.ContainersAllocated == 0 && len(b.masterPIDs()) == 0
		// Nodes clear an application away at their next heartbeat.
		if err := clock.Sleep(ctx, time.Second); err != nil || idle {
			return err
		}
	}
}
