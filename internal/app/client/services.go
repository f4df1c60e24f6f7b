package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/bobbin/bobbin/internal/app/api"
)

// Report tells the master how a container's command is doing. It returns once that is durable.
func (c *Client) Report(ctx context.Context, container string, report api.AgentReport) error {
	return c.Call(ctx, http.MethodPut, containerPath(container)+"/agent", report, nil)
}

// NextOrders returns a container's orders, after waiting up to LongPoll for their version to differ
// from the given one. No orders have version 0.
func (c *Client) NextOrders(ctx context.Context, container string, version int64) (api.Orders, error) {
	return fetch[api.Orders](ctx, c, http.MethodGet, containerPath(container)+"/agent?"+waitAfter(version).Encode(), nil)
}

// NextEndpoints lists the endpoints of a service, or of all if it is empty, after waiting up to
// LongPoll for their version to differ from the given one. No list has version 0.
func (c *Client) NextEndpoints(ctx context.Context, service string, version int64) (api.EndpointList, error) {
	query := waitAfter(version)
	if service != "" {
		query.Set("service", service)
	}
	return fetch[api.EndpointList](ctx, c, http.MethodGet, "/endpoints?"+query.Encode(), nil)
}

// Update begins to roll out a new spec, and returns at once.
func (c *Client) Update(ctx context.Context, update api.Update) (api.Plan, error) {
	return fetch[api.Plan](ctx, c, http.MethodPost, "/update", update)
}

// Rollback begins to roll out the previous spec. During an update it turns that update back instead.
func (c *Client) Rollback(ctx context.Context) (api.Plan, error) {
	return fetch[api.Plan](ctx, c, http.MethodPost, "/rollback", nil)
}

// Restart begins to replace a service's instances with others of the same spec.
func (c *Client) Restart(ctx context.Context, service string) (api.Plan, error) {
	return fetch[api.Plan](ctx, c, http.MethodPost, "/services/"+url.PathEscape(service)+"/restart", nil)
}

// Rollout reports on one of the last api.KeptRollouts rollouts.
func (c *Client) Rollout(ctx context.Context, number int) (api.Rollout, error) {
	return fetch[api.Rollout](ctx, c, http.MethodGet, "/rollouts/"+strconv.Itoa(number), nil)
}

func waitAfter(version int64) url.Values {
	return url.Values{"after": {strconv.FormatInt(version, 10)}, "wait": {LongPoll.String()}}
}
