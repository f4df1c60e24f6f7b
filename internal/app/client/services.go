package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/httpapi"
)

// ErrOldMaster is a call that only a later release's master knows.
var ErrOldMaster = errors.New("the application was submitted with an older bobbin, whose master cannot do this; submit it again with this one")

// Report tells the master how a container's command is doing. It returns once that is durable.
func (c *Client) Report(ctx context.Context, container string, report api.AgentReport) error {
	return c.Call(ctx, http.MethodPut, containerPath(container)+"/agent", report, nil)
}

// NextOrders returns a container's orders, after waiting up to LongPoll for their version to differ
// from the given one. No orders have version 0.
func (c *Client) NextOrders(ctx context.Context, container string, version int64) (api.Orders, error) {
	return fetch[api.Orders](ctx, c, http.MethodGet, containerPath(container)+"/agent?"+waitAfter(version).Encode(), nil)
}

// Tokens returns the token file that the master would give to a container that it launched now.
func (c *Client) Tokens(ctx context.Context, container string) ([]byte, error) {
	return fetch[[]byte](ctx, c, http.MethodGet, containerPath(container)+"/tokens", nil)
}

// NextEndpoints lists the endpoints of a service, or of all if it is empty, after waiting up to
// LongPoll for their version to differ from the given one. No list has version 0.
func (c *Client) NextEndpoints(ctx context.Context, service string, version int64) (api.EndpointList, error) {
	list, err := fetch[api.EndpointList](ctx, c, http.MethodGet, endpointsPath(service, version), nil)
	return list, c.explainNotFound(ctx, err)
}

func endpointsPath(service string, version int64) string {
	query := waitAfter(version)
	if service != "" {
		query.Set("service", service)
	}
	return "/endpoints?" + query.Encode()
}

// Update begins to roll out a new spec, and returns at once.
func (c *Client) Update(ctx context.Context, update api.Update) (api.Plan, error) {
	// A master that stops reading may reset the connection, which would look like its death.
	if len(update.Spec) > api.MaxUpdateBytes {
		return api.Plan{}, httpapi.BodyTooLarge(api.MaxUpdateBytes)
	}
	return c.plan(ctx, "/update", update)
}

// Rollback begins to roll out the previous spec. During an update it turns that update back instead.
func (c *Client) Rollback(ctx context.Context) (api.Plan, error) {
	return c.plan(ctx, "/rollback", nil)
}

// Restart begins to replace a service's instances with others of the same spec.
func (c *Client) Restart(ctx context.Context, service string) (api.Plan, error) {
	return c.plan(ctx, "/services/"+url.PathEscape(service)+"/restart", nil)
}

// Rollout reports on one of the last api.KeptRollouts rollouts.
func (c *Client) Rollout(ctx context.Context, number int) (api.Rollout, error) {
	return fetch[api.Rollout](ctx, c, http.MethodGet, "/rollouts/"+strconv.Itoa(number), nil)
}

func (c *Client) plan(ctx context.Context, path string, body any) (api.Plan, error) {
	plan, err := fetch[api.Plan](ctx, c, http.MethodPost, path, body)
	return plan, c.explainNotFound(ctx, err)
}

// CurrentStatus is Status, but returns ErrOldMaster for a master that has no revisions.
func (c *Client) CurrentStatus(ctx context.Context) (api.Status, error) {
	status, err := c.Status(ctx)
	if err == nil && status.SpecRevision == 0 {
		err = ErrOldMaster
	}
	return status, err
}

// explainNotFound tells a route that the master lacks from a service that the application lacks.
func (c *Client) explainNotFound(ctx context.Context, err error) error {
	if refusal, refused := errors.AsType[*httpapi.Error](err); refused && refusal.Status == http.StatusNotFound {
		if _, statusErr := c.CurrentStatus(ctx); errors.Is(statusErr, ErrOldMaster) {
			return ErrOldMaster
		}
	}
	return err
}

func waitAfter(version int64) url.Values {
	return url.Values{"after": {strconv.FormatInt(version, 10)}, "wait": {LongPoll.String()}}
}
