package tasks

import (
	"cmp"
	"slices"
	"time"
)

// A run is a straggler once it has taken slowFactor times the median of the latest successes. It must
// also be leastDelay behind that, since a busy machine can hold up any process for a moment.
const (
	slowFactor = 3
	leastDelay = 200 * time.Millisecond
	keptTimes  = 101
)

// durations holds how long the latest successful runs took.
type durations struct {
	times []time.Duration
	added int
}

func (d *durations) add(took time.Duration) {
	if len(d.times) < keptTimes {
		d.times = append(d.times, took)
	} else {
		d.times[d.added%keptTimes] = took
	}
	d.added++
}

// typical returns the median time of a run, or 0 if none has succeeded. A new attempt goes by the last
// one's until it has times of its own, because only stragglers may be left.
func (q *Queue) typical() time.Duration {
	if times := q.recent.times; len(times) > 0 {
		return max(slices.Sorted(slices.Values(times))[len(times)/2], time.Millisecond)
	}
	return q.Typical
}

// stragglers returns the tasks that should have a copy, the oldest run first, and when the next will.
func (q *Queue) stragglers(now time.Time) (tasks []int, next time.Time) {
	if !q.rules.Speculate || q.Unassigned() > 0 {
		return nil, next
	}
	typical := q.typical()
	if typical == 0 {
		return nil, next
	}
	var slow []*worker
	for _, w := range q.workers {
		if len(w.Tasks) != 1 || q.holders[w.Tasks[0]] != 1 || q.copied[w.Tasks[0]] {
			continue
		}
		if due := w.Since.Add(max(slowFactor*typical, typical+leastDelay)); !due.After(now) {
			slow = append(slow, w)
		} else if next.IsZero() || due.Before(next) {
			next = due
		}
	}
	slices.SortFunc(slow, func(a, b *worker) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Tasks[0], b.Tasks[0])) })
	for _, w := range slow {
		tasks = append(tasks, w.Tasks[0])
	}
	return tasks, next
}

// supersede has the next Review name the workers that still run a task which has just finished.
func (q *Queue) supersede(task int) {
	if !q.rules.Speculate || q.holders[task] == 0 {
		return
	}
	for _, container := range q.Workers() {
		if slices.Contains(q.workers[container].Tasks, task) {
			q.news.Woken = append(q.news.Woken, container)
		}
	}
}

// Superseded returns the task that a worker should stop running, because another run of it has succeeded.
func (q *Queue) Superseded(container string) (task int, found bool) {
	w := q.workers[container]
	if w == nil || len(w.Tasks) != 1 || q.states[w.Tasks[0]] != succeeded {
		return 0, false
	}
	return w.Tasks[0], true
}
