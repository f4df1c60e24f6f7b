package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSpanNeedsEveryTask(t *testing.T) {
	seconds, err := span("11.5\n10\n12.25\n11\n", 4)
	require.NoError(t, err)
	assert.Equal(t, 2.25, seconds)
	_, err = span("10\n11\n", 4)
	assert.Error(t, err)
}
