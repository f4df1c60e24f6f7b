// Package specfile reads and checks the spec that a user wrote, in YAML or JSON.
// The format is a superset of that of Skein, a Python tool for running jobs on YARN.
//
// keys.go says which keys exist, check.go which values are allowed, and paths.go
// how the files that a spec names are found.
package specfile

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/yamlfile"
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
func Load(path string, vars map[string]string) (*spec.Spec, []yamlfile.Problem, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	return Parse(file, Options{Name: path, Dir: filepath.Dir(path), Vars: vars})
}

// Parse reads a spec in YAML or JSON, and returns it with any warnings. For a
// bad spec the error is a Problems.
func Parse(source io.Reader, opts Options) (*spec.Spec, []yamlfile.Problem, error) {
	decoded := transform.NewReader(source, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(decoded, spec.MaxBytes+1))
	if err != nil {
		return nil, nil, err
	}
	root, problem := compose(data)
	if problem != nil {
		problem.File = opts.Name
		return nil, nil, yamlfile.Problems{*problem}
	}

	r := newReader(opts, data)
	s := r.spec(value{node: root})
	if r.exhausted() {
		return nil, nil, yamlfile.Problems{{File: opts.Name, Message: fmt.Sprintf(
			"with its aliases and variables expanded, the spec is over the limit of %d MiB", spec.MaxExpandedBytes>>20)}}
	}
	r.addChecks(check(s))
	for _, name := range slices.Sorted(maps.Keys(opts.Vars)) {
		if !r.usedVars[name] {
			r.warnings = append(r.warnings, yamlfile.Problem{File: opts.Name, Message: fmt.Sprintf("--var %s is not used", name)})
		}
	}

	byLine := func(a, b yamlfile.Problem) int { return cmp.Compare(a.Line, b.Line) }
	slices.SortStableFunc(r.warnings, byLine)
	if len(r.problems) > 0 {
		slices.SortStableFunc(r.problems, byLine)
		return nil, r.warnings, r.problems
	}
	return s, r.warnings, nil
}

func compose(data []byte) (*yaml.Node, *yamlfile.Problem) {
	if len(data) > spec.MaxBytes {
		return nil, &yamlfile.Problem{Message: fmt.Sprintf("the spec is over the limit of %d MiB; move large content into files", spec.MaxBytes>>20)}
	}
	root, problem := Document(data)
	if root == nil && problem == nil {
		problem = &yamlfile.Problem{Message: "the spec is empty; it needs a service or a master.script"}
	}
	return root, problem
}
