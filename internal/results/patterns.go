package results

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bobbin/bobbin/internal/filetree"
	"github.com/bobbin/bobbin/internal/staging"
)

// MaxFiles is how many files may be collected from one run.
const MaxFiles = 10_000

// A match is a file that a pattern has found.
type match struct {
	File
	// linked means that there is a symbolic link in its path.
	linked bool
}

// An entry is something in a run's folder. Its info is what a link leads to, once that is followed.
type entry struct {
	name    string
	info    fs.FileInfo
	linked  bool
	shipped *filetree.Source
	parent  *entry
}

// A matcher finds files in a folder, and can reach nothing outside it.
type matcher struct {
	root    *os.Root
	taken   map[string]bool
	matches []match
}

// findMatches returns the files that match any of the patterns, in order of name.
func findMatches(root *os.Root, patterns []string, shipped *filetree.Source) ([]match, error) {
	info, err := root.Stat(".")
	if err != nil {
		return nil, cannotCollect(".", err)
	}
	m := matcher{root: root, taken: map[string]bool{}}
	for _, pattern := range patterns {
		parts := slices.DeleteFunc(strings.Split(pattern, "/"), func(part string) bool { return part == "" || part == "." })
		if len(parts) > 0 && parts[len(parts)-1] == "**" {
			parts[len(parts)-1] = "*" // A folder is taken whole in any case.
		}
		if err := m.find(&entry{name: ".", info: info, shipped: shipped}, parts); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(m.matches, func(a, b match) int { return strings.Compare(a.Name, b.Name) })
	return m.matches, nil
}

// find takes what the rest of a pattern matches, from e on.
func (m *matcher) find(e *entry, parts []string) error {
	if len(parts) == 0 {
		return m.take(e)
	}
	if !e.info.IsDir() {
		return nil
	}
	part, rest := parts[0], parts[1:]
	if part == "**" {
		if err := m.find(e, rest); err != nil {
			return err
		}
		// As in a shell, it follows no link.
		return m.eachChild(e, "*", func(child *entry) error { return m.find(child, parts) })
	}
	return m.eachChild(e, part, func(child *entry) error {
		if len(rest) > 0 && !child.shipped.Matches(child.info) {
			// A wildcard may come across any link, but one that is named was meant to be followed.
			if err := m.follow(child); err != nil && isLiteral(part) {
				return err
			}
		}
		return m.find(child, rest)
	})
}

func isLiteral(part string) bool { return !strings.ContainsAny(part, `*?[\`) }

// eachChild calls use for the entries of a folder that match one part of a pattern, or for all if that is empty.
func (m *matcher) eachChild(folder *entry, part string, use func(*entry) error) error {
	names, err := m.namesIn(folder, part)
	if err != nil {
		return cannotCollect(folder.name, err)
	}
	for _, name := range names {
		child := &entry{name: path.Join(folder.name, name), linked: folder.linked, shipped: folder.shipped.Child(name), parent: folder}
		if child.info, err = m.root.Lstat(child.name); errors.Is(err, fs.ErrNotExist) || child.name == staging.Dir {
			continue
		} else if err != nil {
			return cannotCollect(child.name, err)
		}
		if err := use(child); err != nil {
			return err
		}
	}
	return nil
}

func (m *matcher) namesIn(folder *entry, part string) ([]string, error) {
	if part != "" && isLiteral(part) {
		return []string{part}, nil
	}
	opened, err := m.root.Open(folder.name)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	names, err := opened.Readdirnames(0)
	part = strings.ReplaceAll(part, "[!", "[^") // Shells take either.
	return slices.DeleteFunc(names, func(name string) bool {
		matches, _ := path.Match(part, name) // The spec's check has refused a bad pattern.
		return part != "" && (!matches || name[0] == '.' && part[0] != '.')
	}), err
}

// follow makes an entry that is a link stand for what it leads to.
func (m *matcher) follow(e *entry) error {
	if e.info.Mode().Type() != fs.ModeSymlink {
		return nil
	}
	info, err := m.root.Stat(e.name)
	if err != nil {
		return cannotCollect(e.name, errors.New("it is a link, and does not lead by a relative path to anything in the working folder"))
	}
	for above := e.parent; above != nil; above = above.parent {
		if os.SameFile(above.info, info) {
			return cannotCollect(e.name, errors.New("it is a link to a folder that it is in"))
		}
	}
	e.info, e.linked = info, true
	return nil
}

// take adds a file, or all that is in a folder.
func (m *matcher) take(e *entry) error {
	wasShipped := e.shipped.Matches(e.info)
	if m.taken[e.name] || wasShipped && !e.info.IsDir() {
		return nil
	}
	m.taken[e.name] = true
	if err := m.follow(e); err != nil {
		return err
	}
	switch mode := e.info.Mode(); {
	case mode.IsDir():
		empty := true
		err := m.eachChild(e, "", func(child *entry) error {
			empty = false
			return m.take(child)
		})
		if err != nil || !empty || wasShipped || e.parent == nil {
			return err
		}
		return m.add(match{File: File{Name: e.name, EmptyFolder: true}})
	case !mode.IsRegular():
		return cannotCollect(e.name, errors.New("it is a pipe, a socket or a device"))
	case mode&0o400 == 0:
		return cannotCollect(e.name, fs.ErrPermission)
	}
	return m.add(match{fileOf(e.name, e.info), e.linked})
}

func (m *matcher) add(found match) error {
	parts := strings.Split(found.Name, "/")
	switch {
	case parts[0] == stdoutName || parts[0] == stderrName:
		return cannotCollect(found.Name, errors.New("the command's own output is saved under that name"))
	case !utf8.ValidString(found.Name) || strings.Contains(found.Name, ":") || slices.Contains(parts, ".snapshot"):
		return cannotCollect(found.Name, errors.New(`HDFS takes only names in UTF-8, with no colon, other than ".snapshot"`))
	case len(m.matches) == MaxFiles:
		return cannotCollect(found.Name, fmt.Errorf("one run may have %d files; put them in an archive", MaxFiles))
	}
	m.matches = append(m.matches, found)
	return nil
}

func cannotCollect(name string, why error) error {
	if inPath, ok := errors.AsType[*fs.PathError](why); ok {
		why = inPath.Err
	}
	return fmt.Errorf("cannot collect %q: %w", name, why)
}
