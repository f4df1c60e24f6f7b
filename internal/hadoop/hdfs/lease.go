package hdfs

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

// renewalInterval is Java's: half the time after which another writer may take a file over.
const renewalInterval = 30 * time.Second

// lease is the client's sole right to write the files that it has open. One renewal covers them all.
type lease struct {
	mu    sync.Mutex
	files int
	stop  func()
}

// holdLease has the lease renewed until the matching releaseLease.
func (c *Client) holdLease() {
	c.lease.mu.Lock()
	defer c.lease.mu.Unlock()
	if c.lease.files++; c.lease.files > 1 {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	var renewing sync.WaitGroup
	renewing.Go(func() { c.renewLease(ctx) })
	c.lease.stop = func() {
		cancel()
		renewing.Wait()
	}
}

func (c *Client) releaseLease() {
	c.lease.mu.Lock()
	defer c.lease.mu.Unlock()
	if c.lease.files--; c.lease.files == 0 {
		c.lease.stop()
	}
}

func (c *Client) renewLease(ctx context.Context) {
	wait := retry.Policy{First: time.Second, Longest: renewalInterval, While: IsPassing}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(renewalInterval):
			// If the lease is lost, the next write says so.
			_ = c.call(ctx, wait, "renewLease", &hdfspb.RenewLeaseRequest{ClientName: &c.name}, &hdfspb.RenewLeaseResponse{})
		}
	}
}

// recoveryTime is how long Seal first waits for HDFS to take a file from its writer, which HDFS calls
// lease recovery. That takes one or two heartbeats of a data node, and asking again any sooner
// would start it afresh. A dead data node makes it take longer, so each wait is twice the last.
const recoveryTime = 8 * time.Second

var errStillOpen = errors.New("the file is still open")

// Seal closes a file on behalf of its writer, whose next Sync then fails.
func (c *Client) Seal(ctx context.Context, name string) error {
	// The lease passes to this name, so that it is taken from a writer of this client as well.
	request := &hdfspb.RecoverLeaseRequest{Src: &name, ClientName: new(newClientName())}
	limit := max(c.options.Server.Policy.For, ioTimeout)
	for began, wait := time.Now(), recoveryTime; time.Since(began) < limit; wait *= 2 {
		var response hdfspb.RecoverLeaseResponse
		if err := c.ask(ctx, name, "recoverLease", request, &response); err != nil || response.GetResult() {
			return err
		}
		if err := c.awaitClose(ctx, name, wait); !errors.Is(err, errStillOpen) {
			return err
		} else if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return fmt.Errorf("%s cannot close %s, so its data nodes seem %w", c.options.Server.Name, name, records.ErrUnavailable)
}

func (c *Client) awaitClose(ctx context.Context, name string, limit time.Duration) error {
	return retry.Policy{First: 50 * time.Millisecond, Longest: 250 * time.Millisecond, For: limit, While: retry.Is(errStillOpen)}.Do(ctx, func() error {
		var response hdfspb.IsFileClosedResponse
		if err := c.ask(ctx, name, "isFileClosed", &hdfspb.IsFileClosedRequest{Src: &name}, &response); err != nil || response.GetResult() {
			return err
		}
		return errStillOpen
	})
}
