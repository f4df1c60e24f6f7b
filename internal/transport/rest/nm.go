package rest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// nodeTimeout is for a node that takes a call and says nothing. One that refuses connections
// fails at once.
const nodeTimeout = 15 * time.Second

// NM is a [transport.NM], whose methods are documented there.
type NM struct {
	client provingClient
	config site.Config

	mu          sync.Mutex
	credentials map[records.NodeID]credential
}

var _ transport.NM = (*NM)(nil)

// NewNM takes a resolved configuration. It makes no call.
func NewNM(config site.Config) *NM {
	options := httpapi.ClientOptions{Logger: config.Logger, Retries: 2, TryTimeout: nodeTimeout}
	return &NM{client: newProvingClient(config, options), config: config, credentials: map[records.NodeID]credential{}}
}

func (c *NM) Close() error {
	c.client.close()
	return nil
}

func (c *NM) SetToken(token records.NodeToken) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.credentials[token.Node] = tokenFor(token.Node, token.Token)
}

// root takes only the node's name from its address. Every node is behind the cluster's one
// listener, and an old report may name a port that is now someone else's.
func (c *NM) root(container records.Container) string {
	name := container.Node.Host()
	if name == "" {
		name = path.Base(container.NodeAddress)
	}
	return c.config.Cluster + wire.NodesRoot + "/" + url.PathEscape(name) + wire.NodeContainers
}

// post makes a call to the node of the given container.
func (c *NM) post(ctx context.Context, to records.Container, call httpapi.Call) error {
	c.mu.Lock()
	token, found := c.credentials[to.Node]
	c.mu.Unlock()
	if !found {
		return records.Refusal(records.ErrDenied, "there is no token for the node %s; it comes with the first grant there", to.Node)
	}
	call.Method, call.URL, call.Timeout = http.MethodPost, c.root(to)+call.URL, nodeTimeout
	return c.client.do(ctx, token, call)
}

// send posts a batch of size entries.
func (c *NM) send(ctx context.Context, to records.Container, size int, call httpapi.Call) ([]wire.Result, error) {
	var reply wire.Results
	call.Out = &reply
	if err := c.post(ctx, to, call); err != nil {
		return nil, err
	}
	if len(reply.Results) != size {
		return nil, fmt.Errorf("node %s answered for %d containers of %d", to.Node, len(reply.Results), size)
	}
	return reply.Results, nil
}

func failures(results []wire.Result) []error {
	errs := make([]error, len(results))
	for i, result := range results {
		if result.Error != nil {
			errs[i] = result.Error.Unwrap()
		}
	}
	return errs
}

// Start is sent once: only the caller can tell whether a refused repeat is its own.
func (c *NM) Start(ctx context.Context, batch []transport.Start) ([]error, error) {
	errs := make([]error, len(batch))
	sendable := make([]transport.Start, 0, len(batch))
	for i, start := range batch {
		if errs[i] = checkText(start.Launch); errs[i] == nil {
			sendable = append(sendable, start)
		}
	}
	refusals, err := c.start(ctx, sendable)
	if err != nil {
		return nil, err
	}
	for i := range errs {
		if errs[i] == nil {
			errs[i], refusals = refusals[0], refusals[1:]
		}
	}
	return errs, nil
}

// start halves a batch that is over the body limit, so that only a launch which is too large by
// itself fails.
func (c *NM) start(ctx context.Context, batch []transport.Start) ([]error, error) {
	if len(batch) == 0 {
		return nil, nil
	}
	starts := make([]wire.Start, len(batch))
	for i, start := range batch {
		starts[i] = wire.Start(start)
	}
	call := httpapi.Call{URL: "/start", In: wire.StartBatch{Starts: starts}, Once: true, MaxBody: wire.MaxBody}
	results, err := c.send(ctx, batch[0].Container, len(batch), call)
	if refusal, ok := errors.AsType[*records.ServerError](err); !ok || refusal.Exception != httpapi.TooLarge {
		return failures(results), err
	}
	if len(batch) == 1 {
		return []error{err}, nil
	}
	first, err := c.start(ctx, batch[:len(batch)/2])
	if err != nil {
		return nil, err
	}
	second, err := c.start(ctx, batch[len(batch)/2:])
	return append(first, second...), err
}

func (c *NM) sendIDs(ctx context.Context, route string, batch []records.Container) ([]wire.Result, error) {
	if len(batch) == 0 {
		return nil, nil
	}
	ids := make([]records.ContainerID, len(batch))
	for i, container := range batch {
		ids[i] = container.ID
	}
	return c.send(ctx, batch[0], len(batch), httpapi.Call{URL: route, In: wire.IDBatch{IDs: ids}})
}

func (c *NM) Stop(ctx context.Context, batch []records.Container) ([]error, error) {
	results, err := c.sendIDs(ctx, "/stop", batch)
	return failures(results), err
}

func (c *NM) Update(ctx context.Context, batch []records.Container) ([]error, error) {
	if len(batch) == 0 {
		return nil, nil
	}
	results, err := c.send(ctx, batch[0], len(batch), httpapi.Call{URL: "/update", In: wire.UpdateBatch{Containers: batch}})
	return failures(results), err
}

func (c *NM) Status(ctx context.Context, batch []records.Container) ([]records.ContainerStatus, []error, error) {
	results, err := c.sendIDs(ctx, "/status", batch)
	statuses := make([]records.ContainerStatus, len(results))
	for i, result := range results {
		if result.Status != nil {
			statuses[i] = *result.Status
		}
	}
	return statuses, failures(results), err
}

func (c *NM) logs(container records.Container) httpapi.Call {
	return httpapi.Call{Method: http.MethodGet, URL: c.root(container) + "/" + container.ID.String() + "/logs"}
}

func (c *NM) LogFiles(ctx context.Context, container records.Container) ([]records.LogFile, error) {
	var reply wire.LogFiles
	call := c.logs(container)
	call.Out = &reply
	err := c.client.do(ctx, logReader(c.config), call)
	return reply.Files, err
}

func (c *NM) ReadLog(ctx context.Context, container records.Container, name string, offset int64) (io.ReadCloser, error) {
	call := c.logs(container)
	call.URL += fmt.Sprintf("/%s?offset=%d", url.PathEscape(name), offset)
	resp, err := c.client.stream(ctx, logReader(c.config), call)
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

func (c *NM) Succeeded(context.Context, records.Container) (bool, error) {
	return false, errors.ErrUnsupported
}
