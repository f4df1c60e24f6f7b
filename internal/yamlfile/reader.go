package yamlfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Value is one value in the file.
type Value struct {
	// Key is the path that leads to the value, such as services.web.nodes[0].
	// A Value with only a Key serves to report a problem at that key.
	Key  string
	node *yaml.Node
}

// Child returns the place of the key name under v, whether or not the file has that key.
func (v Value) Child(name string) Value {
	if v.Key == "" {
		return Value{Key: name}
	}
	return Value{Key: v.Key + "." + name}
}

func parentKey(key string) string {
	return key[:max(0, strings.LastIndexAny(key, ".["))]
}

// target returns v's node or, if that is an alias, the node that it stands for.
func (v Value) target() *yaml.Node {
	if v.node.Kind == yaml.AliasNode {
		return v.node.Alias
	}
	return v.node
}

// IsMapping reports whether v holds keys and values.
func (v Value) IsMapping() bool { return v.target().Kind == yaml.MappingNode }

// HasKey reports whether v is a mapping that has one of the keys. It notes no problem, so it can
// tell one kind of file from another before either is read.
func (v Value) HasKey(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return v.HasPath(name) })
}

// HasPath reports whether v has the first key, whose value has the second, and so on.
func (v Value) HasPath(names ...string) bool {
	if len(names) == 0 || !v.IsMapping() {
		return len(names) == 0
	}
	for pair := range slices.Chunk(v.target().Content, 2) {
		if pair[0].Value == names[0] {
			return Value{node: pair[1]}.HasPath(names[1:]...)
		}
	}
	return false
}

// IsScalar reports whether v is a single value, not a mapping or a list.
func (v Value) IsScalar() bool { return v.target().Kind == yaml.ScalarNode }

// IsBlank reports whether v is null, as the value of a key with nothing after it is.
func (v Value) IsBlank() bool { return isNull(v.target()) }

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

func positionOf(node *yaml.Node) position { return position{node.Line, node.Column} }

// Reader turns the values of one file into Go values. It notes each problem and
// goes on, so that one pass finds them all.
type Reader struct {
	// Expand, if set, rewrites the text of each key and single value before it is
	// used. It reports false if it could not, after noting the problem.
	Expand func(v Value, text string) (string, bool)

	name       string
	format     Format
	lines      lines
	problems   Problems
	warnings   []Problem
	positions  map[string]position // where each key was written
	unreadable map[string]bool     // the keys that a reported problem already explains
	budget     int                 // the bytes that are left of MaxExpandedBytes
}

// UseFormat reads the rest of the file in another format, once its content has shown which it has.
func (r *Reader) UseFormat(format Format) { r.format = format }

// Spend counts bytes against MaxExpandedBytes, and reports whether reading may go on.
func (r *Reader) Spend(bytes int) bool {
	r.budget -= bytes
	return !r.Exhausted()
}

// Exhausted reports whether the file has passed MaxExpandedBytes. Values read since then are empty.
func (r *Reader) Exhausted() bool { return r.budget < 0 }

// visit returns the node that v stands for, and counts its size against MaxExpandedBytes.
func (r *Reader) visit(v Value) *yaml.Node {
	node := v.target()
	r.Spend(1 + len(node.Value) + len(node.Content))
	return node
}

// Failed reports whether any problem has been noted so far.
func (r *Reader) Failed() bool { return len(r.problems) > 0 }

// Fail notes a problem with v.
func (r *Reader) Fail(v Value, format string, args ...any) {
	r.MarkUnreadable(v)
	switch {
	case len(r.problems) < MaxProblems:
		r.failAt(r.locate(v), v.Key, fmt.Sprintf(format, args...))
	case len(r.problems) == MaxProblems:
		r.failAt(r.locate(v), v.Key, "too many problems; the rest are not listed")
	}
}

func (r *Reader) failAt(at position, key, message string) {
	r.problems = append(r.problems, Problem{File: r.name, Line: at.line, Key: key, Message: message, Source: r.lines.quote(at)})
}

// Warn notes something about v that the user should know, but that is no mistake.
func (r *Reader) Warn(v Value, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if len(r.warnings) > MaxProblems {
		return
	} else if len(r.warnings) == MaxProblems {
		message = "too many warnings; the rest are not listed"
	}
	r.warnings = append(r.warnings, Problem{File: r.name, Line: r.locate(v).line, Key: v.Key, Message: message})
}

// locate returns where v was written. For a key that the file lacks, that is
// where the nearest key above it was written.
func (r *Reader) locate(v Value) position {
	if _, known := r.positions[v.Key]; !known && v.node != nil {
		return positionOf(v.node)
	}
	for key := v.Key; key != ""; key = parentKey(key) {
		if at, known := r.positions[key]; known {
			return at
		}
	}
	return position{}
}

// Relocate makes problems with v point to where written is in the file.
func (r *Reader) Relocate(v, written Value) { r.positions[v.Key] = r.locate(written) }

// MarkUnreadable says that a problem already noted explains whatever is wrong
// with v, so that AddChecks does not report the same mistake in other words.
func (r *Reader) MarkUnreadable(v Value) { r.unreadable[v.Key] = true }

// InheritUnreadable marks v as unreadable if any of the values that it is made from is.
func (r *Reader) InheritUnreadable(v Value, sources ...Value) {
	for _, source := range sources {
		if r.unreadable[source.Key] {
			r.MarkUnreadable(v)
		}
	}
}

// AddChecks notes the problems that the caller found in the values after reading
// them. It leaves out those at or under a key that could not be read.
func (r *Reader) AddChecks(problems Problems) {
	unreadable := maps.Clone(r.unreadable)
	for _, p := range problems {
		explained := unreadable[""]
		for key := p.Key; key != "" && !explained; key = parentKey(key) {
			explained = unreadable[key]
		}
		if !explained {
			r.Fail(Value{Key: p.Key}, "%s", p.Message)
		}
	}
}
