package specfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

const (
	maxMergeDepth = 16
	// maxProblems keeps the report of a file that is no spec at all short and cheap.
	maxProblems = 100
)

// value is a node of the document and the dotted key that leads to it.
type value struct {
	node *yaml.Node
	key  string
}

// entry is one pair of a mapping.
type entry struct {
	name string
	value
}

// reader turns nodes into Go values. It notes each problem and goes on, so
// that one pass finds them all.
type reader struct {
	opts     Options
	problems yamlfile.Problems
	warnings []yamlfile.Problem
	lines    map[string]int  // where each key was written
	faulty   map[string]bool // keys that a problem already covers
	usedVars map[string]bool
	bangs    map[position]bool
	budget   int // bytes left of spec.MaxExpandedBytes
}

type position struct{ line, column int }

// findBangs returns where the text has a "!". YAML drops one that starts a
// value without a trace, which would invert a script such as "! grep x log".
func findBangs(text []byte) map[position]bool {
	bangs := map[position]bool{}
	at := position{1, 1}
	for _, char := range string(text) {
		switch char {
		case '\n':
			at = position{at.line + 1, 0}
		case '!':
			bangs[at] = true
		}
		at.column++
	}
	return bangs
}

func newReader(opts Options, text []byte) *reader {
	return &reader{
		opts:     opts,
		lines:    map[string]int{},
		faulty:   map[string]bool{},
		usedVars: map[string]bool{},
		bangs:    findBangs(text),
		budget:   spec.MaxExpandedBytes,
	}
}

func (r *reader) exhausted() bool { return r.budget < 0 }

func (r *reader) problem(v value, format string, args ...any) yamlfile.Problem {
	return yamlfile.Problem{File: r.opts.Name, Line: r.lineOf(v), Key: v.key, Message: fmt.Sprintf(format, args...)}
}

func (r *reader) fail(v value, format string, args ...any) {
	r.faulty[v.key] = true
	switch {
	case len(r.problems) < maxProblems:
		r.problems = append(r.problems, r.problem(v, format, args...))
	case len(r.problems) == maxProblems:
		r.problems = append(r.problems, r.problem(v, "too many problems; the rest are not listed"))
	}
}

func (r *reader) warn(v value, format string, args ...any) {
	r.warnings = append(r.warnings, r.problem(v, format, args...))
}

// lineOf returns the line of v's key or, for a key that is missing, of the
// nearest one around it.
func (r *reader) lineOf(v value) int {
	if _, known := r.lines[v.key]; !known && v.node != nil {
		return v.node.Line
	}
	for key := v.key; key != ""; key = parentKey(key) {
		if line, known := r.lines[key]; known {
			return line
		}
	}
	return 0
}

// addChecks adds the problems that check found, except those that only follow
// from a value that could not be read.
func (r *reader) addChecks(problems yamlfile.Problems) {
	unread := maps.Clone(r.faulty)
	for _, p := range problems {
		covered := unread[""]
		for key := p.Key; key != "" && !covered; key = parentKey(key) {
			covered = unread[key]
		}
		if !covered {
			r.fail(value{key: p.Key}, "%s", p.Message)
		}
	}
}

func childKey(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}

func parentKey(key string) string {
	return key[:max(0, strings.LastIndexAny(key, ".["))]
}

// follow returns the node that v stands for, and charges the budget for it.
func (r *reader) follow(v value) *yaml.Node {
	node := v.node
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	r.budget -= 1 + len(node.Value) + len(node.Content)
	return node
}

func (v value) kind() yaml.Kind {
	if v.node.Kind == yaml.AliasNode {
		return v.node.Alias.Kind
	}
	return v.node.Kind
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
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

// entries returns a mapping's pairs, those merged in with "<<" included.
func (r *reader) entries(v value) []entry { return r.mergedEntries(v, 0) }

func (r *reader) mergedEntries(v value, depth int) []entry {
	node := r.follow(v)
	switch {
	case r.exhausted() || isNull(node):
		return nil
	case depth > maxMergeDepth:
		r.fail(v, "<< is nested over %d deep", maxMergeDepth)
		return nil
	case node.Kind != yaml.MappingNode:
		r.fail(v, "expected keys and values (key: value), found %s", describe(node))
		return nil
	}
	var own, merged []entry
	seen := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].ShortTag() == "!!merge" {
			for _, source := range r.items(value{pair[1], v.key}) {
				merged = append(merged, r.mergedEntries(value{source.node, v.key}, depth+1)...)
			}
			continue
		}
		name, ok := r.text(value{pair[0], v.key})
		if !ok {
			continue
		}
		e := entry{name, value{pair[1], childKey(v.key, name)}}
		r.budget -= len(v.key) / 64 // a long name is copied into every key below it
		r.lines[e.key] = pair[0].Line
		if first, repeated := seen[name]; repeated {
			r.fail(e.value, "this key is already set on line %d", first)
			continue
		}
		seen[name] = pair[0].Line
		own = append(own, e)
	}
	for _, e := range merged {
		if line, overridden := seen[e.name]; overridden {
			r.lines[e.key] = line
			continue
		}
		seen[e.name] = e.node.Line
		own = append(own, e)
	}
	return own
}

// items returns a list's elements. Anything else is a list of one.
func (r *reader) items(v value) []value {
	if v.kind() != yaml.SequenceNode {
		return []value{v}
	}
	node := r.follow(v)
	if r.exhausted() {
		return nil
	}
	items := make([]value, len(node.Content))
	for i, item := range node.Content {
		r.budget -= len(v.key) / 64
		if r.exhausted() {
			return nil
		}
		items[i] = value{item, fmt.Sprintf("%s[%d]", v.key, i)}
	}
	return items
}

// fields maps the keys that a mapping may have to what reads each.
type fields map[string]func(value)

// otherNames are what other tools call our keys: too far off for Closest.
var otherNames = map[string]string{
	"cpu": "vcores", "cpus": "vcores", "cores": "vcores", "mem": "memory", "ram": "memory",
	"replicas": "instances", "count": "instances", "environment": "env", "depends_on": "depends",
	"cmd": "command", "args": "command", "run": "script", "restarts": "max_restarts", "hosts": "nodes",
}

// object reads a mapping with fixed keys. A key with no value keeps its default.
func (r *reader) object(v value, known fields) {
	for _, e := range r.entries(v) {
		read, ok := known[e.name]
		switch {
		case v.key == "" && strings.HasPrefix(e.name, "x-"): // a home for anchors
		case !ok:
			r.unknownKey(v, e, known)
		case !isNull(r.follow(e.value)):
			read(e.value)
		}
	}
}

func (r *reader) unknownKey(parent value, e entry, known fields) {
	if len(r.problems) > maxProblems {
		return
	}
	names := slices.Sorted(maps.Keys(known))
	likely := otherNames[e.name]
	if known[likely] == nil {
		likely = yamlfile.Closest(e.name, names)
	}
	switch {
	case likely != "":
		r.faulty[childKey(parent.key, likely)] = true
		r.fail(e.value, "unknown key; did you mean %q?", likely)
	case known["resources"] != nil && slices.Contains([]string{"memory", "vcores", "gpus", "fpgas"}, e.name):
		r.faulty[childKey(parent.key, "resources")] = true
		r.fail(e.value, `unknown key; it belongs under "resources"`)
	default:
		r.fail(e.value, "unknown key; the keys here are %s", strings.Join(names, ", "))
	}
}
