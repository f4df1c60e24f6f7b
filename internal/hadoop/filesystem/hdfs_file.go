package filesystem

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/bobbin/bobbin/internal/retry"
)

// remoteReader adds time-outs and retries to the library's reader, and makes ReadAt independent of
// Read.
type remoteReader struct {
	// ctx is that of Open. It ends the wait for a data node, since Read takes none.
	ctx  context.Context
	name string
	info fs.FileInfo

	mu     sync.Mutex
	file   *hdfs.FileReader
	offset int64
	// broken means that the file must be opened again, to learn where its blocks are now.
	broken  bool
	session *session // nil once closed
}

func (r *remoteReader) Size() int64 { return r.info.Size() }

func (r *remoteReader) Read(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n, err := r.readSome(data, r.offset)
	r.offset += int64(n)
	return n, err
}

func (r *remoteReader) ReadAt(data []byte, offset int64) (total int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if offset > r.Size() {
		return 0, io.EOF
	}
	for total < len(data) && err == nil {
		var n int
		n, err = r.readSome(data[total:], offset+int64(total))
		total += n
	}
	return total, err
}

// readSome reads at an offset, and waits out the absence of a data node as any call waits for a
// name node.
func (r *remoteReader) readSome(data []byte, offset int64) (n int, err error) {
	if r.session == nil {
		return 0, fs.ErrClosed
	} else if offset < 0 || r.info.IsDir() {
		return 0, &fs.PathError{Op: "read", Path: r.name, Err: fs.ErrInvalid}
	}
	p, atEnd := r.session.owner, false
	err = p.server.Do(r.ctx, func() (err error) {
		if n, err = r.readOnce(data, offset); n > 0 {
			return nil // If there was a fault as well, the next read meets it.
		}
		// A data node that hangs up causes io.EOF too.
		if atEnd = err == io.EOF && offset >= r.Size(); atEnd { //nolint:errorlint // A wrapped one is never the file's end.
			return nil
		}
		r.broken = err != nil
		return err
	})
	if atEnd {
		return 0, io.EOF
	} else if err != nil && r.ctx.Err() != nil {
		return 0, context.Cause(r.ctx)
	}
	return n, p.explain(err)
}

func (r *remoteReader) readOnce(data []byte, offset int64) (int, error) {
	if r.broken {
		if err := r.reopen(); err != nil {
			return 0, err
		}
	}
	defer r.session.watch()()
	if err := r.file.SetDeadline(time.Now().Add(ioTimeout)); err != nil {
		return 0, err
	}
	// The library learns how far an unclosed file goes only at its first read.
	if _, err := r.file.Read(nil); err != nil && err != io.EOF { //nolint:errorlint // As above.
		return 0, err
	}
	if _, err := r.file.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	return r.file.Read(data)
}

func (r *remoteReader) reopen() error {
	r.session.retire()
	fresh, err := try(r.ctx, r.session.owner, func(s *session) (Reader, error) { return s.open(r.ctx, r.name) })
	if err != nil {
		return err
	}
	next := fresh.(*remoteReader)
	r.file, r.session, next.file, next.session, r.broken = next.file, next.session, r.file, r.session, false
	_ = next.Close() // It now holds the broken file.
	return nil
}

func (s *session) open(ctx context.Context, name string) (Reader, error) {
	file, err := s.client.Open(name)
	if err != nil {
		return nil, err
	}
	return &remoteReader{ctx: ctx, name: name, info: file.Stat(), file: file, session: s.hold()}, nil
}

func (r *remoteReader) Seek(offset int64, whence int) (int64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch whence {
	case io.SeekCurrent:
		offset += r.offset
	case io.SeekEnd:
		offset += r.Size()
	}
	if offset < 0 || offset > max(r.Size(), r.offset) {
		return r.offset, &fs.PathError{Op: "seek", Path: r.name, Err: fs.ErrInvalid}
	}
	r.offset = offset
	return offset, nil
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
	stop := w.session.watch()
	err := step()
	stop()
	_ = w.file.SetDeadline(time.Time{})
	if err != nil {
		// The cause may be an expired encryption key, which a client never replaces, so the next
		// call gets a new client.
		w.session.retire()
	}
	if isTransient(err) {
		return fmt.Errorf("%w: %w", ErrCutOff, withReason(err))
	}
	return withReason(err)
}
