package cli

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/plaintext"
	"github.com/bobbin/bobbin/records"
)

// progressLines sums up each service on a line, with bars if they will be redrawn.
func progressLines(status api.Status, bars bool, now time.Time) []string {
	width := 0
	for _, s := range status.Services {
		width = max(width, len(s.Name))
	}
	var lines []string
	for _, s := range status.Services {
		text := describeCounts(s.Counts)
		if text == "" {
			text = string(s.State)
		}
		done, active, total := s.Succeeded+s.Failed, s.Running, s.Instances
		if tasks := s.Tasks; tasks != nil {
			text = fmt.Sprintf("%s; workers: %s", describeTasks(*tasks, now), text)
			done, active, total = tasks.Succeeded+tasks.Failed, tasks.Running, tasks.Total
		}
		if s.Restarts > 0 {
			text += ", " + counted(s.Restarts, "restart")
		}
		if s.Outdated > 0 {
			text += fmt.Sprintf(", %d to replace", s.Outdated)
		}
		if s.Generation != nil && *s.Generation > 0 {
			text += fmt.Sprintf(", generation %d", *s.Generation)
		}
		if bars {
			lines = append(lines, fmt.Sprintf("%-*s %s %s", width, s.Name, bar(done, active, total), text))
		} else {
			lines = append(lines, s.Name+": "+text)
		}
	}
	if requests := describeCounts(status.Requests); requests != "" {
		lines = append(lines, "requests: "+requests)
	}
	if status.Outcome != nil && slices.ContainsFunc(status.Services, func(s api.ServiceStatus) bool { return s.Running > 0 }) {
		lines = append(lines, describeEnding(*status.Outcome))
	}
	return lines
}

// describeEnding is for the time in which the master stops the services, which may be minutes.
func describeEnding(outcome api.Outcome) string {
	return fmt.Sprintf("Stopping the services, to end as %s.", outcome.Status)
}

// bar draws what is done as "=", and what is under way as "-".
func bar(done, active, total int) string {
	const width = 20
	cells := func(n int) int { return min(width, n*width/max(total, 1)) }
	return fmt.Sprintf("[%-*s]", width, strings.Repeat("=", cells(done))+strings.Repeat("-", cells(done+active)-cells(done)))
}

// describeCounts reads like "1 pending, 2 running", and is empty if all are zero.
func describeCounts(counts api.Counts) string {
	var parts []string
	add := func(n int, state string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, state))
		}
	}
	add(counts.Waiting, "waiting")
	add(counts.Pending, "pending")
	add(counts.Held, "held")
	add(counts.Starting, "starting")
	add(counts.Running, "running")
	if unready := counts.Running - counts.Ready; unready > 0 {
		parts[len(parts)-1] += fmt.Sprintf(" (%d not ready)", unready)
	}
	add(counts.Succeeded, "succeeded")
	add(counts.Failed, "failed")
	return strings.Join(parts, ", ")
}

// describeTasks reads like "250/1000 tasks, 2 failed, 50.0/s, 15s left". An open queue has no rate or time
// left, since it has idle spells and no known end.
func describeTasks(tasks api.TaskProgress, now time.Time) string {
	done := tasks.Succeeded + tasks.Failed
	text := fmt.Sprintf("%d/%d tasks", done, tasks.Total)
	if tasks.Resumed > 0 {
		text += fmt.Sprintf(", %d resumed", tasks.Resumed)
	}
	if tasks.Failed > 0 {
		text += fmt.Sprintf(", %d failed", tasks.Failed)
	}
	if tasks.Open {
		return text + ", open for more"
	}
	if elapsed := now.Sub(tasks.Started); done > tasks.Resumed && done < tasks.Total && !tasks.Started.IsZero() && elapsed > 0 {
		rate := float64(done-tasks.Resumed) / elapsed.Seconds()
		left := time.Duration(math.Ceil(float64(tasks.Total-done)/rate)) * time.Second
		text += fmt.Sprintf(", %.1f/s, %s left", rate, left)
	}
	return text
}

func describeFailure(container api.Container) string {
	verb := "failed"
	if container.State == api.ContainerLost {
		verb = "was lost"
	}
	text := fmt.Sprintf("%s (%s) %s on %s", container.Name, container.ID, verb, container.Node)
	if container.Diagnostics != "" && !strings.HasPrefix(container.Diagnostics, "ended with ") {
		text += ": " + plaintext.OneLine(container.Diagnostics) // The master stopped it, so its exit status says nothing.
	} else if container.ExitStatus != nil {
		text += ": " + records.ExitStatus(*container.ExitStatus).String()
	}
	return text
}
