package scheduler

import (
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/records"
)

// tagCounts counts, for each application, the containers with an allocation tag on a node or a rack.
type tagCounts map[taggedPlace]map[*app]int

type taggedPlace struct{ tag, place string }

func (n *node) place(within records.Scope) string {
	if within == records.RackScope {
		return n.rack
	}
	return n.host
}

func (t tagCounts) add(g *Grant, change int) {
	for _, tag := range g.AllocationTags {
		for _, at := range []taggedPlace{{tag, g.node.host}, {tag, g.node.rack}} {
			if t[at] == nil {
				t[at] = map[*app]int{}
			}
			if t[at][g.app] += change; t[at][g.app] == 0 {
				delete(t[at], g.app)
			}
			if len(t[at]) == 0 {
				delete(t, at)
			}
		}
	}
}

// SetTags gives an application the tags by which the namespace app-tag/TAG finds it.
func (s *Scheduler) SetTags(id records.ApplicationID, tags []string) {
	if a := s.apps[id]; a != nil {
		a.tags = tags
	}
}

// isIn reports whether the application's containers count in one of asker's namespaces.
func (a *app) isIn(namespace string, asker *app) bool {
	switch kind, name, _ := strings.Cut(namespace, "/"); kind {
	case "all":
		return true
	case "not-self":
		return a != asker
	case "app-id":
		id, err := records.ParseApplicationID(name)
		return err == nil && a.id == id
	case "app-tag":
		return slices.Contains(a.tags, strings.ToLower(name))
	}
	return a == asker
}

// AttributeName leaves out the prefix that YARN gives an attribute which has none.
func AttributeName(name string) string { return strings.TrimPrefix(name, "rm.yarn.io/") }

func (k *ask) isConstrained() bool { return len(k.tags)+len(k.constraints) > 0 }

// meets reports whether a node meets one of the ask's constraints.
func (k *ask) meets(c records.Constraint, n *node) bool {
	switch {
	case len(c.Any) > 0:
		return slices.ContainsFunc(c.Any, func(part records.Constraint) bool { return k.meets(part, n) })
	case len(c.All) > 0:
		return k.firstUnmet(c.All, n) < 0
	case c.Attribute != "":
		value, has := n.attributes[AttributeName(c.Attribute)]
		return (has && value == c.Value) != c.Not
	}
	count := 0
	for owner, held := range k.tagged[taggedPlace{c.Tag, n.place(c.Scope)}] {
		if owner.isIn(c.Namespace, k.app) {
			count += held
		}
	}
	return c.Min <= count && count <= c.Max
}

// firstUnmet returns the index of the first constraint that a node does not meet, or -1.
func (k *ask) firstUnmet(constraints []records.Constraint, n *node) int {
	return slices.IndexFunc(constraints, func(c records.Constraint) bool { return !k.meets(c, n) })
}

// findConstrained is findNode for an ask with constraints, which names no hosts or racks.
func (k *ask) findConstrained(nodes *partition) *node {
	q := query{size: k.size, blacklisted: k.blacklisted(), preferred: nodes.averageLoad(), constrained: k}
	nodes.all.search(1, &q)
	return q.found
}

// GiveUpConstrained deletes an application's asks that have constraints or allocation tags, and
// returns what they still wanted. YARN's placement processor does so with what it cannot place.
func (s *Scheduler) GiveUpConstrained(id records.ApplicationID) (unplaced []records.UnplacedAsk) {
	a := s.apps[id]
	if a == nil {
		return nil
	}
	for _, k := range slices.Clone(a.asks) {
		if k.isConstrained() && k.grows.IsZero() {
			unplaced = append(unplaced, records.UnplacedAsk{RequestID: k.requestID, Count: k.count})
			s.setCount(k, 0)
		}
	}
	s.rerank(a)
	return unplaced
}

func (a *audit) checkTags() {
	counted := tagCounts{}
	for _, n := range a.nodes {
		for _, g := range n.grants {
			counted.add(g, 1)
		}
	}
	a.require(maps.EqualFunc(counted, a.tagged, maps.Equal), "allocation tags are counted as %v, but add up to %v", a.tagged, counted)
}
