package yamlfile

import (
	"strconv"
	"strings"
)

// position is a place in the file. Lines and columns count from 1, and a column
// is a character, not a byte. The zero value means that the place is unknown.
type position struct{ line, column int }

// lines is the text of a file, split where the YAML parser counts a new line.
type lines [][]rune

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n")

func splitLines(data []byte) (split lines) {
	for line := range strings.SplitSeq(lineBreaks.Replace(string(data)), "\n") {
		split = append(split, []rune(line))
	}
	return split
}

// line returns the line with the given number, or nil if there is none.
func (l lines) line(number int) []rune {
	if number < 1 || number > len(l) {
		return nil
	}
	return l[number-1]
}

func (l lines) hasAt(at position, char rune) bool {
	line := l.line(at.line)
	return at.column >= 1 && at.column <= len(line) && line[at.column-1] == char
}

// quote returns a line in a form that is safe to print. It cuts a long line down
// to the part around the column, since a JSON file may be all on one line. It
// writes invisible characters as escapes, since they are often the mistake.
func (l lines) quote(at position) string {
	const width, beforeColumn = 100, 30
	line := l.line(at.line)
	start := max(0, min(at.column-1-beforeColumn, len(line)-width))
	end := min(start+width, len(line))
	var quoted strings.Builder
	if start > 0 {
		quoted.WriteRune('…')
	}
	for _, char := range line[start:end] {
		if strconv.IsPrint(char) {
			quoted.WriteRune(char)
		} else {
			quoted.WriteString(strings.Trim(strconv.QuoteRune(char), "'"))
		}
	}
	if end < len(line) {
		quoted.WriteRune('…')
	}
	return strings.TrimRight(quoted.String(), " ")
}
