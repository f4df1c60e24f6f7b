package yarn

import (
	"context"
	"time"

	"github.com/bobbin/bobbin/internal/clock"
)

const shortestPollPause, longestPollPause = 10 * time.Millisecond, 500 * time.Millisecond

// poll calls check until it reports true or fails, to wait for a change that YARN does not announce.
// The pause is a tenth of the time waited so far. So a short wait ends promptly, and a long one costs
// the resource manager two calls a second.
func poll(ctx context.Context, check func() (done bool, err error)) error {
	return pollPaced(ctx, func(waited time.Duration) time.Duration { return waited / 10 }, check)
}

func pollPaced(ctx context.Context, pause func(waited time.Duration) time.Duration, check func() (done bool, err error)) error {
	for began := time.Now(); ; {
		if done, err := check(); done || err != nil {
			return err
		}
		if err := clock.Sleep(ctx, min(max(pause(time.Since(began)), shortestPollPause), longestPollPause)); err != nil {
			return err
		}
	}
}

// A progressPace shortens the pauses of a poll as an application's progress nears its end, so that the
// end is seen soon after it comes.
type progressPace struct {
	first, latest float64
	// movedAt is how long the wait had lasted when the progress last moved.
	movedAt time.Duration
}

func (p *progressPace) pause(waited time.Duration, progress float64) time.Duration {
	if progress != p.latest {
		p.latest, p.movedAt = progress, waited
	}
	expected := waited
	if progress > p.first {
		left := min((1-progress)/(progress-p.first), 1)
		// An end that is overdue may be far off.
		expected = max(time.Duration(left*float64(waited)), waited-p.movedAt)
	}
	// A queue of tasks is nearly done again and again, for as long as it lives.
	return max(expected/10, waited/100)
}
