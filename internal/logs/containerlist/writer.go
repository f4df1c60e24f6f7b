package containerlist

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/bobbin/bobbin/records"
)

// Writer appends entries in the background, so a slow disk delays no caller.
// A nil Writer discards them.
type Writer struct {
	file *os.File
	wake chan struct{}
	done chan error

	mu     sync.Mutex
	queued []Entry
}

// Create starts a container list in a log folder.
func Create(folder string) (*Writer, error) {
	file, err := os.Create(filepath.Join(folder, FileName))
	if err != nil {
		return nil, err
	}
	w := &Writer{file: file, wake: make(chan struct{}, 1), done: make(chan error, 1)}
	go func() { w.done <- w.write() }()
	return w, nil
}

// Add queues an entry. It must not be called after Close.
func (w *Writer) Add(entry Entry) {
	if w == nil {
		return
	}
	entry.Container.Token = records.Token{}
	w.mu.Lock()
	w.queued = append(w.queued, entry)
	w.mu.Unlock()
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *Writer) write() error {
	out := bufio.NewWriter(w.file)
	encoder := json.NewEncoder(out)
	err := encoder.Encode(header{Version: version})
	for range w.wake {
		w.mu.Lock()
		batch := w.queued
		w.queued = nil
		w.mu.Unlock()
		for _, entry := range batch {
			if err == nil {
				err = encoder.Encode(entry)
			}
		}
		if err == nil {
			err = out.Flush()
		}
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

// Close writes what is queued, and reports the first write that failed.
func (w *Writer) Close() error {
	if w == nil {
		return nil
	}
	close(w.wake)
	return errors.Join(<-w.done, w.file.Close())
}
