package inputs

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/bobbin/bobbin/internal/tempfile"
)

// File is a master's file of one service's inputs. Only the lines' offsets are in memory. Any goroutine
// may read it while one appends.
type File struct {
	file *os.File

	mu      sync.Mutex
	offsets []uint32 // of each line, and of the end
}

// Open opens a file that holds what Read returned. It cannot be appended to.
func Open(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	in := &File{file: file, offsets: []uint32{0}}
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxLineBytes+1)
	for end := uint32(0); lines.Scan(); {
		end += uint32(len(lines.Bytes())) + 1
		in.offsets = append(in.offsets, end)
	}
	if err := lines.Err(); err != nil {
		return nil, errors.Join(fmt.Errorf("reading %s: %w", path, err), file.Close())
	}
	return in, nil
}

// Create returns an empty file in a folder, which is gone once it is closed.
func Create(folder string) (*File, error) {
	file, err := tempfile.In(folder)
	if err != nil {
		return nil, err
	}
	return &File{file: file, offsets: []uint32{0}}, nil
}

// present returns the offsets as they are now. Append changes none that are among them.
func (in *File) present() []uint32 {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.offsets
}

// Append adds lines, each ending in a newline. If it fails it has added none, and may be called again.
func (in *File) Append(lines []byte) error {
	offsets := in.present()
	end := offsets[len(offsets)-1]
	if _, err := in.file.WriteAt(lines, int64(end)); err != nil {
		return err
	}
	for line := range bytes.Lines(lines) {
		end += uint32(len(line))
		offsets = append(offsets, end)
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.offsets = offsets
	return nil
}

// Len is the number of tasks.
func (in *File) Len() int { return len(in.present()) - 1 }

// Line returns a task's input, without its newline.
func (in *File) Line(task int) ([]byte, error) {
	offsets := in.present()
	if task >= len(offsets)-1 {
		return nil, fmt.Errorf("task %d has no input", task)
	}
	start, end := offsets[task], offsets[task+1]-1
	line := make([]byte, end-start)
	_, err := in.file.ReadAt(line, int64(start))
	return line, err
}

// Batches calls use with the lines from task first on, many at a time, and the number of the first task
// among them. The lines are valid only until use returns.
func (in *File) Batches(first int, use func(first int, lines []byte) error) error {
	offsets := in.present()
	count := len(offsets) - 1
	buffer := make([]byte, min(batchBytes+maxLineBytes+1, offsets[count]-offsets[first]))
	for first < count {
		start := offsets[first]
		next, _ := slices.BinarySearch(offsets[:count], start+batchBytes)
		lines := buffer[:offsets[next]-start]
		if _, err := in.file.ReadAt(lines, int64(start)); err != nil {
			return err
		}
		if err := use(first, lines); err != nil {
			return err
		}
		first = next
	}
	return nil
}

// Close closes the file.
func (in *File) Close() error { return in.file.Close() }
