package am

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/bobbin/bobbin/records"
)

// shape is all the pending requests that any one grant could satisfy. They
// share a request id, because YARN's schedulers walk every id on each offer.
type requestGroup struct {
	queue requestQueue
	// dirty means that the resource manager's count may differ from ours.
	dirty bool
	// refused means that the resource manager rejects the shape's rows.
	refused bool
	// samePriority is shared with the other shapes of its priority.
	samePriority *requestQueue
	id           int64
	key          groupKey
	// request is normalised, and has no tag.
	request records.Request
}

type groupKey struct {
	priority  int
	memoryMiB int64
	vcores    int
	// rest spells out the other fields, and is empty for most requests.
	rest string
}

// normalise makes requests that mean the same look the same, and copies what
// the caller might change later.
func normalise(request records.Request) records.Request {
	request.Tag = ""
	request.Priority = records.PriorityOf(request.Priority.Number())
	request.Resource = records.Resource{}.Add(request.Resource)
	request.Resource.VCores = max(request.Resource.VCores, 1)
	request.Hosts, request.Racks = sortedSet(request.Hosts), sortedSet(request.Racks)
	return request
}

func sortedSet(names []string) []string {
	if len(names) == 0 {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func keyOf(request records.Request) groupKey {
	key := groupKey{priority: request.Priority.Number(), memoryMiB: request.Resource.MemoryMiB, vcores: request.Resource.VCores}
	if len(request.Hosts)+len(request.Racks)+len(request.Resource.Named)+len(request.Label) > 0 {
		key.rest = fmt.Sprintf("%q %q %t %q %#v", request.Hosts, request.Racks, request.Strict, request.Label, request.Resource.Named)
	}
	return key
}

// appendAsks writes the shape's demand as YARN wants it: a host is considered
// only if its rack and the total have rows too.
func (g *requestGroup) appendAsks(rows []records.Ask, rackOf map[string]string) []records.Ask {
	row := records.Ask{Priority: g.key.priority, RequestID: g.id, Count: g.queue.live, Resource: g.request.Resource}
	total := row
	total.Location, total.Strict, total.Label = records.AnyLocation, g.request.Strict, g.request.Label
	if g.refused {
		// Even a row of zero is checked against the limits.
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
