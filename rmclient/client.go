// Package rmclient submits, lists and kills applications, and lists a cluster's nodes and queues.
// It talks to the resource manager, the one server that shares a cluster out: the embedded
// cluster's over REST, or Hadoop's over its RPC.
//
// Calls are retried while the resource manager cannot be reached, and are safe to repeat. Errors
// keep the server's reason, as a *records.ServerError, and match the errors of package records with
// errors.Is.
//
// To write an application master, use package am, which builds on this one.
package rmclient

import (
	"context"

	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/internal/transport/rest"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/internal/transport/yarn"
	"github.com/bobbin/bobbin/records"
)

// Client is safe for concurrent use.
type Client struct {
	options Options
	rm      transport.RM
}

// New finds the cluster. It connects at the first call.
func New(options Options) (*Client, error) {
	config, err := site.Resolve(site.Config(options))
	if err != nil {
		return nil, err
	}
	client := &Client{options: Options(config)}
	if config.Cluster == YARN {
		client.rm, err = yarn.NewRM(config)
	} else {
		client.rm = rest.NewRM(config)
	}
	if err != nil {
		return nil, err
	}
	return client, nil
}

// Options returns the client's options with the blanks filled in.
func (c *Client) Options() Options { return c.options }

// String is that of the client's Options.
func (c *Client) String() string { return c.options.String() }

// GoString is String.
func (c *Client) GoString() string { return c.String() }

// Close drops the client's connections.
func (c *Client) Close() error { return c.rm.Close() }

// Info describes the resource manager.
func (c *Client) Info(ctx context.Context) (records.ClusterInfo, error) { return c.rm.Info(ctx) }

// Nodes lists the cluster's nodes, in every state.
func (c *Client) Nodes(ctx context.Context) ([]records.Node, error) { return c.rm.Nodes(ctx) }

// Pools lists the cluster's pools or queues.
func (c *Client) Pools(ctx context.Context) ([]records.Pool, error) { return c.rm.Pools(ctx) }

// Queue describes a queue or pool and all those under it; records.RootQueue gives the whole tree. An
// unknown name is records.ErrNotFound.
func (c *Client) Queue(ctx context.Context, name string) (records.Queue, error) {
	return c.rm.Queue(ctx, name)
}

// NewApplication reserves an id for Submit, and returns the largest container on offer.
func (c *Client) NewApplication(ctx context.Context) (records.ApplicationID, records.Resource, error) {
	return c.rm.NewApplication(ctx)
}

// Submit starts an application whose files are already where nodes can read
// them. am.Submit ships the files too.
func (c *Client) Submit(ctx context.Context, submission records.Submission) error {
	return c.rm.Submit(ctx, submission)
}

// Application reports on one application.
func (c *Client) Application(ctx context.Context, id records.ApplicationID) (records.ApplicationReport, error) {
	return c.rm.Application(ctx, id)
}

// Applications reports on those that match the filter.
func (c *Client) Applications(ctx context.Context, filter records.ApplicationFilter) ([]records.ApplicationReport, error) {
	return c.rm.Applications(ctx, filter)
}

// AwaitChange returns a fresh report once the state, attempt, master's address or diagnostics
// differ from known's. It may also return after a while with no change. It never does that at once,
// so it can be called in a loop.
func (c *Client) AwaitChange(ctx context.Context, known records.ApplicationReport) (records.ApplicationReport, error) {
	return c.rm.AwaitChange(ctx, known)
}

// Wait returns the application's report once it has ended.
func (c *Client) Wait(ctx context.Context, id records.ApplicationID) (records.ApplicationReport, error) {
	report, err := c.rm.Application(ctx, id)
	for err == nil && !report.State.Ended() {
		report, err = c.rm.AwaitChange(ctx, report)
	}
	return report, err
}

// Attempts lists an application's attempts, oldest first.
func (c *Client) Attempts(ctx context.Context, id records.ApplicationID) ([]records.Attempt, error) {
	return c.rm.Attempts(ctx, id)
}

// Containers lists an application's containers. YARN remembers only live ones.
func (c *Client) Containers(ctx context.Context, id records.ApplicationID) ([]records.ContainerReport, error) {
	return c.rm.Containers(ctx, id)
}

// Explain says why an application, or its requests, are waiting.
func (c *Client) Explain(ctx context.Context, id records.ApplicationID) (records.Explanation, error) {
	return c.rm.Explain(ctx, id)
}

// Kill ends an application, and returns once it has ended.
func (c *Client) Kill(ctx context.Context, id records.ApplicationID, diagnostics string) error {
	return c.rm.Kill(ctx, id, diagnostics)
}

// SetPriority changes an application's rank within its queue, where the highest is served first. It
// returns the priority in force, since YARN cuts it to yarn.cluster.max-application-priority, which
// is 0 by default. Under YARN's Fair scheduler it fails with errors.ErrUnsupported.
func (c *Client) SetPriority(ctx context.Context, id records.ApplicationID, priority int32) (int32, error) {
	return c.rm.SetPriority(ctx, id, priority)
}

// Move puts an application in another queue or pool, with its containers and requests. It fails with
// records.ErrInvalid if the application has ended, or the queue cannot take it. YARN may instead answer
// records.ErrDenied for a queue that does not exist.
func (c *Client) Move(ctx context.Context, id records.ApplicationID, queue string) error {
	return c.rm.Move(ctx, id, queue)
}
