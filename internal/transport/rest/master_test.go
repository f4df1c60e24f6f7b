package rest

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAListMovedOutSharesNothingWithTheNextReply(t *testing.T) {
	array := []string{"a", "b", "left by a reply that broke off"}
	moved, emptied := moveOut(array[:2])
	assert.Equal(t, []string{"a", "b"}, moved)
	assert.Empty(t, emptied)
	assert.Equal(t, []string{"", "", ""}, emptied[:cap(emptied)])

	moved, _ = moveOut(emptied)
	assert.Nil(t, moved)
}
