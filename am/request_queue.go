package am

import "slices"

// requestQueue holds pending requests, oldest first. A request is in several queues at once. When
// it settles, each of them only lowers its count of live requests, and drops the entry later. A
// linked list would have to touch the entry's neighbours, which with a million requests are never
// in the CPU's cache.
type requestQueue struct {
	requests []*Pending
	live     int
}

func (q *requestQueue) push(p *Pending) {
	q.requests = append(q.requests, p)
	q.live++
}

// noteSettled records that one of the queue's requests is no longer pending. It removes the settled
// entries once they outnumber the live ones.
func (q *requestQueue) noteSettled() {
	const slack = 8
	switch q.live--; {
	case q.live == 0:
		q.requests = nil
	case len(q.requests) > 2*q.live+slack:
		q.requests = slices.DeleteFunc(q.requests, func(p *Pending) bool { return p.group == nil })
	}
}

// oldest returns the first request that is still pending. There must be one.
func (q *requestQueue) oldest() *Pending {
	for q.requests[0].group == nil {
		q.requests[0] = nil
		q.requests = q.requests[1:]
	}
	return q.requests[0]
}

// newest returns the last request that is still pending. There must be one.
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
