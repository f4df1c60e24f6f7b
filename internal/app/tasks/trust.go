package tasks

import (
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
)

// A worker on a broken node fails each task at once, and so could use up every task's retries before a
// sound worker has finished one. So a worker that keeps failing stands back until the others have tried
// its tasks. If they succeed, it is replaced. If they fail too, the tasks were to blame.
const (
	// After failuresToPause tasks in a row a worker takes none at all. Before, it only leaves its own
	// failures to others.
	failuresToPause = 3
	// A worker is replaced when others have succeeded at strikesToReplace tasks that it has failed since
	// its last success.
	strikesToReplace = 3

	// briefPause is how long a worker stands back for others that are free or on their way, and longPause
	// how long for one that has to finish a task first.
	briefPause = 10 * time.Second
	longPause  = 10 * time.Minute
)

// trust is what a worker's results say of it. A new attempt starts afresh.
type trust struct {
	hasSucceeded bool
	// failures are the tasks that it has failed since its last success, and that were to run again. The
	// first of them was at failingSince.
	failures     []int
	failingSince time.Time
	strikes      int
}

func (t *trust) isDoubted() bool {
	return len(t.failures) > 1 || len(t.failures) == 1 && !t.hasSucceeded
}

func (q *Queue) noteSuccess(w *worker, result api.Result) {
	if w.trust = (trust{hasSucceeded: true}); q.rules.Speculate {
		q.recent.add(time.Duration(result.Milliseconds) * time.Millisecond)
	}
	for _, other := range q.failedOn[result.Task] {
		if !slices.Contains(other.failures, result.Task) {
			continue
		}
		if other.strikes++; other.strikes == strikesToReplace {
			q.news.Unfit = append(q.news.Unfit, other.container)
		}
	}
}

func (q *Queue) noteFailure(w *worker, task int, now time.Time) {
	for _, other := range q.failedOn[task] {
		if other != w && w.hasSucceeded {
			other.trust = trust{hasSucceeded: other.hasSucceeded}
		}
	}
	if q.finished(task) || slices.Contains(q.failedOn[task], w) {
		return
	}
	if q.failedOn[task] = append(q.failedOn[task], w); len(w.failures) == 0 {
		w.failingSince = now
	}
	w.failures = append(w.failures[max(0, len(w.failures)-maxDeferred):], task)
}

// standsBackUntil returns the zero time for a worker that is not in doubt, or has nobody to stand back for.
func (q *Queue) standsBackUntil(w *worker) (until time.Time) {
	// Only a task that is still to run can show who was to blame.
	if !w.isDoubted() || !slices.ContainsFunc(w.failures, func(task int) bool { return !q.finished(task) }) {
		return until
	}
	if q.expected > len(q.workers) {
		// On a full cluster the others may never come, and must not cost a pause at every run of failures.
		until = slices.MinFunc([]time.Time{w.failingSince, q.workersChanged}, time.Time.Compare).Add(briefPause)
	}
	for _, other := range q.workers {
		if other.isDoubted() {
			continue
		}
		if len(other.Tasks) > 0 && len(w.failures) >= failuresToPause {
			return w.failingSince.Add(longPause)
		}
		until = w.failingSince.Add(briefPause)
	}
	return until
}
