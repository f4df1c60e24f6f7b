package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARowMustBeatEveryPeer(t *testing.T) {
	assert.Equal(t, "| time | 2 s | 14 s (7.00x) | 20 s (10.00x) | 7x: met |", row{"time", "%.0f s", []float64{2, 14, 20}, 7}.String())
	assert.Equal(t, "| time | 2 s | 20 s (10.00x) | 13 s (6.50x) | 7x: MISSED |", row{"time", "%.0f s", []float64{2, 20, 13}, 7}.String())
}

func TestSpanNeedsEveryTask(t *testing.T) {
	seconds, err := span("11.5\n10\n12.25\n11\n", 4)
	require.NoError(t, err)
	assert.Equal(t, 2.25, seconds)
	_, err = span("10\n11\n", 4)
	assert.Error(t, err)
}
