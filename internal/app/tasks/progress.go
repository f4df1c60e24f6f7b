package tasks

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

// Progress counts the tasks by state. Those that a worker has taken ahead count as waiting.
func (q *Queue) Progress() api.TaskProgress {
	running := min(len(q.holders), q.busy)
	return api.TaskProgress{
		Total: len(q.states), Waiting: q.Unfinished() - running, Running: running, Succeeded: q.counts.resumed + q.counts.succeeded,
		Failed: q.counts.failed, Resumed: q.counts.resumed, Open: q.IsOpen(), Started: q.Started,
		FirstFailed: q.firstFailed, Copies: q.Copies, Copying: len(q.copied),
	}
}

// Unfinished counts the tasks that are waiting or running.
func (q *Queue) Unfinished() int {
	return len(q.states) - q.counts.resumed - q.counts.succeeded - q.counts.failed
}

// Unassigned counts the unfinished tasks that no worker has.
func (q *Queue) Unassigned() int { return q.Unfinished() - len(q.holders) }

// Busy counts the workers that have a task to run.
func (q *Queue) Busy() int { return q.busy }

// States says where count tasks stand, from first on.
func (q *Queue) States(first, count int) (states api.TaskStates, _ error) {
	if first < 0 || count < 0 || count > len(q.states)-first {
		return states, records.Refusal(records.ErrNotFound, "service %s has %d tasks, so not %d from number %d on", q.service, len(q.states), count, first)
	}
	for task := first; task < first+count; task++ {
		switch q.states[task] {
		case resumed:
			states.Resumed.Add(task)
		case succeeded:
			states.Succeeded.Add(task)
		case failed:
			states.Failed.Add(task)
		default:
			if states.Unfinished++; q.holders[task] > 0 {
				states.Running.Add(task)
			}
		}
	}
	return states, nil
}

// maxRanges keeps a summary short enough for an application's diagnostics.
const maxRanges = 50

// Summary names the tasks that have failed, as in "3 of 1000 tasks failed: 7,
// 40-41". It is empty if none has.
func (q *Queue) Summary() string {
	states, unnamed := q.states, q.counts.failed
	if unnamed == 0 {
		return ""
	}
	var ranges []string
	for task := 0; task < len(states) && len(ranges) < maxRanges; task++ {
		if states[task] != failed {
			continue
		}
		first := task
		for task+1 < len(states) && states[task+1] == failed {
			task++
		}
		if unnamed -= task - first + 1; task > first {
			ranges = append(ranges, fmt.Sprintf("%d-%d", first, task))
		} else {
			ranges = append(ranges, fmt.Sprint(task))
		}
	}
	summary := fmt.Sprintf("%d of %d tasks failed: %s", q.counts.failed, len(states), strings.Join(ranges, ", "))
	if unnamed > 0 {
		summary += fmt.Sprintf(" and %d more", unnamed)
	}
	return summary
}

// A ResultReader finds tasks' final results in the journal's entries. The zero value is ready for use.
type ResultReader struct {
	// open has, by key, the pages that can still change, as they were last read.
	open map[string][]state
}

// Read takes any entry or change, and calls found for each task that this application has finished since
// the same key was last read. It passes over a damaged entry, which NewQueue refuses.
func (r *ResultReader) Read(key string, value json.RawMessage, found func(service string, task int, ok bool)) {
	rest, isTasks := strings.CutPrefix(key, "tasks/")
	service, number, isPage := strings.Cut(rest, "/page/")
	if !isTasks || !isPage {
		return
	}
	var states []state
	page, err := strconv.Atoi(number)
	if err != nil || json.Unmarshal(value, &states) != nil {
		return
	}
	before := r.open[key]
	for i, s := range states {
		if s >= succeeded && (i >= len(before) || before[i] < succeeded) {
			found(service, page*pageSize+i, s == succeeded)
		}
	}
	if r.open == nil {
		r.open = map[string][]state{}
	}
	if r.open[key] = states; len(states) == pageSize && !slices.ContainsFunc(states, func(s state) bool { return !isFinal(s) }) {
		delete(r.open, key)
	}
}
