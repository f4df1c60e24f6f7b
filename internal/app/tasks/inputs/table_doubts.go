package inputs

import (
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// This file looks for rows that fit a table but are probably not what their place makes them: data or a
// title where the header should be, units below it, or a total at the end. None is ever left out on a
// guess. Each is an error that says how to make the file plain.

var (
	numberPattern = lazyregexp.New(`^[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?%?$`)
	digits        = lazyregexp.New(`\d+`)
	// insteadOfNumber matches the words that a sweep has among its numbers.
	insteadOfNumber = lazyregexp.New(`^(?i:none|null|nil|nan|n/?a|-?inf(inity)?|auto|default|all|full|max|unlimited|off|true|false|#.*)$`)
	// sentence matches what is too long, or has the wrong marks, to be the name of a column.
	sentence   = lazyregexp.New("^(#+ |```)|: |(\\S+\\s+){4}\\S")
	ruledLine  = lazyregexp.New(`^[\s|,;:+]*[-=]{3}[-=\s|,;:+]*$`)
	totalLabel = lazyregexp.New(`^(?i:(grand |sub-? ?)?total(s|e|es)?|sum(me|ma)?|gesamt(summe|ergebnis)?|totaal|итого|合计|合計)\s*:?$`)
)

// checkHeader reports a header that may be something else.
func (l layout) checkHeader() error {
	l.below = slices.DeleteFunc(slices.Clone(l.below), func(r row) bool { return r.hasNamesOf(l.header) })
	isPlainlyHeader := l.hasNumbersUnderNames()
	for i, c := range l.header.cells {
		name := c.trimmed()
		if numberPattern().MatchString(name) || !isPlainlyHeader && resemblesValues(l.header, l.below, i) {
			return faultAt(l.header.line, "%.40q looks like a value, so the table seems to have no header; add a first row that names the columns%s",
				name, l.ifOneColumn())
		}
	}
	switch {
	case l.titleMayBeHeader():
		title := l.titles[len(l.titles)-1]
		return faultAt(title.line, "this may be a title, or the header of one column whose values hold %q; "+
			"remove the title, or put those values in double quotes", l.separator)
	case l.header.filled() == 1 && sentence().MatchString(l.header.first()):
		return faultAt(l.header.line, "%.40q looks like a title, which a table of one column cannot have; remove it, or shorten the column's name", l.header.first())
	case len(l.below) > 0 && ruledLine().MatchString(l.below[0].text):
		return faultAt(l.below[0].line, "this row only underlines the header; remove it")
	case l.hasSecondHeader():
		return faultAt(l.below[0].line, "this row looks like a header or units, but line %d was taken as the header; "+
			"keep one row of names and remove the other or, if this is a task, move it further down", l.header.line)
	}
	return nil
}

// ifOneColumn is advice for a fault that may come of taking a lone column's name for a title.
func (l layout) ifOneColumn() string {
	if len(l.titles) == 0 || len(l.titles[0].cells) > 1 || l.declared {
		return ""
	}
	return ". If the table has one column, put the values that hold " + strconv.QuoteRune(rune(l.separator)) + " in double quotes"
}

// resemblesValues reports whether a column's name is of a kind with its values, as run1 is with run2 and
// a.txt with b.txt.
func resemblesValues(header row, below []row, column int) bool {
	name := header.at(column).trimmed()
	if name == "" {
		return false
	}
	pattern, suffix := digits().ReplaceAllString(name, "0"), path.Ext(name)
	folder, _, inFolder := strings.Cut(name, "/")
	return slices.ContainsFunc(below, func(r row) bool {
		value := r.at(column).trimmed()
		return digits().ReplaceAllString(value, "0") == pattern || len(suffix) > 1 && path.Ext(value) == suffix ||
			inFolder && strings.HasPrefix(value, folder+"/")
	})
}

// hasNamesOf reports whether the row has just the names of a header, in any order.
func (r row) hasNamesOf(header row) bool {
	names := func(r row) (names []string) {
		for _, c := range r.cells {
			if !c.isEmpty() {
				names = append(names, c.trimmed())
			}
		}
		slices.Sort(names)
		return names
	}
	first := r.first()
	return slices.ContainsFunc(header.cells, func(c cell) bool { return c.trimmed() == first }) && slices.Equal(names(r), names(header))
}

// titleMayBeHeader reports whether the table could as well have one column, whose name is the last title.
func (l layout) titleMayBeHeader() bool {
	if len(l.titles) == 0 || l.declared || l.separator == '\t' || l.hasNumbersUnderNames() {
		return false
	}
	title := l.titles[len(l.titles)-1]
	standsApart := l.header.afterGap && !l.header.isProse()
	return len(title.cells) == 1 && !standsApart && variableOf(title.first()) != "" && !sentence().MatchString(title.first())
}

func (l layout) hasNumbersUnderNames() bool {
	for i, c := range l.header.cells {
		if !c.isEmpty() && !insteadOfNumber().MatchString(c.trimmed()) && allMatch(l.below, i, numberPattern().MatchString) {
			return l.header.isNames()
		}
	}
	return false
}

// allMatch reports whether a column has values, and all of them pass a test.
func allMatch(rows []row, column int, test func(string) bool) (found bool) {
	for _, r := range rows {
		if value := r.at(column).trimmed(); value != "" {
			if found = test(value); !found {
				return false
			}
		}
	}
	return found
}

// hasSecondHeader reports whether the first row below the header has words wherever the rest have
// numbers, or has names and is set apart from the header.
func (l layout) hasSecondHeader() bool {
	if len(l.below) < 2 {
		return false
	}
	second, rest := l.below[0], l.below[1:]
	isTyped := numberPattern().MatchString
	if l.header.filled() == 1 && strings.Contains(l.header.first(), " ") {
		isTyped = func(value string) bool { return numberPattern().MatchString(value) || strings.ContainsAny(value, "./") }
	}
	overNumbers, overText := 0, 0
	for i, c := range second.cells {
		value := c.trimmed()
		switch {
		case value == "":
		case isTyped(value) || insteadOfNumber().MatchString(value) || resemblesValues(second, rest, i):
			return false
		case allMatch(rest, i, isTyped) && !strings.ContainsFunc(value, unicode.IsDigit):
			overNumbers++
		default:
			overText++
		}
	}
	isNames := second.isNames() && second.filled() >= l.header.filled()
	isApart := second.afterGap && !rest[0].afterGap || strings.HasPrefix(l.header.first(), "# ")
	// One number below a word is too little to go by, unless other columns agree.
	isOverNumbers := overNumbers*len(rest) > 1
	return isOverNumbers && (overText == 0 || isNames) || isNames && isApart
}

// totals follows a table's columns, to notice a row that sums them up or is a note below them.
type totals struct {
	rows    int
	columns []columnTotal
	// lastFault is what is wrong with the latest row if no other follows it.
	lastFault error
}

type columnTotal struct {
	sum               float64
	hasText, hasEmpty bool
}

// add takes a row whose cells are the named ones only.
func (t *totals) add(r row) error {
	hasGap, hasSum := false, false
	for i, c := range r.cells {
		column, text := &t.columns[i], c.trimmed()
		if text == "" {
			hasGap, column.hasEmpty = hasGap || !column.hasEmpty && t.rows > 0, true
		} else if !column.hasText {
			value, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
			hasSum = hasSum || err == nil && t.rows > 1 && value != 0 && math.Abs(value-column.sum) <= 1e-6*math.Abs(value)
			column.sum, column.hasText = column.sum+value, err != nil
		}
	}
	const advice = "remove it or, if it is a task, make it the first row"
	label := r.first()
	isLabelled := t.rows > 0 && totalLabel().MatchString(label)
	// A sweep may well have the value "sum" or "total", so a word in lower case needs more to go on.
	isCapital := isLabelled && label != strings.ToLower(label)
	switch t.lastFault = nil; {
	case isCapital && (hasGap || hasSum):
		return faultAt(r.line, "this row looks like a total; "+advice)
	case isCapital && !strings.EqualFold(label, "sum") || isLabelled && (hasGap || hasSum) || hasGap && hasSum && t.rows > 2:
		t.lastFault = faultAt(r.line, "this row looks like a total; "+advice)
	case hasGap && r.filled() == 1 && r.afterGap && !numberPattern().MatchString(label):
		t.lastFault = faultAt(r.line, "this row looks like a note below the table; "+advice)
	}
	t.rows++
	return nil
}
