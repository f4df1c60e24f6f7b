package inputs

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
)

// File is a shipped file of inputs. Only the lines' offsets are in memory.
type File struct {
	file    *os.File
	offsets []uint32 // of each line, and of the end
}

// Open opens a file that holds what Read returned.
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

// Len is the number of tasks.
func (in *File) Len() int { return len(in.offsets) - 1 }

// Line returns a task's input, without its newline.
func (in *File) Line(task int) ([]byte, error) {
	start, end := in.offsets[task], in.offsets[task+1]-1
	line := make([]byte, end-start)
	_, err := in.file.ReadAt(line, int64(start))
	return line, err
}

// Batches calls use with all the lines in order, many at a time, and the number of the first task
// among them. The lines are valid only until use returns.
func (in *File) Batches(use func(first int, lines []byte) error) error {
	buffer := make([]byte, batchBytes+maxLineBytes+1)
	for first := 0; first < in.Len(); {
		start := in.offsets[first]
		next, _ := slices.BinarySearch(in.offsets[:in.Len()], start+batchBytes)
		lines := buffer[:in.offsets[next]-start]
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
