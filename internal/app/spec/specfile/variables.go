package specfile

import (
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// variablePattern matches ${{ name }} and its escape, $${{. No shell accepts
// that syntax, so it cannot clash with the variables of a script.
var variablePattern = lazyregexp.New(`\$\$\{\{|\$\{\{\s*([^{}\s]*)\s*\}\}`)

// fillVariables replaces each ${{ name }} in the text of v. It runs after the YAML
// is parsed, so that a variable's value cannot change the document's structure.
func (r *reader) fillVariables(v yamlfile.Value, text string) (filled string, complete bool) {
	complete = true
	refused := map[string]bool{}
	filled = variablePattern().ReplaceAllStringFunc(text, func(reference string) string {
		if reference == "$${{" {
			return "${{"
		}
		name := variablePattern().FindStringSubmatch(reference)[1]
		replacement, given := r.opts.Vars[name]
		switch {
		case !given:
			complete = false
			r.Fail(v, "the variable %q has no value; pass --var %s=VALUE%s", name, name, r.ifColumn(name))
		case r.inCode && !isPlain(replacement):
			if complete = false; !refused[name] {
				r.failAsCode(v, name)
			}
			refused[name], replacement = true, ""
		}
		r.usedVars[name] = true
		if !r.Spend(len(replacement)) {
			return ""
		}
		return replacement
	})
	return filled, complete
}

// ifColumn is advice for someone who may have meant a column of the service's table.
func (r *reader) ifColumn(name string) string {
	if !r.hasTable {
		return ""
	}
	return ` or, for a column of the table, write "$` + name + `" in the script`
}
