package tasks

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// wakeAgain is how soon another idle worker is woken, in case the first has gone without a word.
const wakeAgain = time.Second

// A Review is what a queue needs of its caller.
type Review struct {
	// Woken are the containers whose deferred turns may have answers by the time the present changes are
	// durable, or whose runs have been superseded.
	Woken []string
	// Unfit are the containers that should be replaced.
	Unfit []string
	// Next, if set, is when to review again even if nothing happens.
	Next time.Time
}

func (r *Review) dueBy(when time.Time) {
	if !when.IsZero() && (r.Next.IsZero() || when.Before(r.Next)) {
		r.Next = when
	}
}

// Review acts on all that has changed, and on the time. Expected is how many workers the service has,
// with those that have yet to start.
func (q *Queue) Review(expected int, now time.Time) Review {
	if expected > q.expected {
		q.workersChanged = now
	}
	review := q.news
	if q.news, q.expected = (Review{}), expected; len(q.waiters) == 0 || len(q.awaited) > 0 {
		return review
	}
	// The worker that was busy last goes first, so that those which are not needed stay idle and are given back.
	waiters := slices.SortedFunc(maps.Keys(q.waiters), func(a, b *worker) int {
		return cmp.Or(b.idleSince.Compare(a.idleSince), cmp.Compare(a.container, b.container))
	})
	stragglers, nextStraggler := q.stragglers(now)
	review.dueBy(nextStraggler)
	unassigned, copies, arriving, staying := q.Unassigned(), len(stragglers), len(q.states) > q.durable, 0
	for _, w := range waiters {
		hasTask := unassigned > 0
		if hasTask && !arriving {
			_, _, hasTask = q.nextWaiting(w, now)
		}
		switch {
		case hasTask:
			unassigned--
		case copies > 0:
			copies--
		case q.isNeeded(w, staying, now):
			staying++
			review.dueBy(q.nextChangeFor(w, now))
			continue
		}
		delete(q.waiters, w)
		review.Woken = append(review.Woken, w.container)
	}
	if staying > 0 && staying < len(waiters) {
		review.dueBy(now.Add(wakeAgain))
	}
	return review
}

// isNeeded reports whether a worker that can have no task at present should wait for one, beside the
// given number of others.
func (q *Queue) isNeeded(w *worker, others int, now time.Time) bool {
	switch {
	case q.IsDrained():
		return false
	case q.Unassigned() > 0:
		return true
	case q.rules.Open:
		return now.Sub(w.idleSince) < q.rules.Idle.Duration
	}
	return q.rules.Speculate && others < len(q.holders)-len(q.copied)
}

// nextChangeFor returns when time alone may bring a waiting worker its answer, or the zero time.
func (q *Queue) nextChangeFor(w *worker, now time.Time) time.Time {
	if until := q.standsBackUntil(w); until.After(now) {
		return until
	}
	if end := w.idleSince.Add(q.rules.Idle.Duration); end.After(now) {
		return end
	}
	return time.Time{}
}
