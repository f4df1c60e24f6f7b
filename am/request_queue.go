package am

import "slices"

// lane is a queue of pending requests, oldest first. A request stands in
// several lanes, and leaving one only counts it out: unlinking it would touch
// its neighbours, which at a million requests are never in the CPU's cache.
type lane struct {
	requests []*Pending
	live     int
}

func (l *lane) push(p *Pending) {
	l.requests = append(l.requests, p)
	l.live++
}

// countOut notes that one of the lane's requests is no longer pending.
func (l *lane) countOut() {
	const slack = 8
	switch l.live--; {
	case l.live == 0:
		l.requests = nil
	case len(l.requests) > 2*l.live+slack:
		l.requests = slices.DeleteFunc(l.requests, func(p *Pending) bool { return p.shape == nil })
	}
}

// oldest needs a lane with a live request, as does newest.
func (l *lane) oldest() *Pending {
	for l.requests[0].shape == nil {
		l.requests[0] = nil
		l.requests = l.requests[1:]
	}
	return l.requests[0]
}

func (l *lane) newest() *Pending {
	for {
		last := len(l.requests) - 1
		if l.requests[last].shape != nil {
			return l.requests[last]
		}
		l.requests[last] = nil
		l.requests = l.requests[:last]
	}
}
