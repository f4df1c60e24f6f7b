package clock_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/clock"
)

func TestSleepEndsWithItsTimeOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cause, began := errors.New("out of time"), time.Now()
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Hour, cause)
		defer cancel()

		assert.NoError(t, clock.Sleep(ctx, time.Minute))
		assert.Equal(t, time.Minute, time.Since(began))

		assert.ErrorIs(t, clock.Sleep(ctx, 2*time.Hour), cause)
		assert.Equal(t, time.Hour, time.Since(began))
	})
}
