package profile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bobbin/bobbin/internal/lazyregexp"
)

// These bound one profile, with all that it includes.
const (
	maxBytes = 4 << 20
	maxFiles = 1000
	maxDepth = 16 // of includes, and of blocks
)

// Load reads files, or folders of them, of which the earlier take precedence. It passes over those
// that do not exist or are closed to the user, unless all are.
func Load(paths ...string) (*Profile, error) {
	var (
		l       loader
		skipped error
		found   bool
	)
	for _, path := range paths {
		isFolder, err := examine(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			skipped = cmp.Or(skipped, err)
			continue
		}
		var file node
		if isFolder {
			err = l.readFolder(path, &file)
		} else {
			err = l.readFile(path, &file)
		}
		if err != nil {
			return nil, err
		}
		l.profile.root.merge(&file)
		found = true
	}
	if !found && skipped != nil {
		return nil, skipped
	}
	return l.finish(), nil
}

// examine does not open a pipe, which would lose its content.
func examine(path string) (isFolder bool, err error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return false, err
	}
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	return info.IsDir(), file.Close()
}

// Parse reads a profile from text that stands alone, and so may include no file.
func Parse(text string) (*Profile, error) {
	l := loader{standsAlone: true}
	if err := l.parse("krb5.conf", text, &l.profile.root); err != nil {
		return nil, err
	}
	return l.finish(), nil
}

type loader struct {
	profile Profile
	// overlooked holds the sections that MIT takes for a comment, because they are indented and
	// come first in their file. They count after all else.
	overlooked          node
	standsAlone         bool
	bytes, files, depth int
}

func (l *loader) finish() *Profile {
	l.profile.root.merge(&l.overlooked)
	return &l.profile
}

func (l *loader) readFile(path string, root *node) error {
	if l.files++; l.files > maxFiles {
		return fmt.Errorf("more than %d files are included", maxFiles)
	}
	file, err := os.Open(path)
	if err != nil {
		return l.noteIfAbsent(path, err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	if err != nil {
		return err
	}
	if l.bytes += len(text); l.bytes > maxBytes {
		return fmt.Errorf("%s: the settings are over %d MiB", path, maxBytes>>20)
	}
	return l.parse(path, string(text), root)
}

// includable leaves out hidden files, and the copies that editors and package managers keep.
var includable = lazyregexp.New(`^([\w-]+|[^.].*\.conf)$`)

func (l *loader) readFolder(path string, root *node) error {
	entries, err := os.ReadDir(path)
	if err != nil {
		return l.noteIfAbsent(path, err)
	}
	for _, entry := range entries {
		if includable().MatchString(entry.Name()) {
			if err := l.include(filepath.Join(path, entry.Name()), root); err != nil {
				return err
			}
		}
	}
	return nil
}

// include finds nothing in a folder, as MIT does.
func (l *loader) include(path string, root *node) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil
	}
	if l.depth == maxDepth {
		return fmt.Errorf("%s includes itself, or lies more than %d includes deep", path, maxDepth)
	}
	l.depth++
	defer func() { l.depth-- }()
	return l.readFile(path, root)
}

func (l *loader) noteIfAbsent(path string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	l.profile.Absent = append(l.profile.Absent, path)
	return nil
}
