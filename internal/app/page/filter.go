package page

import (
	"net/url"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

var containerStates = []api.ContainerState{
	api.ContainerHeld, api.ContainerStarting, api.ContainerRunning, api.ContainerStopping,
	api.ContainerSucceeded, api.ContainerFailed, api.ContainerLost, api.ContainerStopped,
}

// filter narrows the timeline and the table of containers. An empty field admits all.
type filter struct {
	Service, State choice
	Node           string
}

// A choice is a list in a form. What is chosen is always among its options, so the form shows what is listed.
type choice struct {
	Chosen  string
	Options []string
}

// choose reads what was typed, whatever its capitals and the spaces around it.
func choose[Word ~string](typed string, known []Word) choice {
	c := choice{Chosen: strings.TrimSpace(typed)}
	for _, option := range known {
		c.Options = append(c.Options, string(option))
	}
	if c.Chosen == "" || slices.Contains(c.Options, c.Chosen) {
		return c
	}
	if i := slices.IndexFunc(c.Options, func(option string) bool { return strings.EqualFold(option, c.Chosen) }); i >= 0 {
		c.Chosen = c.Options[i]
	} else {
		c.Options = append(c.Options, c.Chosen)
	}
	return c
}

func (c choice) admits(value string) bool { return c.Chosen == "" || c.Chosen == value }

func newFilter(query url.Values, services []api.ServiceStatus) filter {
	var names []string
	for _, service := range services {
		names = append(names, service.Name)
	}
	return filter{choose(query.Get("service"), names), choose(query.Get("state"), containerStates), strings.TrimSpace(query.Get("node"))}
}

func (f filter) Active() bool { return f.Service.Chosen != "" || f.State.Chosen != "" || f.Node != "" }

func (f filter) apply(containers []api.Container) []api.Container {
	if !f.Active() {
		return containers
	}
	var chosen []api.Container
	for _, c := range containers {
		if f.Service.admits(c.Service) && f.State.admits(string(c.State)) && f.admitsNode(c.Node) {
			chosen = append(chosen, c)
		}
	}
	return chosen
}

// admitsNode takes a node by its id, its host, or its host without the domain.
func (f filter) admitsNode(node string) bool {
	host := records.NodeID(node).Host()
	short, _, _ := strings.Cut(host, ".")
	return f.Node == "" || strings.EqualFold(f.Node, node) || strings.EqualFold(f.Node, host) || strings.EqualFold(f.Node, short)
}
