package rotation

import (
	"os"
	"slices"
)

// Used reports whether a log folder has rotated files.
func Used(folder string) bool {
	entries, _ := os.ReadDir(folder) // A folder that cannot be read has none that could be discarded.
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		_, ok := Parse(entry.Name())
		return ok
	})
}

// Discard rotates away all of a stream whose container has ended. An empty file stays, whose name tells
// readers how much there was. A stream that is not rotated is left alone.
func Discard(folder, name string) error {
	w := &Writer{folder: folder, stream: name}
	if err := w.findFiles(); err != nil || len(w.earlier) == 0 {
		return err
	}
	last := w.earlier[len(w.earlier)-1]
	info, err := os.Stat(w.path(last))
	if err != nil {
		return err
	}
	if info.Size() == 0 && last.Current {
		w.earlier = w.earlier[:len(w.earlier)-1]
	}
	end, err := w.openCurrent(last.Start + info.Size())
	if err != nil {
		return err
	}
	defer end.Close()
	return w.removeAllBut(0)
}
