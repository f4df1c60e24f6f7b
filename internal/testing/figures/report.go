// Package figures prints what a benchmark has measured beside Bobbin's peers, as Markdown tables,
// and says whether the targets were met.
package figures

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// A row is one measure, with a figure for Bobbin and then one for each peer.
type row struct {
	name    string
	format  string
	figures []float64
	// target is nil for a row that has none.
	target *Target
}

// A Target is what Bobbin's figure must be, beside each peer's.
type Target struct {
	text  string
	holds func(ours, theirs float64) bool
	// compare is the text that follows a peer's figure.
	compare func(ours, theirs float64) string
}

func times(ours, theirs float64) string { return fmt.Sprintf(" (%.2fx)", theirs/ours) }

// Times wants each peer's figure to be at least factor times Bobbin's.
func Times(factor float64) *Target {
	return &Target{fmt.Sprintf("%.3gx", factor), func(ours, theirs float64) bool { return theirs >= factor*ours }, times}
}

// Within lets Bobbin's figure be up to percent above each peer's.
func Within(percent float64) *Target {
	return &Target{
		fmt.Sprintf("+%g%%", percent),
		func(ours, theirs float64) bool { return ours*100 <= theirs*(100+percent) },
		func(ours, theirs float64) string { return fmt.Sprintf(" (%+.1f%%)", (ours/theirs-1)*100) },
	}
}

// AtLeastAsHigh is for a figure of which more is better.
func AtLeastAsHigh() *Target {
	return &Target{"at least as high", func(ours, theirs float64) bool { return ours >= theirs }, times}
}

// None wants Bobbin's figure to be zero.
func None() *Target {
	return &Target{"none", func(ours, _ float64) bool { return ours == 0 }, func(_, _ float64) string { return "" }}
}

func (r row) met() bool {
	return r.target == nil || !slices.ContainsFunc(r.figures[1:], func(peer float64) bool { return !r.target.holds(r.figures[0], peer) })
}

// String is a line of a Markdown table.
func (r row) String() string {
	cells := []string{r.name, fmt.Sprintf(r.format, r.figures[0])}
	for _, peer := range r.figures[1:] {
		cell := fmt.Sprintf(r.format, peer)
		if r.target != nil {
			cell += r.target.compare(r.figures[0], peer)
		}
		cells = append(cells, cell)
	}
	switch {
	case r.target == nil:
		cells = append(cells, "")
	case r.met():
		cells = append(cells, r.target.text+": met")
	default:
		cells = append(cells, r.target.text+": MISSED")
	}
	return "| " + strings.Join(cells, " | ") + " |"
}

// A Report prints rows as they are measured, and remembers those that miss their targets.
type Report struct {
	Out    io.Writer
	missed []string
}

// Heading starts a table.
func (r *Report) Heading(title string, columns ...string) {
	fmt.Fprintf(r.Out, "\n| %s | %s | Target |\n|%s\n", title, strings.Join(columns, " | "), strings.Repeat("---|", len(columns)+2))
}

// Print adds a row to the table.
func (r *Report) Print(name, format string, target *Target, figures ...float64) {
	line := row{name, format, figures, target}
	fmt.Fprintln(r.Out, line)
	if !line.met() {
		r.missed = append(r.missed, name)
	}
}

// Verdict ends the report, and says whether every target was met.
func (r *Report) Verdict() bool {
	if r.missed != nil {
		fmt.Fprintf(r.Out, "\nFAIL: targets missed: %s\n", strings.Join(r.missed, "; "))
		return false
	}
	fmt.Fprintln(r.Out, "\nPASS: every target was met")
	return true
}

// Median is the middle value, or the higher of the two in the middle.
func Median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
