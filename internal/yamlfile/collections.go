package yamlfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

const maxMergeDepth = 16

// Entry is one key of a mapping, with its value.
type Entry struct {
	Name string
	Value
}

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "a mapping"
	case yaml.SequenceNode:
		return "a list"
	default:
		return fmt.Sprintf("%.40q", node.Value)
	}
}

// Entries returns a mapping's entries, including those merged in with "<<".
func (r *Reader) Entries(v Value) []Entry { return r.mergedEntries(v, 0) }

func (r *Reader) mergedEntries(v Value, depth int) []Entry {
	node := r.visit(v)
	switch {
	case r.Exhausted() || isNull(node):
		return nil
	case depth > maxMergeDepth:
		r.Fail(v, "<< is nested over %d deep", maxMergeDepth)
		return nil
	case node.Kind != yaml.MappingNode:
		r.Fail(v, "expected keys and values (key: value), found %s", describe(node))
		return nil
	}
	var own, merged []Entry
	seen := map[string]position{}
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].ShortTag() == "!!merge" {
			for _, source := range r.Items(Value{v.Key, pair[1]}) {
				merged = append(merged, r.mergedEntries(Value{v.Key, source.node}, depth+1)...)
			}
			continue
		}
		name, ok := r.Text(Value{v.Key, pair[0]})
		if !ok {
			continue
		}
		// YAML takes one of JavaScript's comments for the start of the next key, which would then be lost.
		if pair[0].Style == 0 && (strings.HasPrefix(name, "//") || strings.HasPrefix(name, "/*")) {
			r.Fail(Value{v.Child(name).Key, pair[0]}, `JSON has no comments, and YAML's start with "#"`)
			continue
		}
		e := Entry{name, Value{v.Child(name).Key, pair[1]}}
		r.spendOnChildKey(v)
		r.positions[e.Key] = positionOf(pair[0])
		if first, repeated := seen[name]; repeated {
			r.Fail(e.Value, "this key is already set on line %d", first.line)
			continue
		}
		seen[name] = positionOf(pair[0])
		own = append(own, e)
	}
	for _, e := range merged {
		if at, overridden := seen[e.Name]; overridden {
			r.positions[e.Key] = at
			continue
		}
		seen[e.Name] = positionOf(e.node)
		own = append(own, e)
	}
	return own
}

// spendOnChildKey counts part of parent's key against MaxExpandedBytes. Each child's
// key holds a copy of it, so a very long name over many children would fill memory.
func (r *Reader) spendOnChildKey(parent Value) bool { return r.Spend(len(parent.Key) / 64) }

// Items returns a list's elements. It treats any other value as a list of one.
func (r *Reader) Items(v Value) []Value {
	if v.target().Kind != yaml.SequenceNode {
		return []Value{v}
	}
	var items []Value
	for i, item := range r.visit(v).Content {
		if !r.spendOnChildKey(v) {
			return nil
		}
		items = append(items, Value{fmt.Sprintf("%s[%d]", v.Key, i), item})
		r.positions[items[i].Key] = positionOf(item)
	}
	return items
}

// Fields maps each key that a mapping may have to the function that reads its value.
type Fields map[string]func(Value)

// Object reads a mapping whose keys are fixed, and reports any other key.
func (r *Reader) Object(v Value, known Fields) {
	for _, e := range r.Entries(v) {
		read, ok := known[e.Name]
		switch {
		case v.Key == "" && r.format.IgnoredPrefix != "" && strings.HasPrefix(e.Name, r.format.IgnoredPrefix):
		case !ok:
			r.unknownKey(v, e, known)
		case !e.IsBlank() || !r.format.SkipBlank:
			read(e.Value)
		}
	}
}

func (r *Reader) unknownKey(parent Value, e Entry, known Fields) {
	if len(r.problems) > MaxProblems || r.format.WarnOfUnknownKeys && len(r.warnings) > MaxProblems {
		return
	}
	names := slices.Sorted(maps.Keys(known))
	likely := r.format.Synonyms[e.Name]
	if known[likely] == nil {
		likely = Closest(e.Name, names)
	}
	switch under := r.format.Parents[e.Name]; {
	case r.format.WarnOfUnknownKeys && likely != "":
		r.Warn(e.Value, "ignored: unknown key; did you mean %q?", likely)
	case r.format.WarnOfUnknownKeys:
		r.Warn(e.Value, "ignored: unknown key")
	case likely != "":
		r.MarkUnreadable(parent.Child(likely))
		r.Fail(e.Value, "unknown key; did you mean %q?", likely)
	case known[under] != nil:
		r.MarkUnreadable(parent.Child(under))
		r.Fail(e.Value, "unknown key; it belongs under %q", under)
	default:
		r.Fail(e.Value, "unknown key; the keys here are %s", strings.Join(names, ", "))
	}
}
