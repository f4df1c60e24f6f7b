package retry

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

var errAway = errors.New("away")

// secondsOfTries runs a call that returns each of results in turn, and errAway after them.
func secondsOfTries(ctx context.Context, policy Policy, results ...error) (seconds []int, err error) {
	began := time.Now()
	err = policy.Do(ctx, func() error {
		if seconds = append(seconds, int(time.Since(began).Seconds())); len(seconds) <= len(results) {
			return results[len(seconds)-1]
		}
		return errAway
	})
	return seconds, err
}

func TestPolicy(t *testing.T) {
	final := errors.New("final")
	for name, test := range map[string]struct {
		limit   time.Duration
		results []error
		seconds []int
		err     error
	}{
		"the last try is at the deadline": {13 * time.Second, nil, []int{0, 1, 3, 7, 11, 13}, errAway},
		"success ends it":                 {0, []error{errAway, nil}, []int{0, 1}, nil},
		"a lasting fault ends it":         {0, []error{errAway, final}, []int{0, 1}, final},
		"a negative limit is one try":     {-1, nil, []int{0}, errAway},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				notified := 0
				policy := Policy{First: time.Second, Longest: 4 * time.Second, For: test.limit, While: Is(errAway), Notify: func(error) { notified++ }}
				seconds, err := secondsOfTries(t.Context(), policy, test.results...)
				assert.Equal(t, test.seconds, seconds)
				assert.Equal(t, test.err, err)
				assert.Equal(t, len(seconds)-1, notified)
			})
		})
	}
}

func TestAnEndedContextKeepsTheLastFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err := secondsOfTries(ctx, Policy{First: time.Second, Longest: time.Minute})
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorIs(t, err, errAway)
	})
}
