package filesystem

import (
	"context"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/bobbin/bobbin/internal/retry"
)

// remoteReader adds time-outs to the library's reader, and makes ReadAt independent of Read.
type remoteReader struct {
	mu      sync.Mutex
	file    *hdfs.FileReader
	offset  int64
	session *session // nil once closed
}

func (r *remoteReader) Size() int64 { return r.file.Stat().Size() }

func (r *remoteReader) Read(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.position(r.offset); err != nil {
		return 0, err
	}
	n, err := r.file.Read(data)
	r.offset += int64(n)
	return n, err
}

func (r *remoteReader) ReadAt(data []byte, offset int64) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if offset > r.Size() {
		return 0, io.EOF
	}
	if err := r.position(offset); err != nil {
		return 0, err
	}
	return r.file.ReadAt(data, offset)
}

func (r *remoteReader) Seek(offset int64, whence int) (int64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if whence == io.SeekCurrent {
		offset, whence = r.offset+offset, io.SeekStart
	}
	position, err := r.file.Seek(offset, whence)
	if err == nil {
		r.offset = position
	}
	return r.offset, err
}

func (r *remoteReader) position(offset int64) error {
	if err := r.file.SetDeadline(time.Now().Add(ioTimeout)); err != nil {
		return err
	}
	_, err := r.file.Seek(offset, io.SeekStart)
	return err
}

func (r *remoteReader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.session == nil {
		return fs.ErrClosed
	}
	defer r.session.release()
	r.session = nil
	return r.file.Close()
}

// remoteWriter adds time-outs to the library's writer, and waits for the name node on Close.
type remoteWriter struct {
	file    *hdfs.FileWriter
	session *session // nil once closed
	hasData bool
}

func (w *remoteWriter) Write(data []byte) (n int, err error) {
	if len(data) == 0 {
		return 0, nil // the library would open a block that can never be completed
	}
	err = w.guard(func() error {
		if !w.hasData {
			// Opening a block fills a cache in the library's client that has no lock of its own.
			w.session.opening.Lock()
			defer w.session.opening.Unlock()
		}
		w.hasData = true
		n, err = w.file.Write(data)
		return err
	})
	return n, err
}

func (w *remoteWriter) Sync() error { return w.guard(w.file.Sync) }

func (w *remoteWriter) Close() error {
	if w.session == nil {
		return fs.ErrClosed
	}
	defer func() {
		w.session.release()
		w.session = nil
	}()
	return w.guard(func() error {
		// The file's time is final only once a data node has reported the last block, which is
		// usually a millisecond or two away.
		untilReported := retry.Policy{First: time.Millisecond, Longest: time.Second, For: ioTimeout, While: hdfs.IsErrReplicating}
		return untilReported.Do(context.Background(), w.file.Close)
	})
}

// guard runs one operation on the file with a deadline. It lifts the deadline afterwards, because a
// file such as a journal may stay open and idle for days.
func (w *remoteWriter) guard(step func() error) error {
	if w.session == nil {
		return fs.ErrClosed
	}
	// Both calls fail only on a broken connection, which the step reports better.
	_ = w.file.SetDeadline(time.Now().Add(ioTimeout))
	err := step()
	_ = w.file.SetDeadline(time.Time{})
	if err != nil {
		// The cause may be an expired encryption key, which a client never replaces, so the next
		// call gets a new client.
		w.session.retire()
	}
	return err
}
