package jsonlines

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
)

func readAll(input io.Reader) (numbers []int, lines *Reader) {
	lines = NewReader(input)
	for n := 0; lines.Next(&n); {
		numbers = append(numbers, n)
	}
	return numbers, lines
}

func TestAnUnfinishedLastLineIsLeftForLater(t *testing.T) {
	numbers, lines := readAll(strings.NewReader("1\n22\n33"))
	assert.Equal(t, []int{1, 22}, numbers)
	assert.Equal(t, len("1\n22\n"), lines.Offset())
	assert.NoError(t, lines.Err())
}

func TestReadingStopsAtTheFirstFault(t *testing.T) {
	numbers, lines := readAll(strings.NewReader("1\n{\n3\n"))
	assert.Equal(t, []int{1}, numbers)
	assert.ErrorContains(t, lines.Err(), "line 2 is damaged")
	assert.False(t, lines.Next(new(int)))

	broken := errors.New("disk gone")
	_, lines = readAll(iotest.ErrReader(broken))
	assert.ErrorIs(t, lines.Err(), broken)
}

func TestCheckVersion(t *testing.T) {
	assert.NoError(t, CheckVersion(1, 2))
	assert.NoError(t, CheckVersion(2, 2))
	assert.ErrorContains(t, CheckVersion(3, 2), "version 3")
	assert.ErrorContains(t, CheckVersion(0, 2), "does not start with a version")
}
