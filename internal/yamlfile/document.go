package yamlfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// parse turns YAML or JSON into the tree of its one document. If it cannot, it
// notes the problem and returns nil.
func (r *Reader) parse(data []byte) (root *yaml.Node) {
	if json.Valid(data) {
		data = joinSurrogates(data)
	}
	r.lines = splitLines(data)
	data = withoutVersion(data)
	var documents []yaml.Node
	if err := yaml.Load(data, &documents, yaml.WithAllDocuments()); err != nil {
		at, message := r.explainSyntaxError(err, data)
		r.failAt(at, "", message)
		return nil
	}
	for i := range documents {
		node := &documents[i]
		if node.Kind == yaml.DocumentNode {
			node = node.Content[0]
		}
		if isNull(node) {
			continue
		}
		if root != nil {
			r.failAt(positionOf(node), "", "a second document starts here; the file must hold only one")
			return nil
		}
		root = node
	}
	if root == nil {
		r.Fail(Value{}, "the %s is empty; %s", r.format.Noun, r.format.IfEmpty)
	}
	return root
}

// versionLine matches a file up to its "%YAML 1.2", which only comments and other directives may precede.
var versionLine = lazyregexp.New(`\A((?:[ \t]*(?:#[^\r\n]*)?[\r\n]|%TAG[^\r\n]*[\r\n])*)%(YAML[ \t]+1\.\d+\b)`)

// withoutVersion turns that directive into a comment, so that every line keeps its number. The library
// accepts only version 1.1, but the versions differ in the types of plain values, and here the key
// decides the type.
func withoutVersion(data []byte) []byte { return versionLine().ReplaceAll(data, []byte("${1}#${2}")) }

var escapePattern = lazyregexp.New(`(?i)\\\\|\\ud[89ab]..\\ud[c-f]..`)

// joinSurrogates replaces each surrogate pair, such as the \ud83d\ude00 that Python
// writes for an emoji, with its character. It is the one JSON escape that YAML lacks.
func joinSurrogates(data []byte) []byte {
	return escapePattern().ReplaceAllFunc(data, func(escape []byte) []byte {
		var char string
		if string(escape) == `\\` || json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &char) != nil {
			return escape
		}
		return []byte(char)
	})
}

// explainSyntaxError returns the place of the YAML library's error, and its
// message with the likely cause added.
func (r *Reader) explainSyntaxError(err error, data []byte) (position, string) {
	loadErr, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return position{}, err.Error()
	}
	at, message := position{loadErr.Mark.Line, loadErr.Mark.Column}, loadErr.Message
	if loadErr.Stage == yaml.ReaderStage {
		// For a byte that is not text, the library gives an offset and no line.
		before := splitLines(data[:min(loadErr.Mark.Index, len(data))])
		return position{len(before), len(before.line(len(before))) + 1}, message + "; the file must be text, saved as UTF-8"
	}
	start := loadErr.ContextMark
	if loadErr.ContextMsg != "" && start.Line > 0 && start.Line != at.line {
		message += fmt.Sprintf(" (%s that starts on line %d)", loadErr.ContextMsg, start.Line)
	}
	// The parser often fails a line or two after these two mistakes, so they are looked for there too.
	for number := at.line; number >= at.line-2; number-- {
		line := r.lines.line(number)
		if column := slices.Index(line, '\u00a0'); column >= 0 {
			return position{number, column + 1}, message + "; this line has a no-break space, as text copied from a page may have"
		}
		if strings.HasPrefix(strings.TrimSpace(string(line)), "//") {
			return position{number, 1}, message + `; comments start with "#", not "//"`
		}
	}
	line := string(r.lines.line(at.line))
	switch {
	case strings.HasPrefix(line, "```"):
		message += "; remove the Markdown fence"
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		message += "; indent with spaces, not tabs"
	case strings.Contains(line, "${{"):
		message += "; inside {…} or […], put ${{ name }} in quotes"
	case strings.Count(line, ": ") > 1 && strings.Contains(loadErr.Message, "mapping values"):
		message += `; put a value that holds ": " in quotes, or write it as a | block`
	}
	if line == "" && start.Line > 0 {
		// An unclosed bracket or quote is noticed at the end of the file, where there is nothing to quote.
		at = position{start.Line, start.Column}
	}
	return at, message
}
