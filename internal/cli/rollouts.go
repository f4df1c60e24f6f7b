package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/plaintext"
)

// This file words plans and rollouts.

// valueWidth is how many characters of a value a plan shows.
const valueWidth = 50

func printPlan(w io.Writer, plan api.Plan) {
	for _, change := range plan.Changes {
		fmt.Fprintf(w, "%s: %s\n", plaintext.OneLine(change.Service), describeAction(change))
		for _, difference := range change.Differences {
			if key, text := describeDifference(difference); text != "" {
				fmt.Fprintf(w, "  %s: %s\n", plaintext.OneLine(key), plaintext.Printable(text))
			}
		}
	}
}

func describeAction(change api.ServiceChange) string {
	switch change.Action {
	case api.ActionReplace:
		return "restart " + counted(change.Restarts, "instance")
	case api.ActionAdjust:
		return "change with no restart"
	}
	return string(change.Action)
}

// describeDifference returns no text for a difference that another implies.
func describeDifference(d api.Difference) (key, text string) {
	if strings.HasPrefix(d.Key, "files.") {
		file, isContent := strings.CutSuffix(d.Key, ".source")
		switch {
		case isContent && d.From == nil:
			return file, "added"
		case isContent && d.To == nil:
			return file, "removed"
		case isContent:
			return file, "changed content"
		case d.From == nil || d.To == nil:
			return d.Key, ""
		}
	}
	from, to := valueText(d.From), valueText(d.To)
	// A long value is shown from just before the first difference, which might otherwise be cut off.
	same := 0
	for same < min(len(from), len(to)) && from[same] == to[same] {
		same++
	}
	start := 0
	if max(len(from), len(to)) > valueWidth && same > valueWidth/2 {
		start = same - valueWidth/4
	}
	return d.Key, excerpt(from, start) + " -> " + excerpt(to, start)
}

// valueText is a value as JSON, without the escapes that only HTML needs.
func valueText(raw json.RawMessage) []rune {
	if raw == nil {
		return []rune("(unset)")
	}
	var value any
	var text strings.Builder
	decoder, encoder := json.NewDecoder(strings.NewReader(string(raw))), json.NewEncoder(&text)
	decoder.UseNumber()
	encoder.SetEscapeHTML(false)
	if decoder.Decode(&value) != nil || encoder.Encode(value) != nil {
		return []rune(string(raw))
	}
	return []rune(strings.TrimSpace(text.String()))
}

func excerpt(value []rune, start int) string {
	end := min(start+valueWidth, len(value))
	text := string(value[start:end])
	if start > 0 {
		text = "…" + text
	}
	if end < len(value) {
		text += "…"
	}
	return text
}

// describeRollout reads like "Rollout 2 (update, revision 1 to 2) rolled out after 12s."
func describeRollout(r api.Rollout) string {
	text := r.Summary()
	if !r.Ended.IsZero() {
		text += " after " + runTime(r.Started, r.Ended)
	}
	if r.Reason != "" {
		return text + ": " + r.Reason
	}
	return text + "."
}

// rolloutProgress shows the services that a rollout changes.
type rolloutProgress struct {
	screen   *console
	services []string
	state    api.RolloutState
	attempt  int
	shown    time.Time
}

func newRolloutProgress(plan api.Plan, screen *console) *rolloutProgress {
	progress := &rolloutProgress{screen: screen, state: plan.Rollout.State}
	for _, change := range plan.Changes {
		progress.services = append(progress.services, change.Service)
	}
	return progress
}

func (p *rolloutProgress) show(status api.Status) {
	if p.attempt != 0 && status.Attempt != p.attempt {
		p.screen.notef("Attempt %d takes over.", status.Attempt)
	}
	if status.Rollout.State != p.state {
		p.screen.notef("%s", describeRollout(*status.Rollout))
	}
	p.attempt, p.state = status.Attempt, status.Rollout.State
	// Where each change is a new line, a large service would fill a log.
	if !p.screen.live() && time.Since(p.shown) < firstLineInterval {
		return
	}
	var lines []string
	for _, s := range status.Services {
		if s.Outdated > 0 || slices.Contains(p.services, s.Name) {
			lines = append(lines, fmt.Sprintf("%s: %d of %d ready, %d to replace", s.Name, s.Ready, s.Instances, s.Outdated))
		}
	}
	p.shown = time.Now()
	p.screen.show(lines)
}
