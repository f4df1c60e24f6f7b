package specfile

import (
	"encoding"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// variablePattern matches ${{ name }}, which no shell accepts, and its escape $${{.
var variablePattern = regexp.MustCompile(`\$\$\{\{|\$\{\{\s*([^{}\s]*)\s*\}\}`)

// text returns a scalar as it was written, with variables filled in. Filling
// them in after parsing keeps a value from changing the document's structure.
func (r *reader) text(v value) (string, bool) {
	node := r.follow(v)
	if r.exhausted() {
		return "", false
	}
	if node.Kind != yaml.ScalarNode {
		hint := ""
		if node.Kind == yaml.MappingNode {
			hint = `; put text that holds ": " or starts with "{" in quotes`
		}
		r.fail(v, "expected a single value, found %s%s", describe(node), hint)
		return "", false
	}
	if standardTag := node.Style&yaml.TaggedStyle != 0 && strings.HasPrefix(node.Tag, "!!"); r.bangs[position{node.Line, node.Column}] && !standardTag {
		r.fail(v, `YAML reads a leading "!" as a tag; put the text in quotes`)
		return "", false
	}
	complete := true
	text := variablePattern.ReplaceAllStringFunc(node.Value, func(reference string) string {
		if reference == "$${{" {
			return "${{"
		}
		name := variablePattern.FindStringSubmatch(reference)[1]
		replacement, given := r.opts.Vars[name]
		if !given {
			complete = false
			r.fail(v, "the variable %q has no value; pass --var %s=VALUE", name, name)
		}
		r.usedVars[name] = true
		if r.budget -= len(replacement); r.exhausted() {
			return ""
		}
		return replacement
	})
	return text, complete
}

func (r *reader) string(into *string) func(value) {
	return func(v value) {
		if text, ok := r.text(v); ok {
			*into = text
		}
	}
}

func (r *reader) strings(into *[]string) func(value) {
	return func(v value) {
		for _, item := range r.items(v) {
			text, ok := r.text(item)
			if !ok {
				r.faulty[v.key] = true
			}
			*into = append(*into, text)
		}
	}
}

// parsed reads a scalar through parse, whose error becomes the problem.
func (r *reader) parsed(parse func(string) error) func(value) {
	return func(v value) {
		if text, ok := r.text(v); ok {
			if err := parse(text); err != nil {
				r.fail(v, "%v", err)
			}
		}
	}
}

func (r *reader) unmarshaled(into encoding.TextUnmarshaler) func(value) {
	return r.parsed(func(text string) error { return into.UnmarshalText([]byte(text)) })
}

var wholeNumberPattern = regexp.MustCompile(`^[+-]?\d+(_\d+)*$`)

func integer[T int | int64](r *reader, into *T) func(value) {
	return r.parsed(func(text string) error {
		text = strings.TrimSuffix(strings.TrimSpace(text), ".0") // as programs write JSON numbers
		if !wholeNumberPattern.MatchString(text) {
			return fmt.Errorf("expected a whole number, found %.40q", text)
		}
		n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
		if err != nil || int64(T(n)) != n {
			return fmt.Errorf("%.40s is too large", text)
		}
		*into = T(n)
		return nil
	})
}

func (r *reader) bool(into *bool) func(value) {
	return r.parsed(func(text string) error {
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			*into = true
		case "false", "no", "off":
			*into = false
		default:
			return fmt.Errorf("expected true or false, found %.40q", text)
		}
		return nil
	})
}

// choice reads one of a set of words, in any case.
func choice[T ~string](r *reader, into *T, words ...string) func(value) {
	return r.parsed(func(text string) error {
		word := strings.ToLower(text)
		if !slices.Contains(words, word) {
			return fmt.Errorf("expected one of %s; found %.40q", strings.Join(words, ", "), text)
		}
		*into = T(word)
		return nil
	})
}
