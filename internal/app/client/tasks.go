package client

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/httpapi"
)

// Enqueue adds tasks to an open queue, or closes it. When it returns, the tasks outlive the master. A
// repeat with the same idempotency key adds nothing, and gets the same answer. The key may be empty.
func (c *Client) Enqueue(ctx context.Context, service string, add api.Enqueue, key string) (added api.Enqueued, err error) {
	if key == "" {
		return fetch[api.Enqueued](ctx, c, http.MethodPost, tasksPath(service), add)
	}
	call := httpapi.Call{Method: http.MethodPost, In: add, Out: &added, Timeout: callTimeout, Header: http.Header{api.IdempotencyHeader: {key}}}
	err = c.withMaster(ctx, func(conn *connection) error { return conn.http.Do(ctx, conn.addressed(call, tasksPath(service))) })
	return added, err
}

// Enqueued returns the answer to an earlier Enqueue with the given key, or records.ErrNotFound.
func (c *Client) Enqueued(ctx context.Context, key string) (api.Enqueued, error) {
	return fetch[api.Enqueued](ctx, c, http.MethodGet, "/enqueues/"+url.PathEscape(key), nil)
}

// AwaitTasks waits until some tasks have finished, and goes on through the master's death. It returns with
// tasks unfinished only if their service has failed, and has no worker left to run them.
func (c *Client) AwaitTasks(ctx context.Context, service string, tasks api.Enqueued) (api.TaskStates, error) {
	query := waitQuery(true)
	query.Set("first", strconv.Itoa(tasks.First))
	query.Set("count", strconv.Itoa(tasks.Count))
	hasGivenUp := func(s api.ServiceStatus) bool {
		return s.Name == service && s.State == api.ServiceFailed && s.Failed > 0 && s.Running == 0
	}
	for givenUp := false; ; {
		var states api.TaskStates
		if err := c.follow(ctx, tasksPath(service)+"?"+query.Encode(), &states); err != nil || states.Unfinished == 0 || givenUp {
			return states, err
		}
		var status api.Status
		if err := c.follow(ctx, "/status", &status); err != nil {
			return states, err
		}
		if givenUp = slices.ContainsFunc(status.Services, hasGivenUp); givenUp {
			query.Del("wait") // One more look finds the results that have come since the last.
		}
	}
}

func tasksPath(service string) string { return "/services/" + url.PathEscape(service) + "/tasks" }
