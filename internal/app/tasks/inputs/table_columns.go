package inputs

import (
	"slices"
	"strings"
	"unicode"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// This file makes variables of a table's columns.

var notInName = lazyregexp.New(`[^A-Za-z0-9_]+`)

// variableOf returns the variable for a column: "learning rate" gives learning_rate. It returns nothing
// for a name that a shell could not use, or that would lose a letter.
func variableOf(name string) string {
	words := slices.DeleteFunc(notInName().Split(name, -1), func(word string) bool { return word == "" })
	isForeign := func(char rune) bool {
		return char > unicode.MaxASCII && unicode.In(char, unicode.Letter, unicode.Number, unicode.Mark)
	}
	if len(words) == 0 || unicode.IsDigit(rune(words[0][0])) || strings.ContainsFunc(name, isForeign) {
		return ""
	}
	return strings.Join(words, "_")
}

// isNames reports whether every cell that is not empty could name a column.
func (r row) isNames() bool {
	return !slices.ContainsFunc(r.cells, func(c cell) bool { return !c.isEmpty() && variableOf(c.text) == "" })
}

// variablesOf returns the variable for each cell of a header. A column with no name has none.
func variablesOf(header row) ([]string, error) {
	variables, columnOf := make([]string, len(header.cells)), map[string]int{}
	for i, c := range header.cells {
		name := c.trimmed()
		variable := variableOf(name)
		earlier, taken := columnOf[variable]
		switch reason := spec.WhyReserved(variable); {
		case name == "":
			continue
		case variable == "":
			return nil, faultAt(header.line, "%.40q cannot name a variable, which takes ASCII letters and digits and starts with no digit; "+
				"rename the column or, if this row is data, add a header above it", name)
		case taken:
			return nil, faultAt(header.line, "columns %d and %d would both be the variable %.40s; rename one or, if this row is data, add a header above it",
				earlier+1, i+1, variable)
		case reason != "":
			return nil, faultAt(header.line, "the column %.40q would set a variable that %s; rename the column",
				name, reason)
		}
		variables[i], columnOf[variable] = variable, i
	}
	return variables, nil
}
