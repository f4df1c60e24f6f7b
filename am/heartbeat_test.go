package am

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestPollsSlowWithQuietAndWithSize(t *testing.T) {
	for _, c := range []struct {
		pending     int
		quiet, want time.Duration
	}{
		{pending: 3, want: 25 * time.Millisecond},
		{pending: 30, want: 60 * time.Millisecond},
		{pending: 5000, want: 100 * time.Millisecond},
		{pending: 3, quiet: time.Minute, want: 250 * time.Millisecond},
		{pending: 0, quiet: time.Minute, want: time.Second},
	} {
		m := &Master{options: Options{Heartbeat: time.Second}, ledger: newLoadedLedger(c.pending, 1).ledger}
		assert.Equal(t, c.want, m.pause(c.quiet), "%d pending, quiet for %s", c.pending, c.quiet)
	}
}
