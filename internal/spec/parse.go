package spec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Options say how to read a spec.
type Options struct {
	// Name is what problems call the file.
	Name string
	// Dir is where relative paths start. Empty means the working directory.
	Dir string
	// Vars are the values for ${{ name }}.
	Vars map[string]string
}

// Load reads the spec file at path, as Parse does.
func Load(path string, vars map[string]string) (*Spec, []Problem, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	return Parse(file, Options{Name: path, Dir: filepath.Dir(path), Vars: vars})
}

// Parse reads a spec in YAML or JSON, and returns it with any warnings. For a
// bad spec the error is a Problems.
func Parse(source io.Reader, opts Options) (*Spec, []Problem, error) {
	decoded := transform.NewReader(source, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(decoded, MaxBytes+1))
	if err != nil {
		return nil, nil, err
	}
	root, problem := compose(data)
	if problem != nil {
		problem.File = opts.Name
		return nil, nil, Problems{*problem}
	}

	r := newReader(opts, data)
	s := r.spec(value{node: root})
	if r.exhausted() {
		return nil, nil, Problems{{File: opts.Name, Message: fmt.Sprintf(
			"with its aliases and variables expanded, the spec is over the limit of %d MiB", MaxExpandedBytes>>20)}}
	}
	r.addChecks(s.check())
	for _, name := range slices.Sorted(maps.Keys(opts.Vars)) {
		if !r.usedVars[name] {
			r.warnings = append(r.warnings, Problem{File: opts.Name, Message: fmt.Sprintf("--var %s is not used", name)})
		}
	}

	byLine := func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) }
	slices.SortStableFunc(r.warnings, byLine)
	if len(r.problems) > 0 {
		slices.SortStableFunc(r.problems, byLine)
		return nil, r.warnings, r.problems
	}
	return s, r.warnings, nil
}

// compose turns the text into the tree of its one document.
func compose(data []byte) (*yaml.Node, *Problem) {
	if len(data) > MaxBytes {
		return nil, &Problem{Message: fmt.Sprintf("the spec is over the limit of %d MiB; move large content into files", MaxBytes>>20)}
	}
	if json.Valid(data) {
		data = joinSurrogates(data)
	}
	var documents []yaml.Node
	if err := yaml.Load(data, &documents, yaml.WithAllDocuments()); err != nil {
		return nil, syntaxProblem(err, data)
	}
	var root *yaml.Node
	for i := range documents {
		node := &documents[i]
		if node.Kind == yaml.DocumentNode {
			node = node.Content[0]
		}
		if isNull(node) {
			continue
		}
		if root != nil {
			return nil, &Problem{Line: node.Line, Message: "a second document starts here; a spec file holds one application"}
		}
		root = node
	}
	if root == nil {
		return nil, &Problem{Message: "the spec is empty; it needs a service or a master.script"}
	}
	return root, nil
}

var escapePattern = regexp.MustCompile(`(?i)\\\\|\\ud[89ab]..\\ud[c-f]..`)

// joinSurrogates rewrites the one JSON escape that YAML lacks, the pair that
// Python writes for an emoji.
func joinSurrogates(data []byte) []byte {
	return escapePattern.ReplaceAllFunc(data, func(escape []byte) []byte {
		var char string
		if string(escape) == `\\` || json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &char) != nil {
			return escape
		}
		return []byte(char)
	})
}

var slashCommentPattern = regexp.MustCompile(`(?m)^\s*//`)

// syntaxProblem rewords the YAML library's error, adding the usual cause.
func syntaxProblem(err error, data []byte) *Problem {
	loadErr, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &Problem{Message: err.Error()}
	}
	problem := &Problem{Line: loadErr.Mark.Line, Message: loadErr.Message}
	if loadErr.Stage == yaml.ReaderStage {
		problem.Message += "; a spec must be text, saved as UTF-8"
		return problem
	}
	if start := loadErr.ContextMark.Line; loadErr.ContextMsg != "" && start > 0 && start != problem.Line {
		problem.Message += fmt.Sprintf(" (%s that starts on line %d)", loadErr.ContextMsg, start)
	}
	lines := bytes.Split(data, []byte("\n"))
	if problem.Line < 1 || problem.Line > len(lines) {
		return problem
	}
	// The parser often trips a line or two after the mistake.
	nearby := string(bytes.Join(lines[max(0, problem.Line-3):problem.Line], []byte("\n")))
	switch line := string(lines[problem.Line-1]); {
	case strings.HasPrefix(line, "```"):
		problem.Message += "; remove the Markdown fence"
	case strings.Contains(nearby, "\u00a0"):
		problem.Message += "; there is a no-break space on or just above this line, as text copied from a page may have"
	case slashCommentPattern.MatchString(nearby):
		problem.Message += `; comments start with "#", not "//"`
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		problem.Message += "; indent with spaces, not tabs"
	case strings.Contains(line, "${{"):
		problem.Message += "; inside {…} or […], put ${{ name }} in quotes"
	case strings.Count(line, ": ") > 1 && strings.Contains(loadErr.Message, "mapping values"):
		problem.Message += `; put a value that holds ": " in quotes, or write it as a | block`
	}
	return problem
}
