package yamlfile

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Problem is one mistake in a file, or one warning about it.
type Problem struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Key     string `json:"key,omitempty"` // dotted, such as services.web.instances
	Message string `json:"message"`
	// Source quotes the line of a mistake. It is short and safe to print. Warnings have none.
	Source string `json:"source,omitempty"`
}

// String gives the problem as "file:line: key: message", leaving out what is unknown.
// The quotation, if there is one, follows on a line of its own.
func (p Problem) String() string {
	var b strings.Builder
	switch {
	case p.File != "" && p.Line > 0:
		fmt.Fprintf(&b, "%s:%d: ", p.File, p.Line)
	case p.File != "":
		fmt.Fprintf(&b, "%s: ", p.File)
	}
	if p.Key != "" {
		fmt.Fprintf(&b, "%.300s: ", p.Key)
	}
	b.WriteString(p.Message)
	if p.Source != "" {
		fmt.Fprintf(&b, "\n%5d | %s", p.Line, p.Source)
	}
	return b.String()
}

// Problems is the error that lists everything wrong with a file, in line order.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Closest returns the candidate that word is most likely a misspelling of, or "" if
// none is near. Of equally near candidates it returns the first.
func Closest(word string, candidates []string) string {
	const longest = 64 // Comparing two words takes time in proportion to the product of their lengths.
	if len(word) > longest {
		return ""
	}
	word = strings.ToLower(word)
	best, bestDistance := "", max(2, len(word)/3)+1
	for _, candidate := range candidates {
		if len(candidate) > longest {
			continue
		}
		distance := levenshtein.ComputeDistance(word, strings.ToLower(candidate))
		if distance < bestDistance && distance < len(word) {
			best, bestDistance = candidate, distance
		}
	}
	return best
}
