package rest

import (
	"context"
	"net/http"
	"net/url"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/records"
)

// AddNode puts a new node in service.
func (c *RM) AddNode(ctx context.Context, spec wire.NodeSpec) (records.Node, error) {
	var node records.Node
	err := c.changeNodes(ctx, httpapi.Call{Method: http.MethodPost, In: spec, Out: &node})
	return node, err
}

// DrainNode grants nothing more on a node, given by host name or id.
func (c *RM) DrainNode(ctx context.Context, name string) error {
	return c.changeNodes(ctx, httpapi.Call{Method: http.MethodPost, URL: "/" + url.PathEscape(name) + "/drain"})
}

// ExcludeNode grants nothing more on a node until it is included. It keeps its containers.
func (c *RM) ExcludeNode(ctx context.Context, name string) error {
	return c.changeNodes(ctx, httpapi.Call{Method: http.MethodPost, URL: "/" + url.PathEscape(name) + "/exclude"})
}

// IncludeNode puts a draining or excluded node back in service.
func (c *RM) IncludeNode(ctx context.Context, name string) error {
	return c.changeNodes(ctx, httpapi.Call{Method: http.MethodPost, URL: "/" + url.PathEscape(name) + "/include"})
}

// RemoveNode takes a node out of service and forgets it.
func (c *RM) RemoveNode(ctx context.Context, name string) error {
	return c.changeNodes(ctx, httpapi.Call{Method: http.MethodDelete, URL: "/" + url.PathEscape(name)})
}

// changeNodes never retries. If the first try took effect, a second could add another node, or fail
// because the node is already gone.
func (c *RM) changeNodes(ctx context.Context, call httpapi.Call) error {
	call.URL, call.Once = wire.ClusterRoot+"/nodes"+call.URL, true
	return c.do(ctx, secret(c.config), call)
}
