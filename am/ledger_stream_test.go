package am

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCountsAndReleasesTakeTurnsWhileGrantsStreamIn(t *testing.T) {
	l := newLedger(testAttempt, recordTo(new([]string)))
	l.stream.least = 2
	for range 10 {
		l.request(sized(128, 1))
	}
	// exchange sends a heartbeat, and releases each container of its reply.
	exchange := func(sequences ...int64) (counts []int, releases int) {
		request := l.heartbeat()
		l.accepted(testTime, grantOf(1, sequences...))
		for _, sequence := range sequences {
			l.release(l.held[idOf(sequence)])
		}
		for _, ask := range request.Asks {
			counts = append(counts, ask.Count)
		}
		return counts, len(request.Release)
	}
	for i, step := range []struct {
		granted  []int64
		counts   []int
		releases int
	}{
		{[]int64{1, 2, 3}, []int{10}, 0},
		{[]int64{4}, []int{7}, 0},
		{[]int64{5, 6}, nil, 4},
		{nil, []int{4}, 0},
		{[]int64{7}, nil, 2},
		{nil, []int{3}, 1}, // The stream has ended.
	} {
		counts, releases := exchange(step.granted...)
		assert.Equal(t, step.counts, counts, i)
		assert.Equal(t, step.releases, releases, i)
	}
}
