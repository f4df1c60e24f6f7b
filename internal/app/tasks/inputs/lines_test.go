package inputs

import (
	"errors"
	"io"
	"iter"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func streamed(stream io.Reader) (lines []string, _ error) {
	for line, err := range Lines(stream) {
		if err != nil {
			return lines, err
		}
		lines = append(lines, line)
	}
	return lines, nil
}

func TestAStreamGivesTheInputsThatAFileWould(t *testing.T) {
	for _, text := range []string{"a\n b \n", "\ufeffa\r\n\r\n b ", "\xff\xfea\x00\r\x00\n\x00b\x00", "é\n \n" + strings.Repeat("x", maxLineBytes) + "\r\n"} {
		lines, err := streamed(iotest.HalfReader(strings.NewReader(text)))
		require.NoError(t, err)
		assert.Equal(t, linesOf(t, text), lines)
	}
}

func TestEvenTheShortestLineComesAtOnce(t *testing.T) {
	reader, writer := io.Pipe()
	defer writer.Close()
	go func() { _, _ = io.WriteString(writer, "1\n") }()
	next, stop := iter.Pull2(Lines(reader))
	defer stop()
	line, err, _ := next()
	require.NoError(t, err)
	assert.Equal(t, "1", line)
}

func TestAStreamStopsAtItsFirstFault(t *testing.T) {
	for want, rest := range map[string]io.Reader{
		"line 3 holds a NUL byte":  strings.NewReader("\x00\nlater\n"),
		"line 3 is not UTF-8":      strings.NewReader("caf\xe9\n"),
		"line 3 is over the limit": strings.NewReader(strings.Repeat("x", 3*maxLineBytes)),
		"broke":                    io.MultiReader(strings.NewReader("half a li"), iotest.ErrReader(errors.New("broke"))),
	} {
		lines, err := streamed(io.MultiReader(strings.NewReader("good\n\n"), rest))
		assert.Equal(t, []string{"good"}, lines)
		assert.ErrorContains(t, err, want)
	}
}
