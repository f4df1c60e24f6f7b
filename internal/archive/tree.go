package archive

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// These are Linux's limits on a path, and on one name in it.
const (
	maxPath = 4095
	maxName = 255
)

// cleanName returns the path within the archive's folder that a name stands for, if it has one. As
// for tar and unzip, an absolute name starts at that folder.
func (w *walker) cleanName(name string) (clean string, ok bool) {
	if hasParentStep(name) {
		w.portable = false // The tar program refuses such a name even if it stays within the folder.
	}
	clean = path.Clean(strings.TrimLeft(name, "/"))
	// ValidPath would also refuse a name that is not UTF-8, which a tar may have.
	return clean, fs.ValidPath(strings.ToValidUTF8(clean, "?"))
}

func hasParentStep(name string) bool { return slices.Contains(strings.Split(name, "/"), "..") }

// A tree is what an archive has unpacked to so far. It finds the entries that contradict earlier
// ones, at which each unpacker would fail or go on in a way of its own.
type tree struct {
	// nodes is keyed by the hash of each path, so that long names take no more memory than short ones.
	nodes        map[[sha256.Size]byte]treeNode
	emptyFolders int
}

type treeNode struct {
	kind Kind
	// mayLeave marks a symbolic link whose target is absolute or goes up a folder.
	mayLeave   bool
	hasEntries bool
}

func keyOf(name string) [sha256.Size]byte { return sha256.Sum256([]byte(name)) }

func (t *tree) isEmpty() bool { return len(t.nodes) == 0 }

func (t *tree) has(name string) bool { return t.nodes[keyOf(name)].kind != 0 }

// add notes an entry. The error is written to follow the entry's name.
func (t *tree) add(entry Entry) error {
	if err := checkNames(entry); err != nil {
		return err
	}
	node := treeNode{kind: entry.Kind}
	switch entry.Kind {
	case SymbolicLink:
		node.mayLeave = path.IsAbs(entry.Target) || hasParentStep(entry.Target)
	case HardLink:
		if node = t.nodes[keyOf(entry.Target)]; node.kind != File && node.kind != SymbolicLink {
			return fmt.Errorf("a hard link to %.200q, which is not a file that comes before it", entry.Target)
		}
	}
	earlier := t.nodes[keyOf(entry.Name)]
	if entry.Name == "." {
		earlier.kind = Folder
	}
	switch {
	case earlier.kind == Folder && node.kind == Folder:
		return nil
	case earlier.kind != 0 && (earlier.kind == Folder || node.kind == Folder):
		return errors.New("which is both a file and a folder")
	case t.nodes == nil:
		t.nodes = map[[sha256.Size]byte]treeNode{}
	}
	if t.nodes[keyOf(entry.Name)] = node; node.kind == Folder {
		t.emptyFolders++
	}
	return t.addParents(entry.Name)
}

func (t *tree) addParents(name string) error {
	for name = path.Dir(name); name != "."; name = path.Dir(name) {
		key := keyOf(name)
		switch parent := t.nodes[key]; {
		case parent.kind == File:
			return fmt.Errorf("which would lie inside the file %.200q", name)
		case parent.mayLeave:
			return fmt.Errorf("which would be written through the link %.200q, and could land outside the folder", name)
		case parent.kind == SymbolicLink || parent.hasEntries:
			return nil
		case parent.kind == Folder:
			t.emptyFolders--
		}
		t.nodes[key] = treeNode{kind: Folder, hasEntries: true}
	}
	return nil
}

func checkNames(entry Entry) error {
	tooLong := func(name string) bool { return len(name) > maxName }
	switch {
	case len(entry.Name) > maxPath || slices.ContainsFunc(strings.Split(entry.Name, "/"), tooLong):
		return errors.New("whose name is too long for Linux")
	case strings.ContainsRune(entry.Name, 0):
		return errors.New("whose name holds a NUL byte")
	case entry.Kind == SymbolicLink && (entry.Target == "" || len(entry.Target) > maxPath || strings.ContainsRune(entry.Target, 0)):
		return errors.New("a link whose target is not a path")
	case entry.Size < 0:
		return errors.New("whose size is not possible")
	}
	return nil
}
