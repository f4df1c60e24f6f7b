// Package inputs reads a service's file of task inputs, which has one line for each task.
package inputs

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/tempfile"
)

// Limits on a file of inputs. A line must fit in an environment variable.
const (
	maxInputsBytes = 256 << 20
	maxLineBytes   = 64 << 10
)

// batchBytes is about how much is read or written at a time.
const batchBytes = 64 << 10

// ShippedName is the name under which a service's inputs are shipped to the master.
func ShippedName(service string) string { return ".bobbin-tasks-" + service }

// Read reads a user's file of inputs once, since it may be a pipe. It returns a temporary file, open
// at its start, in the form that is shipped: one line for each task, each ending in a newline. Blank
// lines make no task. Nothing else in a line is changed.
func Read(path string) (file *os.File, tasks int, err error) {
	file, err = ship(path, func(to *bufio.Writer, from io.Reader) (err error) {
		tasks, err = copyLines(to, from, path)
		return err
	})
	return file, tasks, err
}

// ship returns a temporary file, open at its start, with what convert makes of the text at path.
func ship(path string, convert func(to *bufio.Writer, from io.Reader) error) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	shipped, err := tempfile.New()
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewWriterSize(shipped, batchBytes)
	if err = convert(buffered, transform.NewReader(file, unicode.BOMOverride(transform.Nop))); err == nil {
		err = buffered.Flush()
	}
	if err == nil {
		_, err = shipped.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, shipped.Close())
	}
	return shipped, nil
}

func copyLines(to *bufio.Writer, from io.Reader, path string) (int, error) {
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, maxLineBytes+len("\r\n"))
	number, count, read := 1, 0, 0
	for ; lines.Scan() && len(lines.Bytes()) <= maxLineBytes; number++ {
		line := lines.Bytes()
		switch read += len(line) + 1; {
		case read > maxInputsBytes:
			return 0, fmt.Errorf("%s is over the limit of %d MiB", path, maxInputsBytes>>20)
		case bytes.IndexByte(line, 0) >= 0:
			return 0, fmt.Errorf("%s:%d: the line holds a NUL byte; save the file as UTF-8 text, one input per line", path, number)
		case bytes.IndexByte(line, '\r') >= 0:
			return 0, fmt.Errorf("%s:%d: the line holds a carriage return; save the file with LF or CRLF line ends", path, number)
		case len(bytes.TrimSpace(line)) == 0:
			continue
		case count == spec.MaxTasks:
			return 0, fmt.Errorf("%s has more than %d tasks", path, spec.MaxTasks)
		}
		count++
		_, _ = to.Write(line) // The next call returns the same error.
		if err := to.WriteByte('\n'); err != nil {
			return 0, err
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong) || len(lines.Bytes()) > maxLineBytes:
		return 0, fmt.Errorf("%s:%d: the line is over the limit of %d KiB", path, number, maxLineBytes>>10)
	case err != nil:
		return 0, err
	case count == 0:
		return 0, fmt.Errorf("%s has no tasks; it needs one input per line", path)
	}
	return count, nil
}
