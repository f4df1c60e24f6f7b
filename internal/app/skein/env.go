package skein

import (
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// Skein hands a spec's env to YARN, which has a shell expand it. Here a reference to any variable is
// expanded too, but no value is ever read as code: quotes, backquotes and $(…) stay text.

// reference matches $NAME, ${NAME}, YARN's {{NAME}}, its two placeholders, and an escaped dollar sign.
var reference = lazyregexp.New(`\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)\}|\{\{([A-Za-z_]\w*)\}\}|<LOG_DIR>|<CPS>|\\\$`)

func parseValue(written string) (value spec.Value) {
	end := 0
	for _, at := range reference().FindAllStringIndex(written, -1) {
		var part spec.Part
		switch match := written[at[0]:at[1]]; match {
		case `\$`:
			part.Text = "$"
		case "<CPS>":
			part.Text = ":"
		case "<LOG_DIR>":
			part.Variable = logFolderVariable
		default:
			part.Variable = strings.Trim(match, "${}")
		}
		value, end = append(value, spec.Part{Text: written[end:at[0]]}, part), at[1]
	}
	return append(value, spec.Part{Text: written[end:]}).Joined()
}

// split returns the variables that are plain text, and the others in an order in which each comes after
// those that it refers to. A variable that refers to itself, as PATH often does, sees the node's value.
func split(env spec.Env) (texts map[string]string, assignments []spec.Assignment) {
	texts = map[string]string{}
	seen := map[string]bool{}
	var add func(name string)
	add = func(name string) {
		written, set := env[name]
		if !set || seen[name] {
			return
		}
		seen[name] = true
		switch value := parseValue(written); {
		case value.IsText():
			texts[name] = value.Expand(nil)
		case strings.HasPrefix(name, spec.RuntimePrefix): // The node reads it before the container exists.
			texts[name] = written
		case !spec.IsFixed(name):
			for _, part := range value {
				add(part.Variable)
			}
			assignments = append(assignments, spec.Assignment{Name: name, Value: value})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		add(name)
	}
	return texts, assignments
}

// OrdinaryEnv returns the part of an env that is set as in any application. Access.AddTo sets the rest.
func OrdinaryEnv(s *spec.Spec, env spec.Env) spec.Env {
	if !s.SkeinRules {
		return env
	}
	texts, _ := split(env)
	return spec.LiteralEnv(texts)
}
