// Package nmclient starts, changes and stops containers, and reads their logs. It talks to node managers,
// the servers that run containers on each machine, over REST or Hadoop's RPC. To write an
// application master, use package am, which builds on this one.
//
// Each node has a background queue for starts and one for stops, which batch and retry them. So a
// slow or dead node delays only the calls that are meant for it.
package nmclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/internal/transport/rest"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/internal/transport/yarn"
	"github.com/bobbin/bobbin/records"
	"github.com/bobbin/bobbin/rmclient"
)

var (
	// ErrQueueFull means that a stop was refused because too many already wait for its node.
	ErrQueueFull = errors.New("the node's queue is full")
	// ErrClosed means that Close was called before a call had its answer.
	ErrClosed = errors.New("the node manager client is closed")
)

// Options tune the queues. The zero value suits most masters.
type Options struct {
	// StopQueue is how many stops may wait for one node. Zero means 4,096.
	StopQueue int
	// RetryFor is how long a node may take over a batch, retries included. After that, every call
	// in the same queue for that node fails. Zero means 30 seconds.
	RetryFor time.Duration
	// Stager is needed by Restart, Upgrade and Rollback on YARN. Package am supplies its own.
	Stager Stager
}

// A Stager puts a small file, under the given name, where the application's nodes can fetch it and
// other users cannot.
type Stager interface {
	Stage(ctx context.Context, name string, content []byte) (file records.LaunchFile, remove func(), err error)
}

// These are the most starts and stops that one call carries. Launches can be large, so their
// batches are smaller.
const startBatch, stopBatch = 128, 1024

// Client is safe for concurrent use.
type Client struct {
	nm      transport.NM
	starts  *queues[transport.Start]
	stops   *queues[records.Container]
	updates *queues[records.Container]

	retryFor time.Duration
	stager   Stager
}

// New returns a client for the nodes of rm's cluster.
func New(rm *rmclient.Client, options Options) *Client {
	var nm transport.NM
	if config := site.Config(rm.Options()); config.Cluster == site.YARN {
		nm = yarn.NewNM(config)
	} else {
		nm = rest.NewNM(config)
	}
	return newClient(nm, options)
}

func newClient(nm transport.NM, options Options) *Client {
	retryFor := cmp.Or(options.RetryFor, 30*time.Second)
	return &Client{
		nm: nm, retryFor: retryFor, stager: options.Stager,
		// The queue of starts needs no limit, since it cannot hold more than the containers that
		// were granted.
		starts:  newQueues(nm.Start, queueLimits{batch: startBatch, retryFor: retryFor}),
		stops:   newQueues(nm.Stop, queueLimits{batch: stopBatch, retryFor: retryFor, waiting: cmp.Or(options.StopQueue, 4096)}),
		updates: newQueues(nm.Update, queueLimits{batch: startBatch, retryFor: retryFor}),
	}
}

// SetToken supplies the credential for a node, which Start, Stop and Status need. The resource
// manager sends it with the first grant on that node, and again whenever it is replaced.
func (c *Client) SetToken(token records.NodeToken) { c.nm.SetToken(token) }

// Start queues a launch, and calls done exactly once, with nil when the node
// has accepted it. Done must not block. A container that is already started
// counts as accepted, since that is how a node answers after a lost reply.
func (c *Client) Start(container records.Container, launch records.Launch, done func(error)) {
	if err := launch.Validate(); err != nil {
		done(err)
		return
	}
	launch = launch.Clone() // It is encoded in the background, and by then the caller may have changed it.
	c.starts.add(container.Node, transport.Start{Container: container, Launch: launch}, func(err error) {
		if errors.Is(err, records.ErrAlreadyStarted) {
			err = nil
		}
		done(err)
	})
}

// Stop queues a stop, and calls done exactly once, with nil when the node has
// accepted it. Done must not block. After an error the container may still be
// running, so release it at the resource manager.
func (c *Client) Stop(container records.Container, done func(error)) {
	c.stops.add(container.Node, container, done)
}

// Update gives a node the new token of a container that the resource manager has resized or
// promoted. It calls done exactly once, with nil when the node has that token, even if it had it
// before. Done must not block. A container that is not running fails with records.ErrNotFound.
func (c *Client) Update(container records.Container, done func(error)) {
	if container.Token.IsZero() {
		done(fmt.Errorf("%w: %s has no token", records.ErrInvalidContainer, container.ID))
		return
	}
	c.updates.add(container.Node, container, done)
}

// Status asks the container's node. It fails with records.ErrNotFound for a
// container that was never started, or that ended some time ago.
func (c *Client) Status(ctx context.Context, container records.Container) (records.ContainerStatus, error) {
	statuses, errs, err := c.nm.Status(ctx, []records.Container{container})
	if err != nil {
		return records.ContainerStatus{}, err
	}
	return statuses[0], errs[0]
}

// LogFiles lists the logs that the container's node still holds.
func (c *Client) LogFiles(ctx context.Context, container records.Container) ([]records.LogFile, error) {
	return c.nm.LogFiles(ctx, container)
}

// ReadLog returns a log file from offset to its present end.
func (c *Client) ReadLog(ctx context.Context, container records.Container, name string, offset int64) (io.ReadCloser, error) {
	return c.nm.ReadLog(ctx, container, name, offset)
}

// Succeeded waits for a container's end, and reports whether its command exited with 0 before anything
// stopped it. It goes by the logs, so it can tell after the node has forgotten the container. Only YARN
// needs this, and the embedded cluster fails with errors.ErrUnsupported.
func (c *Client) Succeeded(ctx context.Context, container records.Container) (bool, error) {
	return c.nm.Succeeded(ctx, container)
}

// Close fails what is queued with ErrClosed, and waits for the queues to end.
func (c *Client) Close() error {
	c.starts.close()
	c.stops.close()
	c.updates.close()
	return c.nm.Close()
}
