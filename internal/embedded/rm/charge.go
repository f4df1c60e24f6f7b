package rm

import "time"

// A charge adds up what an application has held, times how long it has held it.
type charge struct {
	memorySeconds, vcoreSeconds float64
	// until is the time that has been counted so far.
	until time.Time
}

// chargeAt returns an application's charge at a time up to which its holdings have not changed.
func (a *application) chargeAt(now time.Time) charge {
	sum := a.charge
	if !sum.until.IsZero() {
		seconds := now.Sub(sum.until).Seconds()
		sum.memorySeconds += float64(a.report.Used.MemoryMiB) * seconds
		sum.vcoreSeconds += float64(a.report.Used.VCores) * seconds
	}
	sum.until = now
	return sum
}

// seconds returns the figures for a report.
func (c charge) seconds() (memory, vcores int64) {
	return int64(c.memorySeconds), int64(c.vcoreSeconds)
}
