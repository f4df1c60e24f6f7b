package specfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/httpapi"
)

// MaxMatches bounds the files of one glob. Each is uploaded, fetched by nodes and copied for tasks by itself.
const MaxMatches = 1000

// IsGlob reports whether text has a wildcard.
func IsGlob(text string) bool { return strings.ContainsAny(text, "*?[") }

// ExpandFile is ResolveFile for a source that may be a glob, and returns a file for each match. If the
// file has been given a name, one match at most is allowed. A path that exists as written is never a glob.
func ExpandFile(written spec.File, named bool, dir string) ([]spec.File, error) {
	resolved := ResolveFile(written, dir)
	if _, err := os.Lstat(resolved.Source); err == nil || !isLocal(resolved) || !IsGlob(written.Source) {
		return []spec.File{resolved}, nil
	}
	// The folders that dir adds to the path exist as written, so their brackets are text too.
	root := filepath.VolumeName(resolved.Source) + string(filepath.Separator)
	search := globSearch{onlyFolders: strings.HasSuffix(filepath.ToSlash(written.Source), "/")}
	switch err := search.within(root, strings.Split(resolved.Source[len(root):], string(filepath.Separator))); {
	case errors.Is(err, filepath.ErrBadPattern):
		return nil, fmt.Errorf("%s does not exist, and is not a valid glob", resolved.Source)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", resolved.Source, err)
	case len(search.matches) == 0:
		return nil, fmt.Errorf("%s matches no file", resolved.Source)
	case len(search.matches) > 1 && named:
		return nil, fmt.Errorf("%s matches %d files, which cannot share one name; leave out the name, so that each keeps its own, or ship their folder",
			resolved.Source, len(search.matches))
	}
	files := make([]spec.File, len(search.matches))
	for i, match := range search.matches {
		written.Source = match
		files[i] = ResolveFile(written, dir)
	}
	return files, nil
}

// BaseName is the name that a file keeps in a container if it is given none.
func BaseName(f spec.File) string { return path.Base(filepath.ToSlash(f.Source)) }

// A globSearch matches as a shell does. Unlike filepath.Glob, it leaves out dot files, stops at the limit,
// and reports a folder that it cannot read.
type globSearch struct {
	onlyFolders bool
	matches     []string
}

// within adds what matches the parts of a path below place.
func (g *globSearch) within(place string, parts []string) error {
	if len(parts) == 0 && !g.onlyFolders {
		return g.add(place)
	}
	switch info, err := os.Stat(place); {
	case errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir():
		return nil
	case err != nil:
		return err
	case len(parts) == 0:
		return g.add(place)
	}
	names, err := namesMatching(place, parts[0])
	for i := 0; i < len(names) && err == nil; i++ {
		err = g.within(filepath.Join(place, names[i]), parts[1:])
	}
	return err
}

func (g *globSearch) add(match string) error {
	if g.matches = append(g.matches, match); len(g.matches) > MaxMatches {
		return fmt.Errorf("it matches more than the limit of %d files; ship their folder instead", MaxMatches)
	}
	return nil
}

func namesMatching(folder, pattern string) (names []string, _ error) {
	switch _, err := os.Lstat(filepath.Join(folder, pattern)); {
	case err == nil:
		return []string{pattern}, nil
	case !IsGlob(pattern) && errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case !IsGlob(pattern):
		return nil, err
	case pattern == "**":
		return nil, errors.New("** is not supported; write */ for each level, or ship the whole folder")
	}
	pattern = strings.ReplaceAll(pattern, "[!", "[^")
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		matches, err := filepath.Match(pattern, entry.Name())
		if err != nil {
			return nil, err
		}
		if matches && (entry.Name()[0] != '.' || pattern[0] == '.') {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// AddFile puts a file among others, unless another has its name. One that two globs match is added once.
func AddFile(files map[string]spec.File, name string, file spec.File) error {
	if other, taken := files[name]; taken && other != file {
		return fmt.Errorf("two files are named %q: %s and %s", name, shownSource(other), shownSource(file))
	}
	files[name] = file
	return nil
}

// shownSource leaves out the parts of a URL that may hold a secret.
func shownSource(f spec.File) string {
	if isLocal(f) {
		return f.Source
	}
	return httpapi.WithoutCredentials(f.Source)
}
