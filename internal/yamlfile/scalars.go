package yamlfile

import (
	"encoding"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// Text returns a single value as it was written, so that 007 stays "007". It
// reports false if it has noted a problem instead.
func (r *Reader) Text(v Value) (string, bool) {
	node := r.visit(v)
	if r.Exhausted() {
		return "", false
	}
	if node.Kind != yaml.ScalarNode {
		hint := ""
		if node.Kind == yaml.MappingNode {
			hint = `; put text that holds ": " or starts with "{" in quotes`
		}
		r.Fail(v, "expected a single value, found %s%s", describe(node), hint)
		return "", false
	}
	// YAML silently drops a "!" that starts a value, which would invert a script such as "! grep x log".
	standardTag := node.Style&yaml.TaggedStyle != 0 && strings.HasPrefix(node.Tag, "!!")
	if r.lines.hasAt(positionOf(node), '!') && !standardTag {
		r.Fail(v, `YAML reads a leading "!" as a tag; put the text in quotes`)
		return "", false
	}
	if r.Expand != nil {
		return r.Expand(v, node.Value)
	}
	return node.Value, true
}

// String returns a function that reads a single value.
func (r *Reader) String(into *string) func(Value) {
	return func(v Value) {
		if text, ok := r.Text(v); ok {
			*into = text
		}
	}
}

// Strings returns a function that reads a list of values, or one value as a list of one.
func (r *Reader) Strings(into *[]string) func(Value) {
	return func(v Value) {
		for _, item := range r.Items(v) {
			text, ok := r.Text(item)
			if !ok {
				r.MarkUnreadable(v)
			}
			*into = append(*into, text)
		}
	}
}

// Parsed returns a function that passes a single value to parse, and notes its error as a problem.
func (r *Reader) Parsed(parse func(string) error) func(Value) {
	return func(v Value) {
		if text, ok := r.Text(v); ok {
			if err := parse(text); err != nil {
				r.Fail(v, "%v", err)
			}
		}
	}
}

// Unmarshaled returns a function that reads a single value with UnmarshalText.
func (r *Reader) Unmarshaled(into encoding.TextUnmarshaler) func(Value) {
	return r.Parsed(func(text string) error { return into.UnmarshalText([]byte(text)) })
}

var wholeNumberPattern = lazyregexp.New(`^[+-]?\d+(_\d+)*$`)

// IsWholeNumber reports whether text is digits, with an optional sign and "_" between groups.
func IsWholeNumber(text string) bool { return wholeNumberPattern().MatchString(text) }

// Integer returns a function that reads a whole number.
func Integer[T int | int64](r *Reader, into *T) func(Value) {
	return r.Parsed(func(text string) error {
		text = strings.TrimSuffix(strings.TrimSpace(text), ".0") // Some programs write 3 as 3.0 in JSON.
		if !IsWholeNumber(text) {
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

// Bool returns a function that reads true or false, yes or no, or on or off.
func (r *Reader) Bool(into *bool) func(Value) {
	return r.Parsed(func(text string) error {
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

// Choice returns a function that reads one of the given words, in upper or lower case.
func Choice[T ~string](r *Reader, into *T, words ...string) func(Value) {
	return r.Parsed(func(text string) error {
		word := strings.ToLower(text)
		if !slices.Contains(words, word) {
			return fmt.Errorf("expected one of %s; found %.40q", strings.Join(words, ", "), text)
		}
		*into = T(word)
		return nil
	})
}
