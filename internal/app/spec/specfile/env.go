package specfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

var (
	envNamePattern = lazyregexp.New(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// needsText matches the variables that a node reads before the container exists, and those that
	// bash, which expands references, will not set.
	needsText = lazyregexp.New(`^(YARN_CONTAINER_\w*|TIMELINE_FLOW_\w*_TAG|REQUESTED_FPGA_IP_ID|` +
		`_|BASH(OPTS|PID|_VERSINFO)|E?UID|GROUPS|LINENO|PPID|S?RANDOM|SECONDS|SHELLOPTS|SHLVL)$`)
	// likelyReference matches a name after a dollar sign, and oftenMeant those of them that are hardly
	// ever part of a password.
	likelyReference = lazyregexp.New(`\$\{?([A-Za-z_]\w*)`)
	oftenMeant      = lazyregexp.New(`^(\w+_HOME|\w*PATH|(HADOOP|BOBBIN)_\w+|LANG|TZ|TMPDIR)$`)
)

func (r *reader) env(into *spec.Env) func(yamlfile.Value) {
	return func(v yamlfile.Value) {
		entries := r.Entries(v)
		*into = make(spec.Env, len(entries))
		for _, e := range entries {
			(*into)[e.Name] = ""
		}
		defer func() { r.Expand = r.fillVariables }()
		r.Expand = func(v yamlfile.Value, text string) (string, bool) {
			r.warnOfUnexpanded(v, text, *into)
			return r.envValue(v, text)
		}
		for _, e := range entries {
			(*into)[e.Name], _ = r.Text(e.Value)
		}
	}
}

// envValue finds the references before it fills in the variables, so that what --var gives stays text.
func (r *reader) envValue(v yamlfile.Value, text string) (string, bool) {
	value, complete := spec.ParseValue(text), true
	for i, part := range value {
		if part.Variable == "" {
			var filled bool
			value[i].Text, filled = r.fillVariables(v, part.Text)
			complete = complete && filled
		}
	}
	return value.String(), complete
}

// warnOfUnexpanded points out the first $NAME that stays text though it is probably meant to be
// expanded, as YARN would for Skein.
func (r *reader) warnOfUnexpanded(v yamlfile.Value, text string, env spec.Env) {
	for _, match := range likelyReference().FindAllStringSubmatch(text, -1) {
		if _, inEnv := env[match[1]]; !spec.CanReferTo(match[1]) && (inEnv || oftenMeant().MatchString(match[1])) {
			r.Warn(v, "$%s %s", match[1], staysText)
			return
		}
	}
}

const staysText = "stays text, since not every container has that variable; to expand it, export this in the script"

// SplitUnexpanded separates, from Parse's other warnings, those that a $NAME in env stays text. They do not
// hold for an application that follows Skein's rules, under which every variable is expanded.
func SplitUnexpanded(warnings []yamlfile.Problem) (unexpanded, others []yamlfile.Problem) {
	for _, warning := range warnings {
		if strings.HasSuffix(warning.Message, staysText) {
			unexpanded = append(unexpanded, warning)
		} else {
			others = append(others, warning)
		}
	}
	return unexpanded, others
}

// EnvWarnings points out each reference to a variable of ports or gangs that its container will not have.
func EnvWarnings(s *spec.Spec) (warnings []string) {
	look := func(key string, env spec.Env, lacks func(string) bool) {
		for _, name := range slices.Sorted(maps.Keys(env)) {
			for _, part := range spec.ParseValue(env[name]) {
				if _, inEnv := env[part.Variable]; lacks(part.Variable) && !inEnv {
					warnings = append(warnings, fmt.Sprintf("%s.%s: %s stays text, since no port or gang gives that variable here", key, name, part.Text))
				}
			}
		}
	}
	look("master.env", s.Master.Env, spec.IsOptional)
	for _, name := range s.ServiceNames() {
		look("services."+name+".env", s.Services[name].Env, s.Services[name].Lacks)
	}
	return warnings
}

func (c *checker) env(key string, env spec.Env) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		value := spec.ParseValue(env[name])
		switch {
		case !envNamePattern().MatchString(name):
			c.fail(key+"."+name, `a variable's name is letters, digits and "_", and starts with no digit`)
		case !value.IsText() && needsText().MatchString(name):
			c.fail(key+"."+name, "this variable cannot refer to another; for a $ that is text, write $$")
		}
		c.argument(key+"."+name, name+"="+value.Expand(nil))
	}
}
