package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/bobbin/bobbin/internal/clock"
	"github.com/bobbin/bobbin/internal/testing/figures"
)

// runLimit ends a run that hangs.
const runLimit = 10 * time.Minute

// A result is what one run of one master measured.
type result struct {
	rate, cancelled, surplus, leaked, heartbeats float64
	// master covers the whole process, and masterStartCPU is the part before it had registered.
	master         figures.Usage
	masterStartCPU float64
	// rm has the CPU time from the master's registration until it was done.
	rm figures.Usage
}

// measure runs a master on a new resource manager with new nodes.
func (b *bench) measure(ctx context.Context, command []string) (result, error) {
	rmPID, err := b.restartRM(ctx)
	if err != nil {
		return result{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	nodesGone := make(chan struct{})
	go func() {
		defer close(nodesGone)
		stop(simulateNodes(ctx, b.rm.Site.Get("yarn.resourcemanager.resource-tracker.address", ""), b.nodes))
	}()
	defer func() {
		stop(nil)
		<-nodesGone
	}()
	if err := b.awaitNodes(ctx); err != nil {
		return result{}, errors.Join(err, context.Cause(ctx))
	}
	r, err := b.runMaster(ctx, command, rmPID)
	return r, errors.Join(err, context.Cause(ctx))
}

// runMaster follows a master by the two lines that it prints. After the second it goes on
// heartbeating until its input ends, since finishing would free whatever it had leaked.
func (b *bench) runMaster(ctx context.Context, command []string, rmPID int) (r result, err error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stderr = os.Stderr
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, input.Close(), cmd.Wait()) }()
	lines := bufio.NewReader(output)

	if _, err := fmt.Fscanf(lines, "registered\n"); err != nil {
		return r, fmt.Errorf("the master did not register: %w", err)
	}
	began := time.Now()
	masterBefore, rmBefore, err := usages(cmd.Process.Pid, rmPID)
	if err != nil {
		return r, err
	}
	var received int
	if _, err := fmt.Fscanf(lines, "done %d %f\n", &received, &r.cancelled); err != nil {
		return r, fmt.Errorf("the master did not do its work: %w", err)
	} else if received != b.containers {
		return r, fmt.Errorf("the master received %d containers, not %d", received, b.containers)
	}
	r.rate = float64(received) / time.Since(began).Seconds()
	if r.master, r.rm, err = usages(cmd.Process.Pid, rmPID); err != nil {
		return r, err
	}
	r.masterStartCPU = masterBefore.CPUSeconds
	r.rm.CPUSeconds -= rmBefore.CPUSeconds

	left, err := b.await(ctx, func(s clusterState) bool { return s.containers() == 0 })
	if err != nil {
		return r, err
	}
	r.leaked = float64(left.containers())
	// After a short run, the counters would still be those of the application's start.
	if err := clock.Sleep(ctx, time.Until(began.Add(figures.MetricsCache))); err != nil {
		return r, err
	}
	r.surplus, r.heartbeats, err = b.counters(ctx)
	r.surplus -= float64(received)
	return r, err
}

func usages(masterPID, rmPID int) (master, rm figures.Usage, err error) {
	master, masterErr := figures.UsageOf(masterPID)
	rm, rmErr := figures.UsageOf(rmPID)
	return master, rm, errors.Join(masterErr, rmErr)
}
