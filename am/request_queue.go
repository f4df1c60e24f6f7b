package am

import "slices"

// lane is a queue of pending requests, oldest first. A request stands in
// several lanes, and leaving one only counts it out: unlinking it would touch
// its neighbours, which at a million requests are never in the CPU's cache.
type requestQueue struct {
	requests []*Pending
	live     int
}

func (q *requestQueue) push(p *Pending) {
	q.requests = append(q.requests, p)
	q.live++
}

// noteSettled notes that one of the lane's requests is no longer pending.
func (q *requestQueue) noteSettled() {
	const slack = 8
	switch q.live--; {
	case q.live == 0:
		q.requests = nil
	case len(q.requests) > 2*q.live+slack:
		q.requests = slices.DeleteFunc(q.requests, func(p *Pending) bool { return p.group == nil })
	}
}

// oldest needs a lane with a live request, as does newest.
func (q *requestQueue) oldest() *Pending {
	for q.requests[0].group == nil {
		q.requests[0] = nil
		q.requests = q.requests[1:]
	}
	return q.requests[0]
}

func (q *requestQueue) newest() *Pending {
	for {
		last := len(q.requests) - 1
		if q.requests[last].group != nil {
			return q.requests[last]
		}
		q.requests[last] = nil
		q.requests = q.requests[:last]
	}
}
