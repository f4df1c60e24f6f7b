package main

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

// floor returns the seconds that Hadoop needs to run `true` in n containers
// when nothing else is asked of it: no container for the master, no files and no logs.
func (b *bench) floor(ctx context.Context, n int) (seconds float64, err error) {
	if err := b.awaitIdle(ctx); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	rm, err := rmclient.New(rmclient.Options{Cluster: "yarn"})
	if err != nil {
		return 0, err
	}
	defer rm.Close()
	start := time.Now()
	master, err := am.Unmanaged(ctx, rm, am.Application{Name: "floor"}, am.Options{})
	if err != nil {
		return 0, err
	}
	defer master.Close()
	var containers errgroup.Group
	for range n {
		request := master.Request(records.Request{Resource: records.Resource{MemoryMiB: 128}})
		containers.Go(func() error {
			container, err := request.Wait(ctx)
			if err != nil {
				return err
			}
			container.Launch(records.Launch{Command: []string{"true"}})
			exit, err := container.Exit().Wait(ctx)
			return errors.Join(err, exit.Err())
		})
	}
	if err := containers.Wait(); err != nil {
		return 0, err
	}
	return time.Since(start).Seconds(), master.Finish(ctx, records.Succeeded, "")
}
