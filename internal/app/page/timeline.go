package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
)

const (
	palette    = 7    // Colours in the style sheet; 0 is for containers outside any service.
	chartWidth = 1000 // Of the SVG's own coordinates; the page stretches it.
	maxBars    = 300  // With more containers than this, a node shows their number over time.
	maxRows    = 24
	laneHeight = 9
	areaHeight = 28
	slots      = 125 // Slices of time in a chart of numbers.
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

func newTimeline(containers []api.Container, colours map[string]int, start, now time.Time) timeline {
	for _, c := range containers {
		if !c.Granted.IsZero() && c.Granted.Before(start) { // Adopted from an earlier attempt.
			start = c.Granted
		}
	}
	t := timeline{Rows: groupByNode(containers), Dense: len(containers) > maxBars, start: start, end: now, colours: colours}
	if now.Sub(start) < time.Second {
		t.start = now.Add(-time.Second)
	}
	for quarter := range time.Duration(4) {
		t.Ticks = append(t.Ticks, span(t.end.Sub(t.start)*(4-quarter)/4)+" ago")
	}
	t.Ticks = append(t.Ticks, "now")
	if t.Dense {
		t.drawAreas()
		return t
	}
	for i := range t.Rows {
		t.drawBars(&t.Rows[i])
	}
	return t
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
	if c.Ended.IsZero() {
		return place(c.Granted), 1
	}
	return place(c.Granted), max(place(c.Granted), place(c.Ended))
}

// drawBars puts each container in the first lane that is free when it starts.
func (t *timeline) drawBars(row *timelineRow) {
	const minWidth, gap = 2, 1
	slices.SortStableFunc(row.containers, func(a, b *api.Container) int { return a.Granted.Compare(b.Granted) })
	var laneEnds []float64
	for _, c := range row.containers {
		from, to := t.extent(c)
		x, width := min(from*chartWidth, chartWidth-minWidth), max((to-from)*chartWidth-gap, minWidth)
		lane := slices.IndexFunc(laneEnds, func(end float64) bool { return end <= x })
		if lane < 0 {
			lane, laneEnds = len(laneEnds), append(laneEnds, 0)
		}
		laneEnds[lane] = x + width
		class := fmt.Sprintf("c%d", t.colours[c.Service])
		if wentWrong(c) {
			class = string(c.State)
		}
		title := fmt.Sprintf("%s: %s, %s", c.Name, c.State, elapsed(c.Granted, cmp.Or(c.Ended, t.end)))
		row.Bars = append(row.Bars, bar{X: x, Width: width, Y: 1 + lane*laneHeight, Class: class, Title: title})
	}
	row.Height = len(laneEnds) * laneHeight
}

// stack holds, for each colour and slot, the containers of that colour or a lower one alive in it.
type stack [palette][slots]int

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
		scale := max(peak, slices.Max(levels[palette-1][:])) // The sum of other nodes needs its own.
		for colour := palette - 1; colour >= 0; colour-- {   // Tallest first, the lower ones over it.
			var below [slots]int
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
	var changes [palette][slots + 1]int
	var failed [slots]bool
	for _, c := range row.containers {
		from, to := t.extent(c)
		first, last := min(int(from*slots), slots-1), min(int(to*slots), slots-1)
		changes[t.colours[c.Service]][first]++
		changes[t.colours[c.Service]][last+1]--
		if wentWrong(c) && !failed[last] {
			failed[last] = true
			row.Marks = append(row.Marks, last*chartWidth/slots)
		}
	}
	var levels stack
	var alive [palette]int
	for slot := range slots {
		total := 0
		for colour := range palette {
			alive[colour] += changes[colour][slot]
			total += alive[colour]
			levels[colour][slot] = total
		}
	}
	return levels
}

// outline returns the SVG path of the steps that levels make.
func outline(levels [slots]int, scale int) string {
	var path strings.Builder
	fmt.Fprintf(&path, "M0 %d", areaHeight)
	previous := 0
	for slot, level := range levels {
		if level != previous {
			fmt.Fprintf(&path, "H%dV%.1f", slot*chartWidth/slots, areaHeight-float64(level*areaHeight)/float64(scale))
			previous = level
		}
	}
	fmt.Fprintf(&path, "H%dV%dZ", chartWidth, areaHeight)
	return path.String()
}
