package page

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/bobbin/bobbin/records"
)

// count groups a number's digits in threes.
func count(n int) string {
	digits := strconv.Itoa(n)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func memory(mib int64) string {
	return units.CustomSize("%.4g %s", float64(mib), 1024, []string{"MiB", "GiB", "TiB", "PiB"})
}

func size(r records.Resource) string { return amount(r) }

// amount rounds memory, which sums and shares make uneven.
func amount(r records.Resource) string {
	_, rest, _ := strings.Cut(r.String(), ", ")
	return memory(r.MemoryMiB) + ", " + rest
}

// limit names only the resources that a pool's minimum or maximum sets.
func limit(r records.Resource) string {
	parts := strings.Split(amount(r), ", ")
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return strings.HasPrefix(part, "0 ") }), ", ")
}

// elapsed gives the time from start to end in its two largest units.
func elapsed(start, end time.Time) string { return span(end.Sub(start)) }

func span(d time.Duration) string {
	seconds := int(max(d, 0).Seconds())
	switch {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1fs", max(d, 0).Seconds())
	case d < time.Minute:
		return fmt.Sprintf("%ds", seconds)
	case d < time.Hour:
		return fmt.Sprintf("%dm %02ds", seconds/60, seconds%60)
	case d < 24*time.Hour:
		return fmt.Sprintf("%dh %02dm", seconds/3600, seconds/60%60)
	default:
		return fmt.Sprintf("%dd %02dh", seconds/86400, seconds/3600%24)
	}
}

func percent(fraction float64) string { return fmt.Sprintf("%.0f%%", 100*fraction) }

// clip bounds text that users or the cluster wrote, so that one long value cannot swamp a page.
func clip(text string) string {
	const limit = 2000
	if short := fmt.Sprintf("%.*s", limit, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}

func exit(status *int) string {
	if status == nil {
		return ""
	}
	return strings.TrimPrefix(records.ExitStatus(*status).String(), "exit ")
}

// meter is a bar of coloured parts, laid end to end on a scale of 100.
type meter struct {
	Parts []meterPart
	// Marks are positions on the same scale, such as a pool's share.
	Marks []meterPart
}

type meterPart struct {
	Class, Label string
	X, Width     float64
}

func (m *meter) add(class, label string, part, whole float64) {
	if part <= 0 || whole <= 0 {
		return
	}
	var x float64
	if n := len(m.Parts); n > 0 {
		x = m.Parts[n-1].X + m.Parts[n-1].Width
	}
	m.Parts = append(m.Parts, meterPart{class, label, x, min(100*part/whole, 100-x)})
}

// share is one named count among others.
type share struct {
	Class string
	Count int
}

// divide returns a full meter of the counts that are not zero, and those counts.
func divide(shares ...share) (meter, []share) {
	shares = slices.DeleteFunc(shares, func(s share) bool { return s.Count <= 0 })
	var whole int
	for _, s := range shares {
		whole += s.Count
	}
	var m meter
	for _, s := range shares {
		m.add(s.Class, count(s.Count)+" "+s.Class, float64(s.Count), float64(whole))
	}
	return m, shares
}
