package layout

import "slices"

// Meter is a horizontal bar of coloured parts, laid end to end on a scale from 0 to 100.
type Meter struct {
	Parts []MeterPart
	// Marks are lines drawn across the bar, for example at a pool's fair share.
	Marks []MeterPart
}

// MeterPart is one part or mark of a Meter. Class is its CSS class, and Label its tooltip.
type MeterPart struct {
	Class, Label string
	X, Width     float64
}

// Add appends a part that fills part/whole of the bar, or as much as is left.
func (m *Meter) Add(class, label string, part, whole float64) {
	if part <= 0 || whole <= 0 {
		return
	}
	var x float64
	if n := len(m.Parts); n > 0 {
		x = m.Parts[n-1].X + m.Parts[n-1].Width
	}
	m.Parts = append(m.Parts, MeterPart{class, label, x, min(100*part/whole, 100-x)})
}

// StateCount says how many things are in one state. The state is also the CSS class that colours it.
type StateCount struct {
	State string
	Count int
}

// leastShare is the part of a meter that even the smallest count gets, so that 3 failures in 2,000 can be seen.
const leastShare = 0.01

// Divide returns a meter that the counts fill between them, and its legend: the counts that are not zero.
func Divide(counts []StateCount) (Meter, []StateCount) {
	counts = slices.DeleteFunc(counts, func(c StateCount) bool { return c.Count <= 0 })
	var whole int
	for _, c := range counts {
		whole += c.Count
	}
	var m Meter
	rest := 1 - leastShare*float64(len(counts))
	for _, c := range counts {
		m.Add(c.State, Count(c.Count)+" "+c.State, leastShare+rest*float64(c.Count)/float64(whole), 1)
	}
	return m, counts
}
