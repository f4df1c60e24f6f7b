package am

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/bobbin/bobbin/records"
)

// requestGroup holds the pending requests that differ at most in their tags, so that a grant for
// one would suit any. They share one request id, because YARN's schedulers go through every id each
// time a node has room.
type requestGroup struct {
	queue requestQueue
	// dirty means that the resource manager's count may differ from ours.
	dirty bool
	// refused means that the resource manager rejects the group's asks.
	refused bool
	kind    groupKind
	// placement is nil unless the kind is constrainedGroup.
	placement *placement
	// samePriority is the queue that all groups of this priority share.
	samePriority *requestQueue
	id           int64
	key          groupKey
	// request is normalised, and has no tag.
	request records.Request
}

// groupKind tells apart the groups that YARN handles in different ways.
type groupKind uint8

const (
	plainGroup groupKind = iota
	constrainedGroup
	opportunisticGroup
)

type groupKey struct {
	priority  int
	memoryMiB int64
	vcores    int
	// rest spells out the other fields, and is empty for most requests.
	rest string
}

// normalise makes requests that mean the same look the same, and copies what
// the caller might change later, apart from the constraints.
func normalise(request records.Request) records.Request {
	request.Tag = ""
	request.Resource = records.Resource{}.Add(request.Resource)
	request.Resource.VCores = max(request.Resource.VCores, 1)
	request.Hosts, request.Racks = sortedSet(request.Hosts), sortedSet(request.Racks)
	request.AllocationTags = sortedSet(request.AllocationTags)
	return request
}

func cloneConstraints(constraints []records.Constraint) []records.Constraint {
	constraints = slices.Clone(constraints)
	for i, c := range constraints {
		constraints[i].Any, constraints[i].All = cloneConstraints(c.Any), cloneConstraints(c.All)
	}
	return constraints
}

func sortedSet(names []string) []string {
	if len(names) == 0 {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func keyOf(request records.Request) groupKey {
	key := groupKey{priority: int(request.Priority), memoryMiB: request.Resource.MemoryMiB, vcores: request.Resource.VCores}
	if len(request.Hosts)+len(request.Racks)+len(request.Resource.Named)+len(request.Label) > 0 {
		key.rest = fmt.Sprintf("%q %q %t %q %#v", request.Hosts, request.Racks, request.Strict, request.Label, request.Resource.Named)
	}
	if request.Opportunistic || len(request.AllocationTags)+len(request.Constraints) > 0 {
		key.rest += fmt.Sprintf(" %t %q %#v", request.Opportunistic, request.AllocationTags, request.Constraints)
	}
	return key
}

// appendAsks writes the group's count as YARN wants it: one ask for each host, one for each rack,
// and one for the total. YARN considers a host only if there are asks for its rack and for the
// total too.
func (g *requestGroup) appendAsks(rows []records.Ask, rackOf map[string]string) []records.Ask {
	row := records.Ask{Priority: g.key.priority, RequestID: g.id, Count: g.queue.live, Resource: g.request.Resource, Opportunistic: g.request.Opportunistic}
	total := row
	total.Location, total.Strict, total.Label = records.AnyLocation, g.request.Strict, g.request.Label
	if g.refused {
		// YARN checks even an ask for zero containers against its limits, so this one must be
		// valid.
		total.Resource, total.Label = records.Resource{MemoryMiB: 1, VCores: 1}, ""
	}
	if row.Count == 0 || len(g.request.Hosts)+len(g.request.Racks) == 0 {
		return append(rows, total)
	}
	rackIsStrict := map[string]bool{}
	for _, host := range g.request.Hosts {
		row.Location = host
		rows = append(rows, row)
		rackIsStrict[cmp.Or(rackOf[host], records.DefaultRack)] = g.request.Strict
	}
	for _, rack := range g.request.Racks {
		rackIsStrict[rack] = false
	}
	for _, rack := range slices.Sorted(maps.Keys(rackIsStrict)) {
		row.Location, row.Strict = rack, rackIsStrict[rack]
		rows = append(rows, row)
	}
	return append(rows, total)
}
