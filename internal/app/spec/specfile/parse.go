// Package specfile reads and checks the spec that a user wrote, in YAML or JSON.
// The format is a superset of that of Skein, a Python tool for running jobs on YARN.
// A file that turns out to be a Yarnfile goes to package yarnfile, and its translation gets the same checks.
//
// keys.go says which keys exist, check.go which values are allowed, paths.go
// how the files that a spec names are found, and code.go where a variable may not stand. operating.go, env.go,
// scripts.go, archives.go, batch.go, columns.go and globs.go have what is particular to those.
package specfile

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/spec/yarnfile"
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
	// Site is the cluster that a Yarnfile is read for. Without one, it can name only this machine's files.
	Site yarnfile.Site
}

// Load reads the spec file at path, as Parse does. The path gives the options their Name and Dir.
func Load(path string, opts Options) (*spec.Spec, []yamlfile.Problem, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	opts.Name, opts.Dir = path, filepath.Dir(path)
	return Parse(file, opts)
}

// Parse reads a spec or a Yarnfile, in YAML or JSON, and returns the spec with any warnings. For a
// bad file the error is a yamlfile.Problems.
func Parse(source io.Reader, opts Options) (*spec.Spec, []yamlfile.Problem, error) {
	var s *spec.Spec
	warnings, err := yamlfile.Read(source, opts.Name, format, func(file *yamlfile.Reader, root yamlfile.Value) {
		r := &reader{Reader: file, opts: opts, usedVars: map[string]bool{}}
		if yarnfile.Is(root) {
			resolve := func(f spec.File) spec.File { return ResolveFile(f, opts.Dir) }
			s = yarnfile.Read(file, root, yarnfile.Options{Site: opts.Site, ResolveFile: resolve, Check: check})
		} else {
			r.Expand = r.fillVariables
			if s = r.spec(root); !r.Exhausted() {
				r.AddChecks(check(s))
			}
		}
		for _, name := range slices.Sorted(maps.Keys(opts.Vars)) {
			if !r.usedVars[name] {
				r.Warn(yamlfile.Value{}, "--var %s is not used", name)
			}
		}
	})
	if err != nil {
		return nil, warnings, err
	}
	return s, warnings, nil
}

// reader reads one spec. Its methods in keys.go each read one part.
type reader struct {
	*yamlfile.Reader
	opts     Options
	usedVars map[string]bool
	// inCode is set while the text being read is one that a shell will run.
	inCode bool
	// hasTable is set while the service being read takes its tasks from a table.
	hasTable bool
}

var format = yamlfile.Format{
	Noun:          "spec",
	IfEmpty:       "it needs a service or a master.script",
	IfTooLarge:    "move large content into files",
	SkipBlank:     true,
	IgnoredPrefix: "x-",
	// These are what other tools call our keys.
	Synonyms: map[string]string{
		"cpu": "vcores", "cpus": "vcores", "cores": "vcores", "mem": "memory", "ram": "memory",
		"replicas": "instances", "count": "instances", "environment": "env", "depends_on": "depends",
		"cmd": "command", "args": "command", "run": "script", "restarts": "max_restarts", "hosts": "nodes",
	},
	Parents: map[string]string{"memory": "resources", "vcores": "resources", "gpus": "resources", "fpgas": "resources"},
}
