package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/bobbin/bobbin/internal/app/tasks/listing"
)

// printTaskOutput keeps what a run that has not succeeded printed off standard output, where it would
// pass for a result. The exception is a task that the user has named alone.
func (c *cli) printTaskOutput(ctx context.Context, list *listing.List, wanted listing.Selection) error {
	namedOne := len(wanted.Ranges) == 1 && wanted.Ranges[0].First == wanted.Ranges[0].Last
	var lacking, resumed listing.Names
	err := list.EachOutput(ctx, func(t *listing.Task, output *listing.Output, count int) error {
		if t.State == listing.Resumed {
			resumed.Add(t)
			return nil
		}
		stdout := c.stdout
		if t.State != listing.Succeeded && (!namedOne || count > 1 || t.Container == nil) {
			if stdout = c.stderr; !wanted.Failed {
				lacking.Add(t)
			}
		}
		if output == nil {
			return nil
		}
		return errors.Join(copyTaskOutput(stdout, output.Stdout, count > 1 || stdout == c.stderr), copyTaskOutput(c.stderr, output.Stderr, count > 1))
	})
	if note := resumed.Err("An earlier application ran these tasks, and their output is in the results"); note != nil {
		fmt.Fprintln(c.stderr, note)
	}
	return errors.Join(lacking.Err("the output lacks these tasks, which have not succeeded"), err)
}

// copyTaskOutput copies a task's output. With endLine it adds a final newline if there is none,
// so that the next task's output starts on its own line.
func copyTaskOutput(w io.Writer, output *io.SectionReader, endLine bool) error {
	last := byte('\n')
	err := eachPiece(output, func(piece []byte) error {
		last = piece[len(piece)-1]
		_, err := w.Write(piece)
		return err
	})
	if err == nil && endLine && last != '\n' {
		_, err = io.WriteString(w, "\n")
	}
	return err
}

// printTasksJSON prints what c.print would for an array of the tasks, without holding the array, or
// any one task's output, in memory.
func (c *cli) printTasksJSON(ctx context.Context, list *listing.List, withOutput bool) error {
	out := jsonStream{Writer: bufio.NewWriterSize(c.stdout, pieceBytes)}
	printTask := func(t *listing.Task, output *listing.Output, _ int) error {
		return cmp.Or(out.writeTask(t, output), context.Cause(ctx))
	}
	var err error
	if withOutput {
		err = list.EachOutput(ctx, printTask)
	} else {
		err = list.Each(func(t *listing.Task) error { return printTask(t, nil, 0) })
	}
	out.end()
	return withWriteError(err, out.Flush())
}

// A jsonStream writes the elements of an indented array piece by piece.
type jsonStream struct {
	*bufio.Writer
	encoded bytes.Buffer
	begun   bool
}

// nextElement writes what comes before an element.
func (s *jsonStream) nextElement() {
	if s.begun {
		s.put(",\n  ")
	} else {
		s.put("[\n  ")
	}
	s.begun = true
}

func (s *jsonStream) end() {
	if s.begun {
		s.put("\n]\n")
	} else {
		s.put("[]\n")
	}
}

// writeTask adds a task's row, with its output if there is any.
func (s *jsonStream) writeTask(t *listing.Task, output *listing.Output) (err error) {
	s.nextElement()
	s.put(strings.TrimSuffix(string(s.encode(newTaskRow(t))), "\n  }"))
	if output != nil {
		err = cmp.Or(s.writeOutput("stdout", output.Stdout), s.writeOutput("stderr", output.Stderr))
	}
	_, writeErr := s.WriteString("\n  }")
	return cmp.Or(err, writeErr)
}

// put needs no check, because the writer returns its first failure from every later call.
func (s *jsonStream) put(text string) { _, _ = s.WriteString(text) }

// encode returns a value's JSON, which is valid until the next call.
func (s *jsonStream) encode(value any) []byte {
	s.encoded.Reset()
	encoder := json.NewEncoder(&s.encoded)
	encoder.SetIndent("  ", "  ")
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Rows and strings always have a JSON form.
	return bytes.TrimSuffix(s.encoded.Bytes(), []byte("\n"))
}

// writeOutput adds a field that holds the output as text or, if JSON would garble that, as base64.
func (s *jsonStream) writeOutput(name string, output *io.SectionReader) error {
	isText := true
	err := eachPiece(output, func(piece []byte) error {
		isText = isText && utf8.Valid(piece)
		return nil
	})
	if err != nil {
		return err
	}
	defer s.put("\"\n    }")
	fmt.Fprintf(s, ",\n    %q: {\n      ", name)
	if !isText {
		s.put(`"base64": "`)
		encoder := base64.NewEncoder(base64.StdEncoding, s)
		_, err := io.Copy(encoder, output)
		return cmp.Or(err, encoder.Close())
	}
	s.put(`"text": "`)
	return eachPiece(output, func(piece []byte) error {
		quoted := s.encode(string(piece))
		_, err := s.Write(quoted[1 : len(quoted)-1])
		return err
	})
}

const pieceBytes = 64 << 10

// eachPiece passes all of a task's output to use, in pieces that split no UTF-8 character.
func eachPiece(output *io.SectionReader, use func(piece []byte) error) error {
	buffer := make([]byte, min(output.Size(), pieceBytes+1))
	for at := int64(0); at < output.Size(); {
		piece := buffer[:min(output.Size()-at, pieceBytes+1)]
		if _, err := output.ReadAt(piece, at); err != nil {
			return err
		}
		if end := pieceBytes; len(piece) > end {
			for end > pieceBytes-utf8.UTFMax && !utf8.RuneStart(piece[end]) {
				end--
			}
			piece = piece[:end]
		}
		if err := use(piece); err != nil {
			return err
		}
		at += int64(len(piece))
	}
	return nil
}
