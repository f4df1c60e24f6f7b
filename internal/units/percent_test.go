package units

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTheWholeIsAHundredPercent(t *testing.T) {
	for fraction, want := range map[float64]string{
		0: "0%", 0.009: "0%", 0.29: "29%", float64(float32(0.29)): "29%", 1999.0 / 2000: "99%", 1 - 1e-9: "99%", 1: "100%",
	} {
		assert.Equal(t, want, Percent(fraction), fraction)
	}
}
