// Package yamlfile reads the YAML or JSON files that users write: specs, Yarnfiles and
// the embedded cluster's config. It reports every mistake in one pass, each with its
// file, line and key, and a quotation of the line.
//
// The caller describes its keys as a table of functions that store each value:
//
//	warnings, err := yamlfile.Read(file, "app.yaml", format, func(r *yamlfile.Reader, root yamlfile.Value) {
//		r.Object(root, yamlfile.Fields{"name": r.String(&name), "tags": r.Strings(&tags)})
//	})
package yamlfile

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxBytes is the size of the largest file that is read.
	MaxBytes = 1 << 20
	// MaxExpandedBytes limits the text that a file stands for. A small file can
	// stand for a great deal by using one alias or variable many times.
	MaxExpandedBytes = 4 << 20
	// MaxProblems keeps the report short when the file is of the wrong kind altogether.
	MaxProblems = 100
)

// Format holds what differs between one kind of file and another.
type Format struct {
	// Noun is what messages call the file, such as "spec".
	Noun string
	// IfEmpty and IfTooLarge advise the user whose file is empty or over MaxBytes.
	IfEmpty, IfTooLarge string
	// SkipBlank makes a key with no value count as absent, so that it keeps its default.
	SkipBlank bool
	// IgnoredPrefix, if set, starts the top-level keys that are not read. Users keep YAML anchors there.
	IgnoredPrefix string
	// WarnOfUnknownKeys is for a format whose own reader passes over the keys that it does not know.
	WarnOfUnknownKeys bool
	// Synonyms maps a word that users may write by mistake to the key that they mean.
	Synonyms map[string]string
	// Parents maps a key that users may write one level too high to the key that it belongs under.
	Parents map[string]string
}

// Read parses source, which problems call name, and passes its top-level value to
// walk. It returns the warnings that walk gave. If the file has mistakes, the
// error is a Problems.
func Read(source io.Reader, name string, format Format, walk func(r *Reader, root Value)) (warnings []Problem, err error) {
	decoded := transform.NewReader(source, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(decoded, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxBytes {
		return nil, Problems{{File: name, Message: fmt.Sprintf("the %s is over the limit of %d MiB; %s", format.Noun, MaxBytes>>20, format.IfTooLarge)}}
	}
	r := &Reader{name: name, format: format, positions: map[string]position{}, unreadable: map[string]bool{}, budget: MaxExpandedBytes}
	if root := r.parse(data); root != nil {
		walk(r, Value{node: root})
	}
	if r.Exhausted() {
		return nil, Problems{{File: name, Message: fmt.Sprintf(
			"with its aliases and variables expanded, the %s is over the limit of %d MiB", r.format.Noun, MaxExpandedBytes>>20)}}
	}
	byLine := func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) }
	slices.SortStableFunc(r.warnings, byLine)
	if len(r.problems) > 0 {
		slices.SortStableFunc(r.problems, byLine)
		return r.warnings, r.problems
	}
	return r.warnings, nil
}
