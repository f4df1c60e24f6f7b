package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/web/layout"
)

const (
	// palette is the number of colours in the style sheet. Colour 0 is for containers outside any service.
	palette = 7
	// chartWidth is in the SVG's own coordinates, which the page stretches to fit.
	chartWidth = 1000
	// With more containers than maxBars, a row charts their number over time instead of drawing each.
	maxBars = 300
	maxRows = 24
	// barPitch is the vertical distance from one bar to the next.
	barPitch   = 9
	areaHeight = 28
	// timeSteps is the number of intervals into which a chart of numbers divides the time.
	timeSteps = 125
)

// timeline shows containers by node. Its size is bounded, however many there are.
type timeline struct {
	Rows  []timelineRow
	Ticks []string
	// Dense says that rows hold Areas and not Bars.
	Dense bool

	start, end time.Time
	colours    map[string]int
}

type timelineRow struct {
	// Node is empty for the row that sums up Others, the nodes with no row of their own.
	Node     string
	Others   int
	Count    int
	Failures int
	Height   int
	Bars     []bar
	Areas    []area
	Marks    []int // Where containers failed or were lost.

	containers []*api.Container
}

type bar struct {
	X, Width     float64
	Y            int
	Class, Title string
}

type area struct {
	Colour int
	Path   string
}

// newTimeline takes, for an application that has ended, the time of that as now.
func newTimeline(containers []api.Container, colours map[string]int, start, now time.Time, ended bool) timeline {
	for _, c := range containers {
		if !c.Granted.IsZero() && (start.IsZero() || c.Granted.Before(start)) { // An earlier attempt of the master started it.
			start = c.Granted
		}
	}
	t := timeline{Rows: groupByNode(containers), Dense: len(containers) > maxBars, start: start, end: now, colours: colours}
	if now.Sub(start) < time.Second {
		t.start = now.Add(-time.Second)
	}
	t.Ticks = ticks(t.end.Sub(t.start), ended)
	if t.Dense {
		t.drawAreas()
		return t
	}
	for i := range t.Rows {
		t.drawBars(&t.Rows[i])
	}
	return t
}

// ticks count back from the present or, once the application has ended, on from its start.
func ticks(length time.Duration, ended bool) (labels []string) {
	for quarter := range time.Duration(5) {
		switch {
		case ended:
			labels = append(labels, layout.Duration(length*quarter/4))
		case quarter == 4:
			labels = append(labels, "now")
		default:
			labels = append(labels, layout.Duration(length*(4-quarter)/4)+" ago")
		}
	}
	return labels
}

func wentWrong(c *api.Container) bool {
	return c.State == api.ContainerFailed || c.State == api.ContainerLost
}

// groupByNode gives rows to the nodes with the most failures, then to the busiest.
func groupByNode(containers []api.Container) []timelineRow {
	byNode := map[string]timelineRow{}
	for i := range containers {
		c := &containers[i]
		row := byNode[c.Node]
		row.Node, row.Count, row.containers = c.Node, row.Count+1, append(row.containers, c)
		if wentWrong(c) {
			row.Failures++
		}
		byNode[c.Node] = row
	}
	byName := func(a, b timelineRow) int { // Length first puts node2 before node10.
		return cmp.Or(cmp.Compare(len(a.Node), len(b.Node)), strings.Compare(a.Node, b.Node))
	}
	rows := slices.SortedFunc(maps.Values(byNode), func(a, b timelineRow) int {
		return cmp.Or(cmp.Compare(b.Failures, a.Failures), cmp.Compare(b.Count, a.Count), byName(a, b))
	})
	if len(rows) <= maxRows {
		slices.SortFunc(rows, byName)
		return rows
	}
	var rest timelineRow
	for _, row := range rows[maxRows-1:] {
		rest.Others++
		rest.Count += row.Count
		rest.Failures += row.Failures
		rest.containers = append(rest.containers, row.containers...)
	}
	rows = rows[:maxRows-1]
	slices.SortFunc(rows, byName)
	return append(rows, rest)
}

// extent returns where a container's life lies on the chart, from 0 to 1.
func (t *timeline) extent(c *api.Container) (from, to float64) {
	place := func(at time.Time) float64 {
		return min(max(float64(at.Sub(t.start))/float64(t.end.Sub(t.start)), 0), 1)
	}
	// The logs do not say when a container was granted if it never started.
	from = place(cmp.Or(c.Granted, c.Ended))
	if c.Ended.IsZero() {
		return from, 1
	}
	return from, max(from, place(c.Ended))
}

// drawBars puts each container at the first height at which it overlaps no earlier one.
func (t *timeline) drawBars(row *timelineRow) {
	const minWidth, gap = 2, 1
	slices.SortStableFunc(row.containers, func(a, b *api.Container) int { return a.Granted.Compare(b.Granted) })
	var levelEnds []float64
	for _, c := range row.containers {
		from, to := t.extent(c)
		x, width := min(from*chartWidth, chartWidth-minWidth), max((to-from)*chartWidth-gap, minWidth)
		level := slices.IndexFunc(levelEnds, func(end float64) bool { return end <= x })
		if level < 0 {
			level, levelEnds = len(levelEnds), append(levelEnds, 0)
		}
		levelEnds[level] = x + width
		class := fmt.Sprintf("c%d", t.colours[c.Service])
		if wentWrong(c) {
			class = string(c.State)
		}
		title := fmt.Sprintf("%s: %s, %s", c.Name, c.State, layout.Elapsed(cmp.Or(c.Granted, c.Ended, t.end), cmp.Or(c.Ended, t.end)))
		row.Bars = append(row.Bars, bar{X: x, Width: width, Y: 1 + level*barPitch, Class: class, Title: title})
	}
	row.Height = len(levelEnds) * barPitch
}

// stack holds, for each colour and step, the containers of that colour or a lower one alive in it.
type stack [palette][timeSteps]int

// drawAreas draws all nodes to one scale, so that they can be compared.
func (t *timeline) drawAreas() {
	stacks := make([]stack, len(t.Rows))
	peak := 1
	for i := range t.Rows {
		stacks[i] = t.tally(&t.Rows[i])
		if t.Rows[i].Others == 0 {
			peak = max(peak, slices.Max(stacks[i][palette-1][:]))
		}
	}
	for i := range t.Rows {
		row, levels := &t.Rows[i], &stacks[i]
		row.Height = areaHeight
		scale := max(peak, slices.Max(levels[palette-1][:])) // The row that sums other nodes may need a larger one.
		for colour := palette - 1; colour >= 0; colour-- {   // The tallest is drawn first, and the others over it.
			var below [timeSteps]int
			if colour > 0 {
				below = levels[colour-1]
			}
			if levels[colour] != below {
				row.Areas = append(row.Areas, area{colour, outline(levels[colour], scale)})
			}
		}
	}
}

func (t *timeline) tally(row *timelineRow) stack {
	var changes [palette][timeSteps + 1]int
	var failed [timeSteps]bool
	for _, c := range row.containers {
		from, to := t.extent(c)
		first, last := min(int(from*timeSteps), timeSteps-1), min(int(to*timeSteps), timeSteps-1)
		changes[t.colours[c.Service]][first]++
		changes[t.colours[c.Service]][last+1]--
		if wentWrong(c) && !failed[last] {
			failed[last] = true
			row.Marks = append(row.Marks, last*chartWidth/timeSteps)
		}
	}
	var levels stack
	var alive [palette]int
	for step := range timeSteps {
		total := 0
		for colour := range palette {
			alive[colour] += changes[colour][step]
			total += alive[colour]
			levels[colour][step] = total
		}
	}
	return levels
}

// outline returns the SVG path of the steps that levels make.
func outline(levels [timeSteps]int, scale int) string {
	var path strings.Builder
	fmt.Fprintf(&path, "M0 %d", areaHeight)
	previous := 0
	for step, level := range levels {
		if level != previous {
			fmt.Fprintf(&path, "H%dV%.1f", step*chartWidth/timeSteps, areaHeight-float64(level*areaHeight)/float64(scale))
			previous = level
		}
	}
	fmt.Fprintf(&path, "H%dV%dZ", chartWidth, areaHeight)
	return path.String()
}
