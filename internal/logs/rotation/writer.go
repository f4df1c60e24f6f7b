package rotation

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// longestWholeLine is the length up to which no line is cut, in files of at least eight times that.
const longestWholeLine = 64 << 10

// A Writer appends to one stream. It is safe for concurrent use, and keeps each Write together. It has no
// buffer, so readers see what it has taken at once, and a process that is killed loses none of it.
type Writer struct {
	folder, stream string
	maxSize        int64
	keep           int
	mode           fs.FileMode

	mu sync.Mutex
	// file is nil once the Writer is closed.
	file        *os.File
	start, size int64
	midLine     bool
	// earlier has the files before the current one, oldest first. A node may have deleted any of them.
	earlier []File
}

// Open returns the Writer of a container's stdout or stderr, as name says. Folder is the log folder in
// which the container's wrapper has made the file of that name. If that is not there, the error matches
// fs.ErrNotExist, so a caller can try each of $LOG_DIRS in turn.
//
// No file grows past maxSize bytes, and keep full files stay beside the current one. Files end at line
// ends, unless a line is longer than an eighth of maxSize or than 64 KiB. If an earlier process in the
// container has left files, the Writer goes on from their end. Only one may be open for a stream.
//
// Send everything through the Writer, your own remarks included. What goes to the process's real stdout
// or stderr after Open is not rotated, and is shown only once the container has ended.
func Open(folder, name string, maxSize int64, keep int) (*Writer, error) {
	if maxSize < 1 || keep < 0 {
		return nil, fmt.Errorf("rotate %s: cannot keep %d files of %d bytes", name, keep, maxSize)
	}
	w := &Writer{folder: folder, stream: name, maxSize: maxSize, keep: keep}
	if err := w.open(); err != nil {
		if w.file != nil {
			w.file.Close()
		}
		return nil, fmt.Errorf("rotate %s: %w", name, err)
	}
	return w, nil
}

func (w *Writer) open() error {
	if err := w.findFiles(); err != nil {
		return err
	}
	if len(w.earlier) > 0 {
		return w.resume()
	}
	file, err := w.openCurrent(0)
	if err != nil {
		return err
	}
	w.file = file
	return w.takeOver()
}

// findFiles takes all that the folder has of the stream for earlier files.
func (w *Writer) findFiles() error {
	own, err := os.Stat(filepath.Join(w.folder, w.stream))
	if err != nil {
		return err
	}
	// Whoever may read the container's own file, such as its node, may read these too.
	w.mode = own.Mode().Perm()
	entries, err := os.ReadDir(w.folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if file, ok := Parse(entry.Name()); ok && file.Stream == w.stream {
			w.earlier = append(w.earlier, file)
		}
	}
	slices.SortFunc(w.earlier, func(a, b File) int { return cmp.Compare(a.Start, b.Start) })
	return nil
}

// resume goes on from the files of an earlier process, which may have been killed as it rotated them.
func (w *Writer) resume() error {
	last := w.earlier[len(w.earlier)-1]
	info, err := os.Stat(w.path(last))
	if err != nil {
		return err
	}
	if w.start = last.Start + info.Size(); last.Current {
		w.start, w.size, w.earlier = last.Start, info.Size(), w.earlier[:len(w.earlier)-1]
	}
	if w.file, err = w.openCurrent(w.start); err != nil {
		return err
	}
	return w.tidy()
}

// takeOver moves what the container's own file already holds to the start of the stream, which is
// where a reader that has seen it has put it.
func (w *Writer) takeOver() error {
	own, err := os.OpenFile(filepath.Join(w.folder, w.stream), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer own.Close()
	if n, err := io.Copy(w, own); err != nil || n == 0 {
		return err
	}
	return own.Truncate(0)
}

func (w *Writer) path(file File) string { return filepath.Join(w.folder, file.Name()) }

func (w *Writer) openCurrent(start int64) (*os.File, error) {
	return os.OpenFile(w.path(File{w.stream, start, true}), os.O_WRONLY|os.O_APPEND|os.O_CREATE, w.mode)
}

// Write appends to the stream. After an error, such as a full disk, a Write of the rest goes on from the
// same byte, so proctree.Patient can wrap the Writer.
func (w *Writer) Write(data []byte) (written int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file == nil {
		return 0, fs.ErrClosed
	}
	for written < len(data) && err == nil {
		rest := data[written:]
		n := w.fitting(rest)
		if n == 0 {
			err = w.rotate()
		} else if n, err = w.file.Write(rest[:n]); n > 0 {
			written, w.size, w.midLine = written+n, w.size+int64(n), rest[n-1] != '\n'
		}
	}
	return written, err
}

// fitting returns how much of data goes in the current file.
func (w *Writer) fitting(data []byte) int {
	room := max(0, w.maxSize-w.size)
	fits := int(min(int64(len(data)), room))
	lines := bytes.LastIndexByte(data[:fits], '\n') + 1
	if lines == 0 && (w.midLine || w.size == 0) {
		return fits
	}
	// A line of unknown length is not begun near the file's end. One that is known not to fit is begun
	// only if the file would otherwise be less than half full.
	reserve := min(w.maxSize/8, longestWholeLine)
	if fits < len(data) {
		reserve = w.maxSize / 2
	}
	if room-int64(lines) <= reserve {
		return lines
	}
	return fits
}

// rotate makes the next file before it renames this one. A node may delete a full file at any time, and
// the stream's length must not go with it.
func (w *Writer) rotate() error {
	// Room is made first, which is also what a full disk needs.
	if err := w.removeAllBut(max(0, w.keep-1)); err != nil {
		return err
	}
	next, err := w.openCurrent(w.start + w.size)
	if err != nil {
		return err
	}
	err = w.file.Close()
	w.earlier = append(w.earlier, File{w.stream, w.start, true})
	w.file, w.start, w.size = next, w.start+w.size, 0
	return errors.Join(err, w.tidy())
}

// tidy removes the earlier files that are not kept, and gives the rest the names of full ones.
func (w *Writer) tidy() error {
	if err := w.removeAllBut(w.keep); err != nil {
		return err
	}
	for i, file := range w.earlier {
		if !file.Current {
			continue
		}
		full := File{Stream: w.stream, Start: file.Start}
		if err := os.Rename(w.path(file), w.path(full)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		w.earlier[i] = full
	}
	return nil
}

func (w *Writer) removeAllBut(keep int) error {
	for ; len(w.earlier) > keep; w.earlier = w.earlier[1:] {
		if err := os.Remove(w.path(w.earlier[0])); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Close closes the current file. That keeps its name, since the container's command may be run again.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file == nil {
		return fs.ErrClosed
	}
	file := w.file
	w.file = nil
	return file.Close()
}
