package kv

import (
	"bytes"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/records"
)

func TestStoreKeepsWithinItsLimits(t *testing.T) {
	s, err := New(nil)
	require.NoError(t, err)
	value := bytes.Repeat([]byte("v"), api.MaxValueBytes-1)
	for _, key := range "0123456789abcdefa" { // The last one overwrites.
		err = s.Put(string(key), value)
		require.NoError(t, err)
	}
	err = s.Put("g", nil)
	require.ErrorIs(t, err, records.ErrTooLarge)
	s.Delete("a")
	for i := len(s.values); i < api.MaxKeys; i++ {
		err = s.Put("k"+strconv.Itoa(i), nil)
		require.NoError(t, err)
	}
	err = s.Put("one more", nil)
	assert.ErrorContains(t, err, "limit of 100000 keys")
}
