package containerlist

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

// Writer appends entries in the background, so a slow disk delays no caller. If a write fails, as
// on a full disk, it tries again from the same byte until it is closed. A nil Writer discards entries.
type Writer struct {
	file io.WriteCloser
	log  hclog.Logger
	wake chan struct{}
	stop context.CancelFunc
	done chan error

	mu sync.Mutex
	// queued is the lines to write next, and waiting is what to call once they are in the file.
	queued  bytes.Buffer
	waiting []func()
}

// LogFolder returns the folder for this container's own log files, or "" outside a container. A node
// with several disks names several, and serves the files of all.
func LogFolder() string {
	first, _, _ := strings.Cut(os.Getenv("LOG_DIRS"), ",")
	return first
}

// Create starts a container list in a log folder.
func Create(folder string, log hclog.Logger) (*Writer, error) {
	file, err := os.Create(filepath.Join(folder, FileName))
	if err != nil {
		return nil, err
	}
	return NewWriter(file, log), nil
}

// NewWriter starts a container list in an empty file, which Close closes.
func NewWriter(file io.WriteCloser, log hclog.Logger) *Writer {
	ctx, stop := context.WithCancel(context.Background())
	w := &Writer{file: file, log: log, wake: make(chan struct{}, 1), stop: stop, done: make(chan error, 1)}
	_ = json.NewEncoder(&w.queued).Encode(header{Version: version}) // A number always encodes.
	go func() { w.done <- w.write(ctx) }()
	return w
}

// Add queues an entry. Once it is in the file, where it outlives this process, listed is called if
// it is not nil. Those calls are made in order, and must not block. None is made after Close.
func (w *Writer) Add(entry Entry, listed func()) {
	if w == nil {
		if listed != nil {
			listed()
		}
		return
	}
	entry.Container.Token = records.Token{}
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = json.NewEncoder(&w.queued).Encode(entry) // Its strings, numbers and times always encode.
	if listed != nil {
		w.waiting = append(w.waiting, listed)
	}
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *Writer) write(ctx context.Context) error {
	for {
		select {
		case <-w.wake:
		case <-ctx.Done():
		}
		closing := ctx.Err() != nil
		if err := w.writeQueued(ctx); err != nil || closing {
			return err
		}
	}
}

func (w *Writer) writeQueued(ctx context.Context) error {
	w.mu.Lock()
	lines, waiting := w.queued, w.waiting
	w.queued, w.waiting = bytes.Buffer{}, nil
	w.mu.Unlock()
	policy := retry.Policy{First: 10 * time.Millisecond, Longest: time.Second, Notify: func(err error) {
		w.log.Warn("launches are waiting until the list of containers can be written", "error", err)
	}}
	err := policy.Do(ctx, func() error {
		_, err := lines.WriteTo(w.file) // The buffer keeps what was not written.
		return err
	})
	if err != nil {
		return err
	}
	for _, listed := range waiting {
		listed()
	}
	return nil
}

// Close writes what is queued. It does not wait for a failing disk.
func (w *Writer) Close() error {
	if w == nil {
		return nil
	}
	w.stop()
	return errors.Join(<-w.done, w.file.Close())
}
