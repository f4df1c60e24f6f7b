package writable

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestIntegersAtEachBoundary(t *testing.T) {
	for n, encoded := range map[int64]string{
		0: "\x00", 127: "\x7f", -112: "\x90", 128: "\x8f\x80", 256: "\x8e\x01\x00", -113: "\x87\x70", -257: "\x86\x01\x00",
		math.MaxInt64: "\x88\x7f\xff\xff\xff\xff\xff\xff\xff", math.MinInt64: "\x80\x7f\xff\xff\xff\xff\xff\xff\xff",
	} {
		assert.Equal(t, []byte(encoded), AppendInt(nil, n), "%d", n)
		d := NewDecoder([]byte(encoded))
		assert.Equal(t, n, d.Int())
		assert.NoError(t, d.Err())
	}
}

func TestImpossibleLengthsFail(t *testing.T) {
	for _, length := range []int64{-1, 4, math.MaxInt64} {
		d := NewDecoder(append(AppendInt(nil, length), "abc"...))
		assert.Nil(t, d.Bytes())
		assert.Error(t, d.Err(), "%d", length)
	}
}
