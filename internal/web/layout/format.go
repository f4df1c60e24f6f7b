package layout

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	sizes "github.com/docker/go-units"

	"github.com/bobbin/bobbin/internal/plaintext"
	"github.com/bobbin/bobbin/records"
)

// Count groups a number's digits in threes.
func Count[Number int | int64](n Number) string {
	digits := strconv.FormatInt(int64(n), 10)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func memory(mib int64) string {
	return sizes.CustomSize("%.4g %s", float64(mib), 1024, []string{"MiB", "GiB", "TiB", "PiB"})
}

// amount describes r with its memory rounded, since sums and fair shares are seldom round numbers.
func amount(r records.Resource) string {
	_, rest, _ := strings.Cut(r.String(), ", ")
	return memory(r.MemoryMiB) + ", " + rest
}

// limit names only the resources that a pool's minimum or maximum sets.
func limit(r records.Resource) string {
	parts := strings.Split(amount(r), ", ")
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return strings.HasPrefix(part, "0 ") }), ", ")
}

// Moment gives a time with the server's zone, which need not be the reader's.
func Moment(t time.Time) string { return t.Local().Format(time.DateTime + " MST") }

// Elapsed gives the time from start to end, as Duration does.
func Elapsed(start, end time.Time) string { return Duration(end.Sub(start)) }

// Duration gives d in its two largest units, such as "2h 05m".
func Duration(d time.Duration) string {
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

// clip shortens text that users or the cluster wrote, so that one long value cannot swamp a page. It also
// removes colour codes, since such text may quote a log.
func clip(text string) string {
	const limit = 2000
	text = plaintext.WithoutEscapes(text)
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
