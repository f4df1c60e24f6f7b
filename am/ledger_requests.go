package am

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/records"
)

// laneKey selects pending requests for cancelling. An empty tag stands for all tags.
type laneKey struct {
	tag      string
	priority int
}

const anyPriority = -1

func (l *ledger) lane(key laneKey) *lane {
	found := l.lanes[key]
	if found == nil {
		found = &lane{}
		l.lanes[key] = found
	}
	return found
}

func (l *ledger) leaveLane(key laneKey) {
	found := l.lanes[key]
	if found.countOut(); found.live == 0 {
		delete(l.lanes, key)
	}
}

// shapeFor finds or makes the request's shape, or says why it can never be granted.
func (l *ledger) shapeFor(request records.Request) (*shape, error) {
	if l.closed != nil {
		return nil, l.closed
	}
	if err := request.Validate(); err != nil {
		return nil, err
	}
	request = normalise(request)
	if !request.Resource.FitsIn(l.maximum) && !l.maximum.IsZero() && !request.Resource.FitsIn(l.joined) {
		return nil, fmt.Errorf("%w: asked for %s, and the largest container is %s", records.ErrInvalidResource, request.Resource, l.maximum)
	}
	key := keyOf(request)
	s := l.shapes[key]
	if s == nil {
		l.lastShapeID++
		s = &shape{id: l.lastShapeID, key: key, request: request}
		l.shapes[key], l.shapesByID[s.id] = s, s
		l.needsRacks = l.needsRacks || slices.ContainsFunc(request.Hosts, func(host string) bool { return l.rackOf[host] == "" })
	}
	return s, nil
}

func (l *ledger) request(request records.Request) *Pending {
	s, err := l.shapeFor(request)
	if err == nil {
		return l.enqueue(s, request.Tag)
	}
	p := &Pending{owner: l.owner}
	p.fail(err)
	if l.closed == nil {
		l.notify.Rejected(request, err)
	}
	return p
}

func (l *ledger) enqueue(s *shape, tag string) *Pending {
	p := &Pending{owner: l.owner, shape: s, tag: tag}
	if s.queue.live == 0 {
		s.priorityLane = l.lane(laneKey{priority: s.key.priority})
	}
	s.queue.push(p)
	s.priorityLane.push(p)
	if tag != "" {
		l.lane(laneKey{tag, s.key.priority}).push(p)
		l.lane(laneKey{tag, anyPriority}).push(p)
	}
	l.pending++
	l.touch(s)
	return p
}

// dequeue takes a request off the books, leaving its future to the caller.
func (l *ledger) dequeue(p *Pending) {
	s := p.shape
	p.shape = nil
	s.queue.countOut()
	if s.priorityLane.countOut(); s.priorityLane.live == 0 {
		delete(l.lanes, laneKey{priority: s.key.priority})
	}
	if p.tag != "" {
		l.leaveLane(laneKey{p.tag, s.key.priority})
		l.leaveLane(laneKey{p.tag, anyPriority})
	}
	l.pending--
	l.touch(s)
}

func (l *ledger) touch(s *shape) {
	if !s.dirty {
		s.dirty = true
		l.unsent.shapes = append(l.unsent.shapes, s)
	}
}

// withdraw reports false if the request had already settled.
func (l *ledger) withdraw(p *Pending, cause error) bool {
	if p.shape == nil {
		return false
	}
	l.dequeue(p)
	return p.fail(cause)
}

func (l *ledger) cancel(count int, tag string, priorities []records.Priority) (withdrawn int) {
	for _, key := range l.lanesToCancel(tag, priorities) {
		for from := l.lanes[key]; from != nil && from.live > 0 && withdrawn < count; withdrawn++ {
			l.withdraw(from.newest(), ErrCancelled)
		}
	}
	return withdrawn
}

func (l *ledger) lanesToCancel(tag string, priorities []records.Priority) (keys []laneKey) {
	for _, priority := range priorities {
		if number := priority.Number(); number >= 0 {
			keys = append(keys, laneKey{tag, number})
		}
	}
	switch {
	case len(priorities) > 0:
		return keys
	case tag != "":
		return []laneKey{{tag, anyPriority}}
	}
	for key := range l.lanes {
		if key.tag == "" {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b laneKey) int { return b.priority - a.priority })
	return keys
}

// refuse fails a shape that the resource manager will not take. The shape
// stays until its count is zero there too, but a new request gets a new one.
func (l *ledger) refuse(s *shape, cause error) {
	s.refused = true
	delete(l.shapes, s.key)
	l.touch(s)
	for s.queue.live > 0 {
		p, request := s.queue.oldest(), s.request
		request.Tag = p.tag
		l.withdraw(p, cause)
		l.notify.Rejected(request, cause)
	}
}

func (l *ledger) forget(s *shape) {
	delete(l.shapesByID, s.id)
	if !s.refused {
		delete(l.shapes, s.key)
	}
}

// learnRacks resends the rows of every shape that names a host whose rack is news.
func (l *ledger) learnRacks(nodes []records.Node) {
	moved := map[string]bool{}
	for _, node := range nodes {
		if host := node.ID.Host(); node.Rack != "" && l.rackOf[host] != node.Rack {
			l.rackOf[host], moved[host] = node.Rack, true
		}
	}
	if len(moved) == 0 {
		return
	}
	for _, s := range l.sortedShapes() {
		if slices.ContainsFunc(s.request.Hosts, func(host string) bool { return moved[host] }) {
			l.touch(s)
		}
	}
}

func (l *ledger) changeBlacklist(add, remove []string) error {
	if l.closed != nil {
		return l.closed
	}
	names := slices.Concat(add, remove)
	if slices.Contains(names, "") || slices.Contains(names, records.AnyLocation) {
		return fmt.Errorf(`%w: a blacklist takes hosts and racks, not "" or "*"`, records.ErrInvalid)
	}
	for _, name := range add {
		l.blacklist[name] = struct{}{}
	}
	for _, name := range remove {
		delete(l.blacklist, name)
	}
	l.unsent.blacklist = append(l.unsent.blacklist, names...)
	return nil
}
