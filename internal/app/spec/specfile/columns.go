package specfile

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// This file checks a service against the columns of its table. Only a shell puts a column's value in
// place of its name, so anywhere else every task would run with the same wrong text.

// placeholder matches $name and ${name}, and also {name} and ${{ name }}, which other tools fill in.
var placeholder = lazyregexp.New(`\$(\w+)|\$?\{+ *(\w+) *\}+`)

// CheckColumns reports, as a yamlfile.Problems, where a service is at odds with its table's variables.
func CheckColumns(name string, s *spec.Service, columns []string) error {
	var c checker
	key := "services." + name
	for _, variable := range slices.Sorted(maps.Keys(s.Env)) {
		if slices.Contains(columns, variable) {
			c.fail(key+".env."+variable, "the table has a column of this name too; rename one of them")
		}
		for _, match := range likelyReference().FindAllStringSubmatch(s.Env[variable], -1) {
			if slices.Contains(columns, match[1]) {
				c.fail(key+".env."+variable, "$%s would stay text, since no column is expanded here; export %s in the script instead", match[1], variable)
				break
			}
		}
	}
	c.misspeltColumns(key+".script", s.Script, s.Env, columns)
	var line commandLine
	for _, arg := range s.Command {
		if line.codeIsNext && !strings.HasPrefix(arg, "-") {
			c.misspeltColumns(key+".command", arg, s.Env, columns)
			break // What follows the code is its own to read.
		}
		c.unexpandedColumns(key+".command", arg, columns)
		line.add(arg)
	}
	return c.err()
}

// unexpandedColumns checks an argument. One with a space may be code for a program that expands it.
func (c *checker) unexpandedColumns(key, arg string, columns []string) {
	if strings.ContainsAny(strings.NewReplacer("{ ", "", " }", "").Replace(arg), " \t\n") {
		return
	}
	for _, match := range placeholder().FindAllStringSubmatch(arg, -1) {
		if column := match[1] + match[2]; slices.Contains(columns, column) {
			c.fail(key, `%s would stay text, since no shell reads the arguments; use one, as in sh -c './train "$%s"', or a script`, match[0], column)
			return
		}
	}
}

// misspeltColumns reports a variable that code reads but never sets, if it differs only in case from a
// column that the code does not read.
func (c *checker) misspeltColumns(key, code string, env spec.Env, columns []string) {
	read := map[string]bool{}
	for _, match := range likelyReference().FindAllStringSubmatch(code, -1) {
		read[match[1]] = true
	}
	for _, name := range slices.Sorted(maps.Keys(read)) {
		at := slices.IndexFunc(columns, func(column string) bool { return strings.EqualFold(column, name) && !read[column] })
		if _, inEnv := env[name]; at < 0 || inEnv || slices.Contains(columns, name) || spec.WhyReserved(name) != "" {
			continue
		}
		if sets := regexp.MustCompile(`\b` + name + ` *:?=|\b(for|read)\b[^;\n$]*\b` + name + `\b`); !sets.MatchString(code) {
			c.fail(key, "$%s would be empty, since the table's column is %s; write both in the same case", name, columns[at])
		}
	}
}
