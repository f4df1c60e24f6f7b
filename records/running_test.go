package records

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARetryThatNoNodeWouldHonourIsRefused(t *testing.T) {
	validate := func(retry Retry) error { return Launch{Command: []string{"true"}, Retry: retry}.Validate() }
	for _, retry := range []Retry{{}, {Max: RetryForever}, {Max: 3, ExitCodes: []ExitStatus{1, 255}, DelaySeconds: 5, WindowSeconds: 3600}} {
		assert.NoError(t, validate(retry), retry)
	}
	for _, retry := range []Retry{
		{Max: -2}, {DelaySeconds: 5}, {ExitCodes: []ExitStatus{1}}, {Max: 1, DelaySeconds: -1}, {Max: 1, WindowSeconds: math.MaxInt32},
		{Max: 1, ExitCodes: []ExitStatus{0}}, {Max: 1, ExitCodes: []ExitStatus{143}}, {Max: 1, ExitCodes: []ExitStatus{ExitPreempted}},
	} {
		assert.ErrorIs(t, validate(retry), ErrInvalid, retry)
	}
}
