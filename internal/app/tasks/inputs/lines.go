package inputs

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var errTooLong = fmt.Errorf("is over the limit of %d KiB", maxLineBytes>>10)

// Check says why a text cannot be an enqueued task's input, in words that follow its name. The rules are
// those for a line of a file. It must also be UTF-8, since it travels as JSON.
func Check(input string) error {
	switch {
	case len(input) > maxLineBytes:
		return errTooLong
	case strings.Contains(input, "\x00"):
		return errors.New("holds a NUL byte")
	case strings.Contains(input, "\n"):
		return errors.New("holds a newline")
	case strings.Contains(input, "\r"):
		return errors.New("holds a carriage return")
	case strings.TrimSpace(input) == "":
		return errors.New("is blank")
	case !utf8.ValidString(input):
		return errors.New("is not UTF-8 text")
	}
	return nil
}

// Lines yields the inputs in a stream, each as soon as its line has ended. It reads the stream as Read
// does a file, and stops with an error at a line that fails Check.
func Lines(stream io.Reader) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		lines := bufio.NewScanner(withoutMark(stream))
		lines.Buffer(nil, maxLineBytes+len("\r\n"))
		number := 1
		for ; lines.Scan(); number++ {
			line := lines.Text()
			if lines.Err() != nil {
				break // The stream has failed, so this may be only the start of a line.
			}
			if strings.TrimSpace(line) == "" {
				continue
			}
			if err := Check(line); err != nil {
				yield("", fmt.Errorf("line %d %w", number, err))
				return
			}
			if !yield(line, nil) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield("", fmt.Errorf("line %d %w", number, errTooLong))
		} else if err != nil {
			yield("", err)
		}
	}
}

// withoutMark drops a byte order mark, and turns UTF-16 into UTF-8. The decoder waits for three bytes,
// which would hold back a first line of one character, so it is not given a stream that starts with ASCII.
func withoutMark(stream io.Reader) io.Reader {
	buffered := bufio.NewReader(stream)
	if first, err := buffered.Peek(1); err == nil && first[0] < utf8.RuneSelf {
		return buffered
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
}
