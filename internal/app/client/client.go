// Package client calls the REST API of a spec-driven master. The cluster may replace a master
// that dies with a new one on another node, so the client finds the current one and repeats its call.
package client

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// Status sums up the application.
func (c *Client) Status(ctx context.Context) (api.Status, error) {
	return fetch[api.Status](ctx, c, http.MethodGet, "/status", nil)
}

// NextStatus is Status, but first waits up to LongPoll for its revision to
// differ from the given one.
func (c *Client) NextStatus(ctx context.Context, revision int64) (api.Status, error) {
	return fetch[api.Status](ctx, c, http.MethodGet, "/status?"+waitAfter(revision).Encode(), nil)
}

// Spec returns the application's resolved spec as JSON.
func (c *Client) Spec(ctx context.Context) (json.RawMessage, error) {
	return fetch[json.RawMessage](ctx, c, http.MethodGet, "/spec", nil)
}

// Containers lists the containers that the master holds, and with ended also
// the latest that have ended. An empty service means all of them.
func (c *Client) Containers(ctx context.Context, service string, ended bool) ([]api.Container, error) {
	query := url.Values{"ended": {strconv.FormatBool(ended)}}
	if service != "" {
		query.Set("service", service)
	}
	list, err := fetch[api.ContainerList](ctx, c, http.MethodGet, "/containers?"+query.Encode(), nil)
	return list.Containers, err
}

// Why explains each group of instances that is not running yet.
func (c *Client) Why(ctx context.Context) ([]api.Wait, error) {
	list, err := fetch[api.WaitList](ctx, c, http.MethodGet, "/why", nil)
	return list.Waits, err
}

// Endpoints lists the ports of all ready instances.
func (c *Client) Endpoints(ctx context.Context) ([]api.Endpoint, error) {
	list, err := fetch[api.EndpointList](ctx, c, http.MethodGet, "/endpoints", nil)
	if errors.Is(err, records.ErrNotFound) {
		return nil, nil // An earlier release's master has no such route, and its services no ports.
	}
	return list.Endpoints, err
}

// Request asks for containers outside any service, and returns at once.
func (c *Client) Request(ctx context.Context, request api.Request) (api.RequestStatus, error) {
	return fetch[api.RequestStatus](ctx, c, http.MethodPost, "/requests", request)
}

// AwaitRequest calls granted with each container of a request as it arrives,
// until nothing of the request is pending, and returns its last status.
func (c *Client) AwaitRequest(ctx context.Context, id int, granted func(container string)) (api.RequestStatus, error) {
	for seen := 0; ; {
		query := url.Values{"seen": {strconv.Itoa(seen)}, "wait": {LongPoll.String()}}
		status, err := fetch[api.RequestStatus](ctx, c, http.MethodGet, "/requests/"+strconv.Itoa(id)+"?"+query.Encode(), nil)
		if err != nil {
			return status, err
		}
		for _, container := range status.Containers {
			granted(container)
		}
		seen += len(status.Containers)
		if status.Pending == 0 {
			return status, nil
		}
	}
}

// Cancel withdraws pending requests and reports how many it withdrew.
func (c *Client) Cancel(ctx context.Context, cancel api.Cancel) (int, error) {
	reply, err := fetch[api.Cancelled](ctx, c, http.MethodPost, "/requests/cancel", cancel)
	return reply.Withdrawn, err
}

// Release gives containers back to the resource manager.
func (c *Client) Release(ctx context.Context, removal api.Removal) error {
	return c.Call(ctx, http.MethodPost, "/containers/release", removal, nil)
}

// Stop has the containers' nodes stop them.
func (c *Client) Stop(ctx context.Context, removal api.Removal) error {
	return c.Call(ctx, http.MethodPost, "/containers/stop", removal, nil)
}

// Ready tells the master that a container has passed its ready check.
func (c *Client) Ready(ctx context.Context, container string) error {
	return c.Call(ctx, http.MethodPost, containerPath(container)+"/ready", nil, nil)
}

// TakeTurn hands in the result of a worker's last task, and returns its next.
func (c *Client) TakeTurn(ctx context.Context, service, container string, turn api.Turn) (api.Assignment, error) {
	path := "/services/" + url.PathEscape(service) + "/workers/" + url.PathEscape(container)
	return fetch[api.Assignment](ctx, c, http.MethodPut, path, turn)
}

// Scale sets the number of a service's instances.
func (c *Client) Scale(ctx context.Context, service string, instances int) (api.ServiceStatus, error) {
	return c.Rescale(ctx, service, api.Scale{Instances: &instances})
}

// Rescale is Scale, but may also name the instances that go.
func (c *Client) Rescale(ctx context.Context, service string, scale api.Scale) (api.ServiceStatus, error) {
	if len(scale.Remove) > 0 {
		// An older master knows nothing of the names, and must not choose other instances.
		if _, err := c.CurrentStatus(ctx); err != nil {
			return api.ServiceStatus{}, err
		}
	}
	return fetch[api.ServiceStatus](ctx, c, http.MethodPost, "/services/"+url.PathEscape(service)+"/scale", scale)
}

// Shutdown ends the application. It returns once the master has recorded the
// outcome, which is before the resource manager reports it.
func (c *Client) Shutdown(ctx context.Context, outcome api.Outcome) error {
	return c.Call(ctx, http.MethodPost, "/shutdown", outcome, nil)
}

func fetch[Reply any](ctx context.Context, c *Client, method, path string, body any) (Reply, error) {
	var reply Reply
	err := c.Call(ctx, method, path, body, &reply)
	return reply, err
}
