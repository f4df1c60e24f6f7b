package yarn

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/records"
)

// Explain works reasons out from the reports on nodes and queues. YARN itself gives one only for a
// master that has not started.
func (r *rm) Explain(ctx context.Context, id records.ApplicationID) (records.Explanation, error) {
	application, err := r.Application(ctx, id)
	if err != nil || application.State.Ended() {
		return records.Explanation{}, err
	}
	asks, webErr := r.asksFromWeb(ctx, id)
	explanation, err := r.explain(ctx, application, asks)
	if webErr != nil {
		explanation.Reasons = append(explanation.Reasons, fmt.Sprintf("The resource manager did not list the pending requests: %v.", webErr))
	} else if len(explanation.Requests) > 0 && application.State == records.ApplicationRunning && !application.Unmanaged {
		explanation.Reasons = append(explanation.Reasons, r.blacklistReasons(ctx, application)...)
	}
	return explanation, err
}

func (r *rm) explain(ctx context.Context, application records.ApplicationReport, asks []records.Ask) (records.Explanation, error) {
	var explanation records.Explanation
	if application.State != records.ApplicationRunning && application.Diagnostics != "" {
		explanation.Reasons = []string{application.Diagnostics}
	}
	pending := demand{}
	if pending.update(asks); len(pending) == 0 {
		return explanation, nil
	}
	nodes, err := r.Nodes(ctx)
	if err != nil {
		return explanation, err
	}
	pool, err := r.poolOf(ctx, application, nodes)
	for _, rows := range pending.byRequest() {
		rows[0].Label = cmp.Or(rows[0].Label, pool.DefaultLabel)
		total := rows[0]
		explanation.Requests = append(explanation.Requests, records.WaitingRequests{
			RequestID: total.RequestID, Priority: total.Priority, Resource: total.Resource, Count: total.Count,
			Reasons: append(poolReasons(total, pool, nodes), nodeReasons(rows, nodes)...),
		})
	}
	return explanation, err
}

// demand is the resource manager's table of what an application wants. It holds the asks by
// priority and request id, and then by location.
type demand map[requestKey]map[string]records.Ask

type requestKey struct {
	priority  int
	requestID int64
}

func (d demand) update(asks []records.Ask) {
	for _, ask := range asks {
		key := requestKey{ask.Priority, ask.RequestID}
		if d[key] == nil {
			d[key] = make(map[string]records.Ask)
		}
		d[key][ask.Location] = ask
	}
	for _, ask := range asks {
		key := requestKey{ask.Priority, ask.RequestID}
		if d[key][records.AnyLocation].Count == 0 {
			delete(d, key)
		} else if d[key][ask.Location].Count == 0 {
			delete(d[key], ask.Location)
		}
	}
}

// byRequest returns the asks of each request id, most urgent first. In each list, the ask for the
// total comes before those for hosts and racks.
func (d demand) byRequest() (requests [][]records.Ask) {
	for _, key := range slices.SortedFunc(maps.Keys(d), func(a, b requestKey) int {
		return cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(a.requestID, b.requestID))
	}) {
		rows := []records.Ask{d[key][records.AnyLocation]}
		for _, location := range slices.Sorted(maps.Keys(d[key])) {
			if location != records.AnyLocation {
				rows = append(rows, d[key][location])
			}
		}
		requests = append(requests, rows)
	}
	return requests
}

// poolReasons says whether the queue's limits hold a request back. It looks at memory alone, as
// YARN's Capacity scheduler does by default. The queue's figures are for the nodes with no label,
// so they say nothing of a request that other nodes may take.
func poolReasons(total records.Ask, pool records.Pool, nodes []records.Node) []string {
	mayBorrow := slices.ContainsFunc(nodes, func(node records.Node) bool { return node.NonExclusive })
	switch after := pool.Used.MemoryMiB + total.Resource.MemoryMiB; {
	case pool.Name == "" || total.Label != "" || mayBorrow:
		return nil
	case pool.Max.MemoryMiB > 0 && after > pool.Max.MemoryMiB:
		return []string{fmt.Sprintf("The queue %s uses %d MiB, and may use at most %d MiB.", pool.Name, pool.Used.MemoryMiB, pool.Max.MemoryMiB)}
	case after > pool.Share.MemoryMiB:
		return []string{fmt.Sprintf("The queue %s uses %d MiB, and its share is %d MiB: other queues come first, and its limit per user may apply.",
			pool.Name, pool.Used.MemoryMiB, pool.Share.MemoryMiB)}
	}
	return nil
}

func nodeReasons(rows []records.Ask, nodes []records.Node) []string {
	total, places := rows[0], strictPlaces(rows)
	var down, mislabelled, elsewhere, small, full, free int
	for _, node := range nodes {
		// The Capacity scheduler does not count vcores by default, so a node with none free may
		// still have room.
		room := node.Capacity.Sub(node.Used)
		room.VCores = total.Resource.VCores
		switch {
		case node.State != records.NodeRunning:
			down++
		case !node.Admits(total.Label):
			mislabelled++
		case total.Strict && !slices.Contains(places, node.ID.Host()) && !slices.Contains(places, node.Rack):
			elsewhere++
		case !total.Resource.FitsIn(node.Capacity):
			small++
		case !total.Resource.FitsIn(room):
			full++
		default:
			free++
		}
	}
	if free > 0 {
		return nil
	}
	if len(nodes) == 0 {
		return []string{"The cluster has no nodes."}
	}
	label := "reserved by a label"
	if total.Label != "" {
		label = fmt.Sprintf("without the label %q", total.Label)
	}
	var counts []string
	for _, group := range []struct {
		count int
		why   string
	}{
		{down, "not running"}, {mislabelled, label}, {elsewhere, "outside " + strings.Join(places, ", ")},
		{small, "too small"}, {full, "without enough free"},
	} {
		if group.count > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", group.count, group.why))
		}
	}
	return []string{fmt.Sprintf("No node can take %s: %s.", total.Resource, strings.Join(counts, "; "))}
}

// strictPlaces lists the hosts and racks where a strict request may be granted. A rack's ask that
// is itself marked strict is there only because one of its hosts is named.
func strictPlaces(rows []records.Ask) (places []string) {
	for _, row := range rows[1:] {
		if !row.Strict {
			places = append(places, row.Location)
		}
	}
	if len(places) == 0 {
		// The asks that YARN makes for a container that waits to grow are all marked strict.
		for _, row := range rows[1:] {
			if !strings.HasPrefix(row.Location, "/") {
				places = append(places, row.Location)
			}
		}
	}
	return places
}
