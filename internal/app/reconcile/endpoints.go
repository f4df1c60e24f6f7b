package reconcile

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// Endpoints lists the ports of the ready instances of a service, or of all if it is empty.
func (r *Reconciler) Endpoints(service string) (api.EndpointList, error) {
	groups := r.services
	if service != "" {
		g, err := r.findService(service)
		if err != nil {
			return api.EndpointList{}, err
		}
		// Its older containers may have ports that its spec has since lost, and the other way round.
		if wanted := r.spec.Services[service]; !g.hasPorts() && len(g.listEndpoints().Endpoints) == 0 && (wanted == nil || len(wanted.Ports) == 0) {
			return api.EndpointList{}, records.Refusal(records.ErrInvalid, `the service %s has no endpoints, since its spec has no "ports"`, service)
		}
		groups = []*group{g}
	}
	list, digest := api.EndpointList{Endpoints: []api.Endpoint{}}, fnv.New64a()
	for _, g := range groups {
		if part := g.listEndpoints(); len(part.Endpoints)+part.Missing > 0 {
			list.Endpoints, list.Missing = append(list.Endpoints, part.Endpoints...), list.Missing+part.Missing
			fmt.Fprintln(digest, part.Version)
		}
	}
	// A version is never 0, and fits the 53 bits that every reader of JSON keeps.
	list.Version = int64(digest.Sum64()>>12) + 1
	return list, nil
}

// reachableHost is the name by which others reach the container. That is the host of its node's web
// service, since the embedded cluster's nodes have names that no machine has.
func (c *container) reachableHost() string {
	address, _, _ := strings.Cut(c.nodeAddress, "/")
	return cmp.Or(records.NodeID(address).Host(), c.node.Host())
}

func (g *group) hasPorts() bool { return len(g.spec.Ports) > 0 }

// listEndpoints keeps its answer until the group changes, since every follower asks after every step.
func (g *group) listEndpoints() *api.EndpointList {
	if g.endpoints != nil {
		return g.endpoints
	}
	list, digest := &api.EndpointList{}, fnv.New64a()
	for _, in := range g.activeByIndex() {
		c := in.container
		if in.state != ready || c.stopping || len(c.agent.Ports) == 0 {
			if g.hasPorts() {
				list.Missing++
			}
			continue
		}
		for i, port := range c.agent.Ports {
			list.Endpoints = append(list.Endpoints, api.Endpoint{
				Instance: in.name(), Service: g.key, Index: in.index, Container: c.id.String(),
				Name: c.spec.Ports[i], Host: c.reachableHost(), Port: port,
			})
		}
		fmt.Fprintln(digest, c.id, c.agent.Ports)
	}
	fmt.Fprintln(digest, list.Missing)
	list.Version, g.endpoints = int64(digest.Sum64()>>1), list
	return list
}
