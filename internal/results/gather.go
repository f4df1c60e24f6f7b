package results

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/bobbin/bobbin/internal/filetree"
)

// inMemory is how many bytes of a run's files are kept in memory. That is much quicker than making a
// folder for them and removing it.
const inMemory = 4 << 10

// Gathered holds the files of one run until they are saved.
type Gathered struct {
	files []File
	size  int64
	// small has the content of each file that is in memory. The others are in folder, under their indexes.
	small  [][]byte
	folder string
}

// Gather takes the files that match the patterns out of a run's folder, which is then free for the next
// run. It may make the folder into, which must be on the same disk and must not exist. Shipped is what the
// folder held at the start, or nil. An error names the file that cannot be a result.
func Gather(folder string, patterns []string, shipped *filetree.Source, into string) (*Gathered, error) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, fmt.Errorf("cannot collect files: %w", err)
	}
	defer root.Close()
	matches, err := findMatches(root, patterns, shipped)
	if err != nil {
		return nil, err
	}
	g := &Gathered{files: make([]File, len(matches)), small: make([][]byte, len(matches))}
	// Links come first, since they may lead to files that are about to be moved.
	for _, linked := range []bool{true, false} {
		for i, match := range matches {
			if match.linked != linked {
				continue
			}
			if err := g.take(root, i, match, into); err != nil {
				return nil, errors.Join(cannotCollect(match.Name, err), g.Remove())
			}
		}
	}
	return g, nil
}

func (g *Gathered) take(root *os.Root, index int, m match, into string) (err error) {
	g.files[index], g.size = m.File, g.size+m.Size
	switch {
	case m.Size == 0:
		g.small[index] = []byte{}
		return nil
	case g.size <= inMemory:
		g.small[index], err = root.ReadFile(m.Name)
		g.files[index].Size = int64(len(g.small[index]))
		return err
	case g.folder == "":
		if err := os.MkdirAll(into, privateFolder); err != nil {
			return err
		}
		g.folder = into
	}
	// A file cannot be moved out of a folder that is read-only.
	if !m.linked && os.Rename(filepath.Join(root.Name(), m.Name), g.path(index)) == nil {
		return nil
	}
	from, err := root.Open(m.Name)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(g.path(index), os.O_WRONLY|os.O_CREATE|os.O_EXCL, privateFile)
	if err != nil {
		return err
	}
	return errors.Join(copyFile(to, from, m.File), to.Close())
}

func (g *Gathered) path(index int) string { return filepath.Join(g.folder, strconv.Itoa(index)) }

func (g *Gathered) copyTo(to io.Writer, index int) error {
	if content := g.small[index]; content != nil {
		_, err := to.Write(content)
		return err
	}
	from, err := os.Open(g.path(index))
	if err != nil {
		// This must not pass for the absence of the results themselves.
		return notWhole{fmt.Sprintf("%s cannot be read: %v", g.files[index].Name, err)}
	}
	defer from.Close()
	return copyFile(to, from, g.files[index])
}

// Size returns the bytes in all the files. Like Len and Remove, it may be called on nil.
func (g *Gathered) Size() int64 {
	if g == nil {
		return 0
	}
	return g.size
}

// Len returns the number of files.
func (g *Gathered) Len() int {
	if g == nil {
		return 0
	}
	return len(g.files)
}

// Remove frees the room that the files take.
func (g *Gathered) Remove() error {
	if g == nil || g.folder == "" {
		return nil
	}
	return os.RemoveAll(g.folder)
}
