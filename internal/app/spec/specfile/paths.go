package specfile

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/archive"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/internal/yamlfile"
)

// urlPattern requires a scheme of two letters or more, so that C:/data counts as a path.
var urlPattern = lazyregexp.New(`^[a-zA-Z][a-zA-Z0-9+.-]+:/`)

// isLocal reports whether the file is on the submitter's machine.
func isLocal(f spec.File) bool { return !urlPattern().MatchString(f.Source) }

// ResolveFile fills in the file's defaults and makes a local source absolute,
// starting from dir. As in Skein, a file: URL names a local file, and has no escapes.
func ResolveFile(f spec.File, dir string) spec.File {
	if scheme, name, found := strings.Cut(f.Source, ":"); found && strings.EqualFold(scheme, "file") {
		f.Source = filepath.FromSlash(strings.TrimPrefix(name, "//"))
	}
	if isLocal(f) {
		f.Source = absolutePath(f.Source, dir)
	}
	inferred := spec.TypeFile
	// A jar is unpacked only on request.
	if archive.FormatByName(f.Source) != "" && !strings.EqualFold(filepath.Ext(f.Source), ".jar") {
		inferred = spec.TypeArchive
	}
	f.Type = cmp.Or(f.Type, inferred)
	f.Visibility = cmp.Or(f.Visibility, spec.VisibilityApplication)
	return f
}

// ParseTasks reads the short form of tasks: a count, or else the path, from
// dir, of a file with one input per line.
func ParseTasks(text, dir string) *spec.Tasks {
	tasks := &spec.Tasks{Retries: spec.DefaultTaskRetries}
	if yamlfile.IsWholeNumber(text) {
		// A number that overflows becomes the largest int, which Check reports as over the
		// limit.
		tasks.Count, _ = strconv.Atoi(strings.ReplaceAll(text, "_", ""))
	} else {
		tasks.File = absolutePath(text, dir)
	}
	return tasks
}

// absolutePath expands a leading "~/" and resolves path against dir. If that fails, it returns
// the path as it is, and Check later reports the file as missing.
func absolutePath(path, dir string) string {
	if path == "" {
		return ""
	}
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		if home, err := os.UserHomeDir(); err == nil {
			path = filepath.Join(home, rest)
		}
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}
