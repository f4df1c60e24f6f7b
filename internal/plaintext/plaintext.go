// Package plaintext makes what other programs and users have written safe to show, on a terminal or a page.
package plaintext

import (
	"strings"
	"unicode"

	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// Printable replaces control characters. On a shared cluster, names and diagnostics are written
// by other users, whose escape codes could control the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// OneLine is Printable with one space for each run of spaces and line breaks.
func OneLine(text string) string {
	return Printable(strings.Join(strings.Fields(text), " "))
}

// escape matches the three forms of ECMA-48: a colour or a movement, a title or a link, and a choice of
// character set. None goes past the end of a line, so a stray escape cannot hide what follows it.
var escape = lazyregexp.New(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|[ -/]*[0-~])`)

// WithoutEscapes removes the codes with which programs colour their output and move the cursor.
func WithoutEscapes(text string) string { return escape().ReplaceAllLiteralString(text, "") }
