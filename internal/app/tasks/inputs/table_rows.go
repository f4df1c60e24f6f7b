package inputs

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"unicode"
)

// This file splits a table's text into rows and cells. Package csv cannot do it here: it does not end a
// line at a lone CR, bound a row's size, or say which cells were quoted.

// noSeparator stands for the separator of a table that has one column. No row may hold a NUL byte.
const noSeparator = 0

// separators are those that a table may use without saying so.
const separators = "\t;,|"

// errLongRow means that a row does not end within the limit for a line.
var errLongRow = errors.New("the row is too long")

type cell struct {
	text   string
	quoted bool
}

// trimmed is the text without the spaces and the invisible marks around it.
func (c cell) trimmed() string {
	return strings.TrimFunc(c.text, func(char rune) bool { return unicode.IsSpace(char) || char == '\ufeff' || char == '\u200b' })
}

func (c cell) isEmpty() bool { return c.trimmed() == "" }

// followsSpace reports whether a space was written between the separator and the cell.
func (c cell) followsSpace() bool { return !c.quoted && strings.HasPrefix(c.text, " ") }

type row struct {
	// line is the number of the row's first line, and text is all of the row as it was written.
	line  int
	text  string
	cells []cell
	// strayQuote means that a cell starts with a quote that does not end it. That cell is kept as written.
	strayQuote bool
	// afterGap means that an empty row comes just before this one.
	afterGap bool
}

// filled counts the cells that are not empty.
func (r row) filled() (n int) {
	for _, c := range r.cells {
		if !c.isEmpty() {
			n++
		}
	}
	return n
}

// at returns a cell, which is empty if the row ends before it.
func (r row) at(column int) cell {
	if column >= len(r.cells) {
		return cell{}
	}
	return r.cells[column]
}

// first returns the text of the first cell that has any.
func (r row) first() string {
	for _, c := range r.cells {
		if !c.isEmpty() {
			return c.trimmed()
		}
	}
	return ""
}

// rowReader reads the rows that are not empty.
type rowReader struct {
	// text has a buffer of at least rowWindow bytes.
	text      *bufio.Reader
	separator byte
	// lines and bytes count what has been read.
	lines, bytes int
}

// rowWindow holds the longest row and its line end.
const rowWindow = maxLineBytes + len("\r\n")

// next returns io.EOF after the last row, and also once more than maxInputsBytes have been read.
func (r *rowReader) next() (row, error) {
	for afterGap := false; r.bytes <= maxInputsBytes; afterGap = true {
		window, err := r.text.Peek(rowWindow)
		if len(window) == 0 || err != nil && !errors.Is(err, io.EOF) {
			return row{}, err
		}
		if blank := len(window) - len(bytes.TrimLeft(window, "\r\n")); blank > 2 {
			// A long run of line ends is passed at once, up to a place that is not within a CRLF.
			if blank--; window[blank-1] == '\r' && window[blank] == '\n' {
				blank--
			}
			r.lines, r.bytes = r.lines+strings.Count(withLineFeeds(window[:blank]), "\n"), r.bytes+blank
			_, _ = r.text.Discard(blank) // These bytes are in the buffer.
			continue
		}
		next, length := splitRow(window, r.separator)
		next.line, next.afterGap = r.lines+1, afterGap
		if length > maxLineBytes {
			return next, errLongRow
		}
		next.text = withLineFeeds(window[:length])
		if bytes.HasPrefix(window[length:], []byte("\r\n")) {
			length++
		}
		length, _ = r.text.Discard(min(length+1, len(window))) // These bytes are in the buffer.
		r.lines, r.bytes = r.lines+1+strings.Count(next.text, "\n"), r.bytes+length
		if next.filled() > 0 && (r.separator != noSeparator || strings.Trim(next.text, separators+" ") != "") {
			return next, nil
		}
	}
	return row{}, io.EOF
}

// splitRow returns the cells of the row that text starts with, and its length without the line end.
func splitRow(text []byte, separator byte) (r row, length int) {
	endsCell := func(at int) bool {
		return at == len(text) || text[at] == '\n' || text[at] == '\r' || text[at] == separator && separator != noSeparator
	}
	afterSpaces := func(at int) int {
		for !endsCell(at) && text[at] == ' ' && separator != '\t' && separator != noSeparator {
			at++
		}
		return at
	}
	for start := 0; ; start = length + 1 {
		var next cell
		if open := afterSpaces(start); open < len(text) && text[open] == '"' {
			if end := closingQuote(text, open); end >= 0 && endsCell(afterSpaces(end+1)) {
				next, length = cell{strings.ReplaceAll(withLineFeeds(text[open+1:end]), `""`, `"`), true}, afterSpaces(end+1)
			} else {
				r.strayQuote = true
			}
		}
		if !next.quoted {
			for length = start; !endsCell(length); {
				length++
			}
			next.text = string(text[start:length])
		}
		if r.cells = append(r.cells, next); length == len(text) || text[length] != separator {
			return r, length
		}
	}
}

// closingQuote finds the first quote after the opening one that is not doubled, or returns -1.
func closingQuote(text []byte, open int) int {
	for at := open + 1; ; at += 2 {
		distance := bytes.IndexByte(text[at:], '"')
		if distance < 0 {
			return -1
		}
		if at += distance; at+1 == len(text) || text[at+1] != '"' {
			return at
		}
	}
}

// withLineFeeds makes a line break within a cell the same whichever system saved the file.
func withLineFeeds(text []byte) string {
	return strings.ReplaceAll(strings.ReplaceAll(string(text), "\r\n", "\n"), "\r", "\n")
}
