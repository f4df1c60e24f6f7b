package inputs

import (
	"bufio"
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// This file finds a table's separator and header, from the start of its text. Every later row is checked
// against them, so a row that does not fit is an error and never another kind of task.

// These bound the start of the text.
const (
	sampleBytes = 512 << 10
	sampleRows  = 200
	maxTitles   = 20
)

var (
	// separatorLine is how a file tells Excel its separator.
	separatorLine = lazyregexp.New(`^"?(?i:sep)=([\t -/:-@|~^])"?[,;\t ]*(?:\r|\n|$)`)
	decimalComma  = lazyregexp.New(`^\s*[-+]?\d[\d. \x{a0}\x{202f}]*,\d+([eE][-+]?\d+)?\s*%?\s*$`)
)

// A layout is one way to read the start of a table.
type layout struct {
	separator byte
	// declared means that the file names its separator.
	declared bool
	titles   []row
	header   row
	below    []row
}

// findLayout chooses among the separators. Whole says that start is all of the text.
func findLayout(start []byte, whole bool) (layout, error) {
	candidates, declared := separators, separatorLine().FindSubmatch(start)
	if declared != nil {
		candidates = string(declared[1])
	}
	sample := func(separator byte) []row { return sampleOf(start, whole, separator, declared != nil) }
	var wide, narrow []layout
	for _, separator := range []byte(candidates) {
		rows := sample(separator)
		if at := headerAmong(rows); at >= 0 {
			wide = append(wide, layout{separator, declared != nil, rows[:at], rows[at], rows[at+1:]})
		} else if len(rows) > 0 && (len(rows[0].cells) > 1 || declared != nil) {
			// The table has one column, though it may have empty ones beside it.
			narrow = append(narrow, layout{separator: separator, header: rows[0], below: rows[1:]})
		}
	}
	slices.SortStableFunc(wide, func(a, b layout) int { return cmp.Compare(a.header.line, b.header.line) })
	isPadded := slices.ContainsFunc(narrow, func(l layout) bool { return len(l.below) > 0 && !slices.ContainsFunc(l.below, row.isSingle) })
	wide = slices.DeleteFunc(wide, func(l layout) bool { return l.splitsValues() || isPadded && len(l.titles) > 0 })
	fitting := slices.DeleteFunc(slices.Clone(wide), func(l layout) bool { return !l.fits() })
	if len(fitting) > 1 && fitting[0].header.line == fitting[1].header.line && fitting[0].separator != '\t' {
		return layout{}, faultAt(fitting[0].header.line, "both %q and %q could separate the columns; say which with a first line such as sep=%c",
			fitting[0].separator, fitting[1].separator, fitting[0].separator)
	}
	// A layout that does not fit is still the best for saying which row is wrong.
	if all := slices.Concat(fitting, wide, narrow); len(all) > 0 {
		return all[0], nil
	}
	rows := sample(noSeparator)
	if len(rows) == 0 {
		return layout{}, nil
	}
	return layout{separator: noSeparator, header: rows[0], below: rows[1:]}, nil
}

// sampleOf returns the first rows. It stops at one that is too long, which is reported when it is read again.
func sampleOf(start []byte, whole bool, separator byte, declared bool) (rows []row) {
	reader := rowReader{text: bufio.NewReaderSize(bytes.NewReader(start), rowWindow), separator: separator}
	for len(rows) < sampleRows && (whole || reader.bytes+rowWindow <= len(start)) {
		next, err := reader.next()
		if err != nil || !whole && reader.bytes == len(start) {
			break
		}
		if !declared || next.line > 1 {
			rows = append(rows, next)
		}
	}
	return rows
}

// headerAmong returns the index of the first row that has several cells and is not a title, or -1.
func headerAmong(rows []row) int {
	if rows = rows[:min(len(rows), maxTitles+1)]; len(rows) == 0 {
		return -1
	}
	widest := slices.MaxFunc(rows, func(a, b row) int { return cmp.Compare(a.filled(), b.filled()) })
	return slices.IndexFunc(rows, func(r row) bool {
		isRemark := strings.HasPrefix(r.first(), "#") || r.isProse() && !widest.isProse()
		return r.filled() > 1 && (r.filled() == widest.filled() || !isRemark)
	})
}

// isProse reports whether a space follows each separator, as it does in a sentence.
func (r row) isProse() bool {
	rest := r.cells[1:]
	return slices.ContainsFunc(rest, cell.followsSpace) &&
		!slices.ContainsFunc(rest, func(c cell) bool { return !c.quoted && c.text != "" && !c.followsSpace() })
}

// isSpaced reports whether the spaces beside the separators were typed for looks, and belong to no value.
func (l layout) isSpaced() bool {
	return l.header.isProse() && !slices.ContainsFunc(l.below, func(r row) bool {
		return slices.ContainsFunc(r.cells[1:], func(c cell) bool { return !c.quoted && c.text != "" && !c.followsSpace() })
	})
}

// fits reports whether the first row below the header, and most of the others, reach its last name.
func (l layout) fits() bool {
	width, fitting := l.header.width(), 0
	for i, r := range l.below {
		if len(r.cells) >= width && r.width() <= width {
			fitting++
		} else if i == 0 {
			return false
		}
	}
	return !l.header.strayQuote && fitting*2 > len(l.below)
}

// isSingle reports whether the row has no separator.
func (r row) isSingle() bool { return len(r.cells) == 1 }

// width is the number of cells up to the last that is not empty.
func (r row) width() int {
	width := len(r.cells)
	for width > 0 && r.cells[width-1].isEmpty() {
		width--
	}
	return width
}

// splitsValues reports whether the separator is only a character in the values of a table that has one
// column. What this layout takes for a title is then the header.
func (l layout) splitsValues() bool {
	if len(l.titles) == 0 || l.declared || slices.ContainsFunc(l.titles, func(r row) bool { return len(r.cells) > 1 }) {
		return false
	}
	rows := append([]row{l.header}, l.below...)
	switch {
	case !slices.ContainsFunc(rows, func(r row) bool { return len(r.cells) > 1 && !decimalComma().MatchString(r.text) }):
		return true
	case l.separator == '\t' || l.hasNumbersUnderNames():
		return false
	case l.header.isProse():
		return !l.fits() && (slices.ContainsFunc(l.below, row.isSingle) || len(l.below) == 0 || !l.header.isNames())
	}
	return !l.fits() && !l.header.isNames()
}
