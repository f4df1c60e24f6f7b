// Package jsonlines reads files that hold one JSON value a line and that are only ever appended to.
package jsonlines

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Reader decodes a file line by line. It ignores a last line that has no newline, since its writer
// is still at work or died before it had finished.
type Reader struct {
	input          *bufio.Reader
	number, offset int
	err            error
}

// NewReader returns a reader that starts at input's present position.
func NewReader(input io.Reader) *Reader { return &Reader{input: bufio.NewReaderSize(input, 64<<10)} }

// Next decodes the next line into value, which is a pointer. It reports false from the end of the
// input, or the first error, onwards.
func (r *Reader) Next(value any) bool {
	if r.err != nil {
		return false
	}
	var line []byte
	if line, r.err = r.input.ReadBytes('\n'); r.err != nil {
		return false
	}
	r.number++
	if err := json.Unmarshal(line, value); err != nil {
		r.err = fmt.Errorf("line %d is damaged: %w", r.number, err)
		return false
	}
	r.offset += len(line)
	return true
}

// Offset returns the number of bytes in the lines decoded so far.
func (r *Reader) Offset() int { return r.offset }

// Err returns what stopped Next, or nil if that was the end of the input.
func (r *Reader) Err() error {
	if errors.Is(r.err, io.EOF) {
		return nil
	}
	return r.err
}

// CheckVersion refuses a file whose first line gives no version, or one after the newest known.
func CheckVersion(found, newest int) error {
	switch {
	case found < 1:
		return errors.New("it does not start with a version")
	case found > newest:
		return fmt.Errorf("it has version %d, and this bobbin reads up to %d; use a newer one", found, newest)
	}
	return nil
}
