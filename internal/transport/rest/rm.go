package rest

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/transport"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// RM is a [transport.RM], whose methods are documented there. It can also change the cluster's nodes.
type RM struct{ connections }

var _ transport.RM = (*RM)(nil)

// NewRM takes a resolved configuration. It makes no call.
func NewRM(config site.Config) *RM { return &RM{newConnections(config)} }

func (c *RM) call(ctx context.Context, method, path string, in, out any) error {
	return c.do(ctx, secret(c.config), httpapi.Call{Method: method, URL: wire.ClusterRoot + path, In: in, Out: out})
}

func get[Reply any](ctx context.Context, c *RM, path string) (Reply, error) {
	var reply Reply
	err := c.call(ctx, http.MethodGet, path, nil, &reply)
	return reply, err
}

func appPath(id records.ApplicationID) string { return "/apps/" + id.String() }

func (c *RM) Info(ctx context.Context) (records.ClusterInfo, error) {
	return get[records.ClusterInfo](ctx, c, "/info")
}

func (c *RM) NewApplication(ctx context.Context) (records.ApplicationID, records.Resource, error) {
	var reply wire.NewApplication // A repeat only leaves an id unused.
	err := c.call(ctx, http.MethodPost, "/apps/new-application", nil, &reply)
	return reply.ID, reply.Maximum, err
}

func (c *RM) Submit(ctx context.Context, submission records.Submission) error {
	if err := checkText(submission.Launch); err != nil {
		return err
	}
	path := "/apps"
	if c.config.User != "" {
		path += "?user.name=" + url.QueryEscape(c.config.User)
	}
	return c.call(ctx, http.MethodPost, path, submission, nil)
}

func (c *RM) Application(ctx context.Context, id records.ApplicationID) (records.ApplicationReport, error) {
	return get[records.ApplicationReport](ctx, c, appPath(id))
}

func (c *RM) AwaitChange(ctx context.Context, known records.ApplicationReport) (records.ApplicationReport, error) {
	return get[records.ApplicationReport](ctx, c, appPath(known.ID)+"?after="+wire.Revision(known))
}

func (c *RM) Applications(ctx context.Context, filter records.ApplicationFilter) ([]records.ApplicationReport, error) {
	query := url.Values{
		"applicationTypes": filter.Types,
		"applicationTags":  filter.Tags,
		"user":             {filter.User},
		"queue":            {filter.Queue},
	}
	for _, state := range filter.States {
		query.Add("states", string(state))
	}
	if filter.Limit > 0 {
		query.Set("limit", strconv.Itoa(filter.Limit))
	}
	reply, err := get[wire.Applications](ctx, c, "/apps?"+query.Encode())
	return reply.Applications, err
}

func (c *RM) Attempts(ctx context.Context, id records.ApplicationID) ([]records.Attempt, error) {
	reply, err := get[wire.Attempts](ctx, c, appPath(id)+"/attempts")
	return reply.Attempts, err
}

func (c *RM) Containers(ctx context.Context, id records.ApplicationID) ([]records.ContainerReport, error) {
	reply, err := get[wire.Containers](ctx, c, appPath(id)+"/containers")
	return reply.Containers, err
}

func (c *RM) Kill(ctx context.Context, id records.ApplicationID, diagnostics string) error {
	return c.do(ctx, secret(c.config), httpapi.Call{
		Method: http.MethodPut,
		URL:    wire.YARNRoot + appPath(id) + "/state",
		In:     wire.AppState{State: records.ApplicationKilled, Diagnostics: diagnostics},
	})
}

func (c *RM) SetPriority(ctx context.Context, id records.ApplicationID, priority int32) (int32, error) {
	var reply wire.AppPriority
	err := c.call(ctx, http.MethodPut, appPath(id)+"/priority", wire.AppPriority{Priority: priority}, &reply)
	return reply.Priority, err
}

func (c *RM) Move(ctx context.Context, id records.ApplicationID, queue string) error {
	return c.do(ctx, secret(c.config), httpapi.Call{Method: http.MethodPut, URL: wire.YARNRoot + appPath(id) + "/queue", In: wire.AppQueue{Queue: queue}})
}

func (c *RM) Queue(ctx context.Context, name string) (records.Queue, error) {
	root, err := get[records.Queue](ctx, c, "/queues")
	if err != nil {
		return root, err
	}
	pool := strings.TrimPrefix(name, records.RootQueue+".")
	for left := []records.Queue{root}; len(left) > 0; left = append(left[1:], left[0].Children...) {
		if left[0].Name == pool {
			return left[0], nil
		}
	}
	return records.Queue{}, records.Refusal(records.ErrNotFound, "the cluster has no pool %.100q", name)
}

func (c *RM) Nodes(ctx context.Context) ([]records.Node, error) {
	reply, err := get[wire.Nodes](ctx, c, "/nodes")
	return reply.Nodes, err
}

func (c *RM) Pools(ctx context.Context) ([]records.Pool, error) {
	reply, err := get[wire.Pools](ctx, c, "/pools")
	return reply.Pools, err
}

func (c *RM) Explain(ctx context.Context, id records.ApplicationID) (records.Explanation, error) {
	return get[records.Explanation](ctx, c, appPath(id)+"/why")
}

func (c *RM) MasterToken(ctx context.Context, id records.ApplicationID) (records.AttemptID, records.Token, error) {
	reply, err := get[wire.MasterToken](ctx, c, appPath(id)+"/master-token")
	return reply.Attempt, reply.Token, err
}

func (c *RM) Master(attempt records.AttemptID, token records.Token) transport.Master {
	m := &master{connections: newConnections(c.config), path: wire.ClusterRoot + "/attempts/" + attempt.String()}
	m.use(token)
	return m
}
