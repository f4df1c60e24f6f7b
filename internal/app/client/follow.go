package client

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

const (
	// A new master stops nothing in its first five seconds, so that followers of the endpoints can find
	// it. One probe, one pause and one look at the resource manager must fit in that time.
	probeTimeout    = 2 * time.Second
	maxFollowerWait = 500 * time.Millisecond
)

// FollowEndpoints yields the endpoints of a service, or of all if it is empty, and again whenever they
// change. It goes on through the master's death. Its last value is an error, which is ErrEnded if
// the application has ended.
func (c *Client) FollowEndpoints(ctx context.Context, service string) iter.Seq2[api.EndpointList, error] {
	return func(yield func(api.EndpointList, error) bool) {
		for version := int64(0); ; {
			var list api.EndpointList
			if err := c.follow(ctx, endpointsPath(service, version), &list); err != nil {
				yield(list, c.explainNotFound(ctx, err))
				return
			}
			if list.Version != version && !yield(list, nil) {
				return
			}
			version = list.Version
		}
	}
}

// AwaitRollout returns a rollout once it has ended, and until then calls progress with each status.
// It goes on through the master's death.
func (c *Client) AwaitRollout(ctx context.Context, rollout api.Rollout, progress func(api.Status)) (api.Rollout, error) {
	for revision := int64(-1); !rollout.State.Ended(); {
		var status api.Status
		if err := c.follow(ctx, "/status?"+waitAfter(revision).Encode(), &status); err != nil {
			return rollout, err
		}
		if status.Rollout == nil || status.Rollout.Number != rollout.Number {
			return c.Rollout(ctx, rollout.Number) // Another has begun, so this one has ended.
		}
		rollout, revision = *status.Rollout, status.Revision
		switch {
		case status.Outcome != nil && rollout.State != api.RolledOut && rollout.State != api.RolledBack:
			result := strings.TrimSuffix(fmt.Sprintf("%s: %s", status.Outcome.Status, status.Outcome.Diagnostics), ": ")
			return rollout, fmt.Errorf("%w (%s)", records.ErrEnding, result)
		case !rollout.State.Ended():
			progress(status)
		}
	}
	return rollout, nil
}

// follow makes a GET that may wait. It has more patience than Call, since a cluster takes ten minutes
// to replace a master whose node has gone. Such a master refuses no connection, so after a failure
// a short probe comes first, and no call is left waiting there when the next master starts.
func (c *Client) follow(ctx context.Context, path string, reply any) error {
	failed := false
	policy := retry.Policy{Longest: maxFollowerWait, For: retry.Outage, Notify: func(error) { failed = true }}
	return c.withMasterAtPace(ctx, policy, func(conn *connection) error {
		if failed {
			if err := conn.http.Do(ctx, conn.addressed(httpapi.Call{Method: http.MethodGet, Timeout: probeTimeout}, "/status")); err != nil {
				return err
			}
		}
		return conn.http.Do(ctx, conn.addressed(httpapi.Call{Method: http.MethodGet, Out: reply, Timeout: callTimeout}, path))
	})
}
