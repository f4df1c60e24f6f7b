package cli

import (
	"os"
	"path"
	"strings"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/spec/specfile"
)

// This file reads --file, which run, submit and request share.

const fileUsage = "ship a file or archive, as `[NAME=]PATH`, a glob in quotes or a URL (repeatable)"

// filesOfFlags returns the files by their names in a container.
func filesOfFlags(flags []string) (map[string]spec.File, error) {
	files := map[string]spec.File{}
	for _, text := range flags {
		name, source, named := strings.Cut(text, "=")
		// A path may hold "=" too, as in data/day=1/part or day=*.
		if named = named && !strings.Contains(name, "/") && !namesFiles(text); !named {
			source = text
		}
		matches, err := specfile.ExpandFile(spec.File{Source: source}, named, "")
		if err != nil {
			return nil, usagef("--file: %w", err)
		}
		for _, file := range matches {
			if !named {
				name = specfile.BaseName(file) // The resolved path gives "." and ".." their real names.
			}
			if err := specfile.AddFile(files, name, file); err != nil {
				return nil, usagef("%w; rename one with --file NAME=PATH", err)
			}
		}
	}
	return files, nil
}

// namesFiles reports whether text is a local path that exists, or a glob that matches.
func namesFiles(text string) bool {
	matches, err := specfile.ExpandFile(spec.File{Source: text}, false, "")
	if err == nil {
		_, err = os.Stat(matches[0].Source)
	}
	return err == nil
}

// unquotedGlob explains the arguments that are left over when a shell has expanded the value of --file.
func unquotedGlob(extra []string) error {
	return usagef("unexpected argument %q; --file takes one path, so put a glob in quotes", extra[0])
}

// shipProgram adds a program named by a relative path, such as ./job.sh, to files. A container
// starts in an empty folder, so it would not find the program otherwise.
func shipProgram(program string, files map[string]spec.File) error {
	if !strings.Contains(program, "/") || path.IsAbs(program) {
		return nil
	}
	first, _, nested := strings.Cut(path.Clean(program), "/")
	if _, shipped := files[first]; shipped {
		return nil
	}
	if _, err := os.Stat(program); err != nil || nested {
		return usagef("a container would not find %s, since it starts in an empty folder; ship what it needs with --file", program)
	}
	files[first] = specfile.ResolveFile(spec.File{Source: program}, "")
	return nil
}
