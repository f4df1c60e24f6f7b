package yarnfile

import (
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/spec"
)

// forced holds the variables that YARN Services sets over the author's, and what the script sets them to.
var forced = map[string]string{"WORK_DIR": "$PWD", "LOG_DIR": "<LOG_DIR>", "LANG": locale, "LC_ALL": locale, "LANGUAGE": locale}

const locale = "en_US.UTF-8"

// environment puts each variable in the spec's env if that can express it, and otherwise has the script export it.
func (d *draft) environment() {
	d.out.Env = spec.Env{"WORK_DIR": forced["WORK_DIR"]}
	for _, name := range d.env.names() {
		if f := d.env[name]; forced[name] != "" && f.text != forced[name] {
			d.warn(f.at, "ignored: as in YARN Services, this is always %s", forced[name])
		}
		d.envValue(name)
	}
}

// envValue works out a key of env, after the keys that it refers to, and returns what a reference to it
// stands for. A key's reference to itself, as in PATH=$PATH:bin, is not to the key but to what was there before.
func (d *draft) envValue(name string) (value spec.Value, isKey bool) {
	if forced[name] == locale {
		return literal(locale), true
	}
	f, isKey := d.env[name]
	if !isKey || forced[name] != "" {
		return nil, false
	}
	if value, begun := d.resolved[name]; begun {
		return value, value != nil
	}
	d.resolved[name], d.origins[d.key+".env."+name] = nil, f.at
	value = d.expand(f, inEnv())
	needsScript := slices.ContainsFunc(value, func(part spec.Part) bool {
		return part.Variable != "" && (!spec.CanReferTo(part.Variable) || d.script.exported[part.Variable])
	})
	switch {
	case !value.IsText() && strings.HasPrefix(name, "YARN_CONTAINER_"):
		d.fail(f.at, "a node reads this before the container exists, so it can have only the variables that all instances share, such as ${SERVICE_NAME}")
	case needsScript && shellName().MatchString(name): // The spec's checks refuse any other name.
		d.script.export(name, value)
	default:
		d.out.Env[name] = value.String()
	}
	if d.resolved[name] = reference(name); value.IsText() {
		d.resolved[name] = literal(value.Expand(nil))
	} else if !needsScript && !spec.CanReferTo(name) {
		d.resolved[name] = value // This keeps the keys that refer to it in the spec's env too.
	}
	return d.resolved[name], true
}
