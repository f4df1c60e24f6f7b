package skeinpb

import "time"

// Millis returns a time as the messages hold it, with 0 for none.
func Millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}
