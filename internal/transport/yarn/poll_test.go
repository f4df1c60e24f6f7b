package yarn

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestPollsQuickenAsProgressNearsItsEnd(t *testing.T) {
	var pace progressPace
	for _, step := range []struct {
		waited   time.Duration
		progress float64
		pause    time.Duration
	}{
		{time.Second, 0, 100 * time.Millisecond},
		{2 * time.Second, 0.25, 200 * time.Millisecond},
		{3 * time.Second, 0.75, 100 * time.Millisecond},
		{4 * time.Second, 1, 40 * time.Millisecond},
		{7 * time.Second, 1, 300 * time.Millisecond},
		{time.Minute, 0.5, 6 * time.Second},
		{100 * time.Second, 1, time.Second},
	} {
		assert.InDelta(t, step.pause, pace.pause(step.waited, step.progress), float64(time.Microsecond), step)
	}
}
