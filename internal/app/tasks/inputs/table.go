package inputs

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bobbin/bobbin/internal/app/spec"
)

// ReadTable is Read for a table with a header. Each shipped line is a row, as a JSON object from
// variable to value. Its keys are sorted, so that it does not depend on how the file was saved. The
// columns are those variables, in the file's order.
func ReadTable(path string) (file *os.File, tasks int, columns []string, err error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxInputsBytes {
		return nil, 0, nil, fmt.Errorf("%s is over the limit of %d MiB", path, maxInputsBytes>>20)
	}
	file, err = ship(path, func(to *bufio.Writer, from io.Reader) (err error) {
		tasks, columns, err = copyRows(to, from)
		if fault, is := errors.AsType[*tableFault](err); is {
			fault.path = path
		}
		return err
	})
	return file, tasks, columns, err
}

// Variables returns a shipped row as NAME=value entries, in the order of their names.
func Variables(line []byte) ([]string, error) {
	var values map[string]string
	if err := json.Unmarshal(line, &values); err != nil {
		return nil, fmt.Errorf("reading a table's row: %w", err)
	}
	entries := make([]string, 0, len(values))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		entries = append(entries, name+"="+values[name])
	}
	return entries, nil
}

// A tableFault is what is wrong with a line of a table or, if line is 0, with all of it.
type tableFault struct {
	path    string
	line    int
	message string
}

func faultAt(line int, format string, args ...any) error {
	return &tableFault{line: line, message: fmt.Sprintf(format, args...)}
}

func (f *tableFault) Error() string {
	if f.line == 0 {
		return f.path + " " + f.message
	}
	return fmt.Sprintf("%s:%d: %s", f.path, f.line, f.message)
}

// The files of spreadsheets start as a zip archive or as an OLE document does.
var workbookStarts = []string{"PK\x03\x04", "\xd0\xcf\x11\xe0"}

func copyRows(to io.Writer, from io.Reader) (tasks int, columns []string, err error) {
	text := bufio.NewReaderSize(from, sampleBytes)
	start, err := text.Peek(sampleBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, nil, err
	}
	if slices.ContainsFunc(workbookStarts, func(mark string) bool { return bytes.HasPrefix(start, []byte(mark)) }) {
		return 0, nil, faultAt(0, `is a workbook, such as an .xlsx, or an archive; save the sheet as "CSV UTF-8"`)
	}
	found, err := findLayout(start, len(start) < sampleBytes)
	if err != nil {
		return 0, nil, err
	}
	t := &table{layout: found, rows: rowReader{text: text, separator: found.separator}}
	if err := t.readHeader(); err != nil {
		return 0, nil, err
	}
	tasks, err = t.copyTasks(to)
	return tasks, t.columns, err
}

// A table is a file that is being read.
type table struct {
	layout
	rows rowReader
	// variables has an entry for each cell of the header, and columns has those that are not empty.
	variables, columns []string
	// firstTask is the row that the others are compared with.
	firstTask row
}

// next returns the next row that is not empty, or io.EOF.
func (t *table) next() (row, error) {
	r, err := t.rows.next()
	switch {
	case t.rows.bytes > maxInputsBytes:
		return r, faultAt(0, "is over the limit of %d MiB", maxInputsBytes>>20)
	case errors.Is(err, errLongRow):
		return r, longRow(r)
	case err != nil:
		return r, err
	case utf8.ValidString(r.text) && !strings.Contains(r.text, "\x00"):
		return r, nil
	}
	lines := strings.Split(r.text, "\n")
	if at := slices.IndexFunc(lines, func(line string) bool { return !utf8.ValidString(line) }); at >= 0 {
		return r, faultAt(r.line+at, `the line is not UTF-8; save the file as UTF-8, which Excel calls "CSV UTF-8"`)
	}
	return r, faultAt(r.line, "the row holds a NUL byte, which no variable can; save the file as UTF-8 text")
}

func longRow(r row) error {
	return faultAt(r.line, "the row is over the limit of %d KiB, counting the names of its columns", maxLineBytes>>10)
}

// readHeader reads past the titles and the header.
func (t *table) readHeader() (err error) {
	for r := (row{}); r.line < t.header.line || t.header.line == 0; {
		if r, err = t.next(); errors.Is(err, io.EOF) {
			return faultAt(0, "is empty; it needs a header, and a row for each task")
		} else if err != nil {
			return err
		} else if t.header.line == 0 && t.rows.bytes+rowWindow > sampleBytes {
			return faultAt(r.line, "too many empty rows come before the header; remove them")
		}
	}
	if err := cmp.Or(t.checkQuotes(t.header), t.checkHeader()); err != nil {
		return err
	}
	t.variables, err = variablesOf(t.header)
	t.columns = slices.DeleteFunc(slices.Clone(t.variables), func(name string) bool { return name == "" })
	return err
}

func (t *table) copyTasks(to io.Writer) (tasks int, _ error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	sums := totals{columns: make([]columnTotal, len(t.columns))}
	values, spaced := make(map[string]string, len(t.columns)), t.isSpaced()
	for written := 0; ; tasks++ {
		r, err := t.nextTask()
		switch {
		case errors.Is(err, io.EOF) && tasks == 0:
			return 0, faultAt(t.header.line, "the table has no tasks, since no row follows this header%s", t.ifOneColumn())
		case errors.Is(err, io.EOF):
			return tasks, sums.lastFault
		case err != nil:
			return 0, err
		case tasks == spec.MaxTasks:
			return 0, faultAt(0, "has more than %d tasks", spec.MaxTasks)
		}
		for i, c := range r.cells {
			if values[t.columns[i]] = c.text; spaced && !c.quoted {
				values[t.columns[i]] = strings.Trim(c.text, " ")
			}
		}
		line.Reset()
		if err := cmp.Or(sums.add(r), encoder.Encode(values)); err != nil {
			return 0, err
		}
		if written += line.Len(); line.Len() > maxLineBytes+len("\n") {
			return 0, longRow(r)
		} else if written > maxInputsBytes {
			return 0, faultAt(0, "is over the limit of %d MiB, counting the names of its columns in each row", maxInputsBytes>>20)
		}
		if _, err := to.Write(line.Bytes()); err != nil {
			return 0, err
		}
	}
}

// nextTask returns the next row, with the cells of the named columns only. It passes over a repeat of the
// header, which files that were joined have.
func (t *table) nextTask() (row, error) {
	r, err := t.next()
	for ; err == nil && r.hasNamesOf(t.header); r, err = t.next() {
		for i, c := range r.cells {
			if len(t.columns) == 1 || c.trimmed() != t.header.at(i).trimmed() {
				return r, faultAt(r.line, "this row has the names of the header on line %d; remove it, and put any rows below it in that header's order", t.header.line)
			}
		}
	}
	if err != nil {
		return r, err
	}
	if t.firstTask.line == 0 {
		t.firstTask = r
	}
	if err := cmp.Or(t.checkQuotes(r), t.checkWidth(r)); err != nil {
		return r, err
	}
	named := make([]cell, 0, len(t.columns))
	for i, variable := range t.variables {
		if variable != "" {
			named = append(named, r.cells[i])
		}
	}
	r.cells = named
	return r, nil
}

// checkQuotes reports a quote that may have joined cells or rows. Programs that write tabs often quote
// nothing, so there a stray quote is text. So is a pair of them in a table of one column.
func (t *table) checkQuotes(r row) error {
	isText := t.separator == '\t' || t.separator == noSeparator && strings.Count(r.text, `"`)%2 == 0
	if r.strayQuote && !isText {
		return faultAt(r.line, `a cell starts with a quote but does not end with one; close it, and write "" for a quote within quotes`)
	}
	if t.separator != '\t' || !strings.Contains(r.text, "\n") {
		return nil
	}
	for line := range strings.SplitSeq(r.text, "\n") {
		if tabs := strings.Count(line, "\t"); tabs == 0 || tabs != len(t.header.cells)-1 {
			return nil
		}
	}
	return faultAt(r.line, "a quote here joins lines that each look like a row; save the table with commas, which leaves no doubt")
}

// checkWidth reports a row whose values may not be under their names.
func (t *table) checkWidth(r row) error {
	const advice = "give every row a cell for each column, and put a value that holds %q in double quotes%s"
	// Empty cells past the header's end are harmless if every row has them. In one row only, they may
	// have been pushed there by a separator within a value.
	count, first := len(r.cells), len(t.firstTask.cells)
	if count < t.header.width() || r.width() > len(t.header.cells) {
		return faultAt(r.line, "this row has %s, but the header on line %d has %d; remove any title or note, "+advice,
			cellCount(count), t.header.line, len(t.header.cells), t.separator, t.ifOneColumn())
	} else if count != first && max(count, first) > len(t.header.cells) {
		return faultAt(r.line, "this row has %s, but line %d has %d; "+advice, cellCount(count), t.firstTask.line, first, t.separator, "")
	}
	for i, c := range r.cells[:min(count, len(t.variables))] {
		if t.variables[i] == "" && !c.isEmpty() {
			return faultAt(r.line, "column %d has a value here, but no name in the header on line %d; name or remove the column or, "+
				"if line %[2]d is a title, remove that", i+1, t.header.line)
		}
	}
	return nil
}

func cellCount(n int) string {
	if n == 1 {
		return "1 cell"
	}
	return fmt.Sprintf("%d cells", n)
}
