package tasks

import (
	"fmt"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
)

// Progress counts the tasks by state.
func (q *Queue) Progress() api.TaskProgress {
	return api.TaskProgress{
		Total: len(q.states), Waiting: q.Unfinished() - len(q.holders), Running: len(q.holders),
		Succeeded: q.counts.succeeded, Failed: q.counts.failed, Started: q.started,
	}
}

// Unfinished counts the tasks that are waiting or running.
func (q *Queue) Unfinished() int { return len(q.states) - q.counts.succeeded - q.counts.failed }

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
