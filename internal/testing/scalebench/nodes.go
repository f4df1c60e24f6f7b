package main

import (
	"context"
	"fmt"
	"net"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/testing/scalebench/trackerpb"
)

const (
	trackerProtocol = "org.apache.hadoop.yarn.server.api.ResourceTrackerPB"

	nodeMemoryMiB = 256 << 10
	nodeVCores    = 64
	// The nodes' starts are spread over YARN's default heartbeat interval, so that their heartbeats are too.
	startSpread = time.Second
)

// simulateNodes plays count nodes until ctx ends, or the resource manager turns one away.
func simulateNodes(ctx context.Context, tracker string, count int) error {
	nodes, ctx := errgroup.WithContext(ctx)
	for i := range count {
		nodes.Go(func() error {
			if err := clock.Sleep(ctx, startSpread*time.Duration(i)/time.Duration(count)); err != nil {
				return err
			}
			// The resource manager resolves a node's host for each token, which an address spares it.
			// Nothing listens there, and nothing calls it.
			host := fmt.Sprintf("127.1.%d.%d", i/250, 1+i%250)
			return fmt.Errorf("the node %s: %w", host, simulateNode(ctx, tracker, host))
		})
	}
	return nodes.Wait()
}

// simulateNode registers a node, and heartbeats on a connection of its own at the interval that the
// resource manager names. It reports no containers, as none is ever launched. It returns only an error.
func simulateNode(ctx context.Context, tracker, host string) error {
	client := ipc.NewClient(trackerProtocol, func(ctx context.Context) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", tracker)
		if err != nil {
			return nil, err
		}
		return ipc.Handshake(ctx, conn, trackerProtocol, ipc.Identity{Method: ipc.Simple, User: "yarn"})
	})
	defer client.Close()
	status := &trackerpb.NodeStatus{
		NodeId: &trackerpb.NodeId{Host: &host, Port: new(int32(8041))}, ResponseId: new(int32(0)),
		Health: &trackerpb.NodeHealthStatus{IsNodeHealthy: new(true), HealthReport: new(""), LastHealthReportTime: new(time.Now().UnixMilli())},
	}
	var registered trackerpb.RegisterNodeManagerResponse
	if err := client.Call(ctx, "registerNodeManager", &trackerpb.RegisterNodeManagerRequest{
		NodeId: status.NodeId, HttpPort: new(int32(8042)), Status: status,
		Resource: &trackerpb.Resource{Memory: new(int64(nodeMemoryMiB)), VirtualCores: new(int32(nodeVCores))},
	}, &registered); err != nil {
		return err
	}
	heartbeat := &trackerpb.NodeHeartbeatRequest{Status: status, ContainerTokenKey: registered.ContainerTokenKey, NodeTokenKey: registered.NodeTokenKey}
	action, diagnostics, pause := registered.GetAction(), registered.GetDiagnostics(), startSpread
	for action == trackerpb.NodeAction_NORMAL {
		if err := clock.Sleep(ctx, pause); err != nil {
			return err
		}
		var reply trackerpb.NodeHeartbeatResponse
		if err := client.Call(ctx, "nodeHeartbeat", heartbeat, &reply); err != nil {
			return err
		}
		status.ResponseId = reply.ResponseId
		action, diagnostics, pause = reply.GetAction(), reply.GetDiagnostics(), time.Duration(reply.GetIntervalMillis())*time.Millisecond
	}
	return fmt.Errorf("was told to %s: %s", action, diagnostics)
}
