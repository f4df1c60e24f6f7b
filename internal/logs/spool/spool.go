// Package spool holds output that cannot be shown yet, such as the start of a line. That can be of any
// size, so what does not fit in a fixed amount of memory goes to temporary files.
package spool

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/bobbin/bobbin/internal/tempfile"
)

const (
	// sharedMemory is how much all the queues of a Budget may hold in memory.
	sharedMemory = 16 << 20
	// A queue of up to smallQueue bytes stays in memory in any case, so that thousands of short
	// lines do not take a file each.
	smallQueue = 4 << 10
	// A queue of more than largeQueue bytes goes to a file in any case. Growing a slice to the whole of
	// sharedMemory would take several times as much, in copies that wait for the garbage collector.
	largeQueue = 1 << 20
)

// A Budget is the memory that some queues share. The zero value is ready for use. Neither it nor its
// queues are safe for concurrent use.
type Budget struct{ used int }

// NewQueue returns an empty queue.
func (b *Budget) NewQueue() *Queue { return &Queue{budget: b} }

// A Queue is read in the order in which it was written. An empty one holds no memory and no file.
type Queue struct {
	budget *Budget
	// The content is in file if that is set, and otherwise in memory. Either way its unread part
	// lies between start and end.
	memory     []byte
	file       *os.File
	start, end int64
}

// Len returns the number of unread bytes.
func (q *Queue) Len() int64 { return q.end - q.start }

func (q *Queue) Write(data []byte) (int, error) {
	size := len(q.memory) + len(data)
	if q.file == nil && (size <= smallQueue || size <= largeQueue && q.budget.used+len(data) <= sharedMemory) {
		q.memory = append(q.memory, data...)
		q.budget.used += len(data)
	} else if err := q.writeToFile(data); err != nil {
		return 0, fmt.Errorf("keep output in a temporary file: %w", err)
	}
	q.end += int64(len(data))
	return len(data), nil
}

func (q *Queue) writeToFile(data []byte) error {
	if q.file == nil {
		file, err := tempfile.New()
		if err != nil {
			return err
		}
		if _, err := file.Write(q.memory); err != nil {
			file.Close()
			return err
		}
		q.budget.used -= len(q.memory)
		q.file, q.memory = file, nil
	}
	_, err := q.file.WriteAt(data, q.end)
	return err
}

// Next removes and returns the first n bytes, or all if there are fewer.
func (q *Queue) Next(n int64) ([]byte, error) {
	n = min(n, q.Len())
	var data []byte
	if q.file == nil {
		data = q.memory[q.start:][:n:n]
	} else {
		data = make([]byte, n)
		if _, err := q.file.ReadAt(data, q.start); err != nil {
			return nil, fmt.Errorf("read output back from a temporary file: %w", err)
		}
	}
	if q.start += n; q.start > q.Len() {
		return data, q.compact()
	}
	return data, nil
}

// compact gives back the room of what has been read, by moving the rest to a fresh queue.
func (q *Queue) compact() error {
	old := *q
	defer old.Close()
	*q = Queue{budget: q.budget}
	var content io.ReaderAt = bytes.NewReader(old.memory)
	if old.file != nil {
		content = old.file
	}
	_, err := io.CopyN(q, io.NewSectionReader(content, old.start, old.Len()), old.Len())
	return err
}

// Close empties the queue.
func (q *Queue) Close() {
	if q.file != nil {
		q.file.Close() // The content is not wanted, so an error loses nothing.
	}
	q.budget.used -= len(q.memory)
	*q = Queue{budget: q.budget}
}
