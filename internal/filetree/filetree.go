// Package filetree gives a container, or one run of a task, files of its own. What it then does to
// them changes nothing for the others.
//
// A file or folder of up to records.CopyLimit is copied. A larger one, such as a Python environment,
// would cost too much time and space. It gets new folders that hold hard links to the source's
// files, so files can be added, replaced and removed. Only their read-only mode protects the content.
package filetree

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/records"
)

// blockSize is the least that a file takes on a disk. Counting it also bounds how many are copied.
const blockSize = 4096

// A Source is a file, link or folder as it was when it was read. It is safe for concurrent use.
type Source struct {
	path     string
	mode     fs.FileMode
	modified time.Time
	size     int64
	bytes    int64     // on disk, with all below it
	children []*Source // sorted by name
}

// Read lists what is at path, without following links. Of a folder, it leaves out the entries that
// except names.
func Read(path string, except ...string) (*Source, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	source := &Source{path: path, mode: info.Mode(), modified: info.ModTime(), size: info.Size(), bytes: max(info.Size(), blockSize)}
	if !info.IsDir() {
		return source, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if slices.Contains(except, entry.Name()) {
			continue
		}
		child, err := Read(filepath.Join(path, entry.Name()))
		if err != nil {
			return nil, err
		}
		source.children, source.bytes = append(source.children, child), source.bytes+child.bytes
	}
	return source, nil
}

func (s *Source) name() string { return filepath.Base(s.path) }

// Child returns a folder's entry, or nil if it had none of that name. A nil Source has no entries.
func (s *Source) Child(name string) *Source {
	if s == nil {
		return nil
	}
	i, found := slices.BinarySearchFunc(s.children, name, func(child *Source, name string) int { return strings.Compare(child.name(), name) })
	if !found {
		return nil
	}
	return s.children[i]
}

// Matches reports whether info describes the source, or what was made from it, with no sign of a
// change. It does not look into a folder. Nothing matches a nil Source.
func (s *Source) Matches(info fs.FileInfo) bool {
	if s == nil || s.mode.Type() != info.Mode().Type() {
		return false
	}
	// The copy of a link has the length of the original, but not its time.
	return info.IsDir() || s.size == info.Size() && (s.mode.Type() == fs.ModeSymlink || s.modified.Equal(info.ModTime()))
}

func (s *Source) large() bool { return s.bytes > records.CopyLimit }

// Place makes the source appear at path. A large file appears as a symbolic link.
func (s *Source) Place(path string) error {
	if s.large() && s.mode.IsRegular() {
		return os.Symlink(s.path, path)
	}
	return (&placed{source: s, linked: s.large()}).create(path)
}

// A Folder holds the entries of a source folder, and can be put back to that state after use. That
// is much quicker than making it again.
type Folder struct {
	path string
	root placed
}

// NewFolder makes a folder at path. Each entry of the source is copied or linked by its own size.
func NewFolder(source *Source, path string) (*Folder, error) {
	folder := &Folder{path: path, root: placed{source: source}}
	for _, child := range source.children {
		folder.root.children = append(folder.root.children, &placed{source: child, linked: child.large()})
	}
	return folder, folder.root.create(path)
}

// Path is where the folder is now.
func (f *Folder) Path() string { return f.path }

// Renew undoes all that has been done to the folder, and moves it to path.
func (f *Folder) Renew(path string) error {
	if err := f.root.restore(f.path); err != nil {
		return err
	}
	if err := os.Rename(f.path, path); err != nil {
		return err
	}
	f.path = path
	return nil
}

// placed is what was made from a Source.
type placed struct {
	source *Source
	// linked means that the files at and below it are hard links.
	linked bool
	// made is how it looked when it was made. It is nil for a hard link.
	made     fs.FileInfo
	children []*placed
}

func (p *placed) create(path string) (err error) {
	switch mode := p.source.mode; {
	case mode.IsDir():
		return p.createFolder(path)
	case mode&fs.ModeSymlink != 0:
		var target string
		if target, err = os.Readlink(p.source.path); err == nil {
			err = os.Symlink(target, path)
		}
	case (p.linked || !mode.IsRegular()) && os.Link(p.source.path, path) == nil:
		p.made = nil
		return nil
	default: // It is small, or on another disk.
		err = p.source.copyTo(path)
	}
	if err == nil {
		p.made, err = os.Lstat(path)
	}
	return err
}

func (p *placed) createFolder(path string) error {
	if p.children == nil {
		for _, child := range p.source.children {
			p.children = append(p.children, &placed{source: child, linked: p.linked})
		}
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	for _, child := range p.children {
		if err := child.create(filepath.Join(path, child.source.name())); err != nil {
			return err
		}
	}
	return p.backdate(path)
}

// backdate gives a folder a time in the past, and notes it. A disk's clock is coarse, so a change
// might otherwise leave the folder with the time that it already had.
func (p *placed) backdate(path string) (err error) {
	if err = os.Chtimes(path, time.Time{}, time.Now().Add(-time.Minute)); err == nil {
		p.made, err = os.Lstat(path)
	}
	return err
}

func (s *Source) copyTo(path string) error {
	// A program cannot be run while any process has it open for writing, as a child forked now would.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	from, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, s.mode.Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	// Python and make judge by a file's time whether what was built from it is still good.
	return errors.Join(err, to.Close(), os.Chtimes(path, time.Time{}, s.modified))
}

// restore makes path as it was made. Every folder and copy is looked at, but a hard link only if
// the time of its folder shows that entries there have changed.
func (p *placed) restore(path string) error {
	now, err := os.Lstat(path)
	switch {
	case err != nil || !p.isSame(now):
		if err := Remove(path); err != nil {
			return err
		}
		return p.create(path)
	case !now.IsDir():
		return nil
	}
	changed := !now.ModTime().Equal(p.made.ModTime())
	for _, child := range p.children {
		if changed || child.made != nil {
			if err := child.restore(filepath.Join(path, child.source.name())); err != nil {
				return err
			}
		}
	}
	if !changed {
		// Restoring a child may have changed this folder's time. The next restore then looks closer.
		return nil
	}
	return errors.Join(p.removeAdded(path), p.backdate(path))
}

func (p *placed) isSame(now fs.FileInfo) bool {
	if p.made == nil {
		source, err := os.Lstat(p.source.path)
		return err == nil && os.SameFile(source, now)
	}
	return os.SameFile(p.made, now) && p.made.Mode() == now.Mode() &&
		(now.IsDir() || p.made.Size() == now.Size() && p.made.ModTime().Equal(now.ModTime()))
}

func (p *placed) removeAdded(path string) error {
	own := make(map[string]bool, len(p.children))
	for _, child := range p.children {
		own[child.source.name()] = true
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if !own[entry.Name()] {
			err = errors.Join(err, Remove(filepath.Join(path, entry.Name())))
		}
	}
	return err
}

// Remove is os.RemoveAll, but also removes folders that were made read-only, as Go's module cache is.
func Remove(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(name string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700) // The second RemoveAll reports what this could not fix.
		}
		return nil
	})
	return os.RemoveAll(path)
}
