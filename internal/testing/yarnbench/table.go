package main

import (
	"fmt"
	"strings"
)

// A row is one measure, with a figure for Bobbin and then one for each peer.
// Less is better in all of them.
type row struct {
	name    string
	format  string
	figures []float64
	// factor is how many times Bobbin's figure each peer's must be. Zero sets no target.
	factor float64
}

func (r row) met() bool {
	for _, peer := range r.figures[1:] {
		if peer < r.factor*r.figures[0] {
			return false
		}
	}
	return true
}

// String is a line of a Markdown table.
func (r row) String() string {
	cells := []string{r.name, fmt.Sprintf(r.format, r.figures[0])}
	for _, peer := range r.figures[1:] {
		cell := fmt.Sprintf(r.format, peer)
		if r.factor > 0 {
			cell += fmt.Sprintf(" (%.2fx)", peer/r.figures[0])
		}
		cells = append(cells, cell)
	}
	switch {
	case r.factor == 0:
		cells = append(cells, "")
	case r.met():
		cells = append(cells, fmt.Sprintf("%.3gx: met", r.factor))
	default:
		cells = append(cells, fmt.Sprintf("%.3gx: MISSED", r.factor))
	}
	return "| " + strings.Join(cells, " | ") + " |"
}

func (b *bench) heading(title string, columns ...string) {
	fmt.Printf("\n| %s | %s | Target |\n|%s\n", title, strings.Join(columns, " | "), strings.Repeat("---|", len(columns)+2))
}

func (b *bench) print(r row) {
	fmt.Println(r)
	if !r.met() {
		b.missed = append(b.missed, r.name)
	}
}
