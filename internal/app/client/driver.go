package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/bobbin/bobbin/internal/app/api"
)

// Launch runs a command in a container that is held. It returns once that is decided, and not when
// the command runs.
func (c *Client) Launch(ctx context.Context, container string, launch api.Launch) (api.Container, error) {
	return fetch[api.Container](ctx, c, http.MethodPost, containerPath(container)+"/launch", launch)
}

// Container describes one container, by id or by name.
func (c *Client) Container(ctx context.Context, container string) (api.Container, error) {
	return fetch[api.Container](ctx, c, http.MethodGet, containerPath(container), nil)
}

// Requests lists the requests that have a container or want one, and with ended also the latest others.
func (c *Client) Requests(ctx context.Context, ended bool) (api.RequestList, error) {
	return fetch[api.RequestList](ctx, c, http.MethodGet, "/requests?ended="+strconv.FormatBool(ended), nil)
}

// CancelRequest withdraws what is pending of one request, and reports how many it withdrew.
func (c *Client) CancelRequest(ctx context.Context, id int, cancel api.CancelRequest) (int, error) {
	reply, err := fetch[api.Cancelled](ctx, c, http.MethodPost, "/requests/"+strconv.Itoa(id)+"/cancel", cancel)
	return reply.Withdrawn, err
}

// Events returns the next events after a cursor, or with none the oldest that are kept. With wait, it
// waits up to LongPoll for there to be any.
func (c *Client) Events(ctx context.Context, after *int64, wait bool) (api.EventList, error) {
	query := waitQuery(wait)
	if after != nil {
		query.Set("after", strconv.FormatInt(*after, 10))
	}
	return fetch[api.EventList](ctx, c, http.MethodGet, "/events?"+query.Encode(), nil)
}

func waitQuery(wait bool) url.Values {
	if wait {
		return url.Values{"wait": {LongPoll.String()}}
	}
	return url.Values{}
}

func containerPath(container string) string { return "/containers/" + url.PathEscape(container) }
