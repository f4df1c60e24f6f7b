// Package filesystem gives one small file API for the two kinds of place that a cluster's nodes can
// read: HDFS, which is Hadoop's distributed filesystem, and a local or shared folder. In HDFS, a
// name node keeps the tree of files, and data nodes keep their contents.
package filesystem

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/hdfs"
	"github.com/bobbin/bobbin/internal/hadoop/login"
)

// FS is one filesystem. Names are absolute and slash-separated. Errors match those of io/fs, and
// records.ErrUnavailable for a fault that may pass: a server that stayed out of reach, or a full
// disk. It is safe for concurrent use.
type FS interface {
	// URL returns the address by which nodes fetch a file.
	URL(name string) string
	Open(ctx context.Context, name string) (Reader, error)
	// Create fails if the file exists or its folder does not.
	Create(ctx context.Context, name string, mode fs.FileMode) (Writer, error)
	Stat(ctx context.Context, name string) (fs.FileInfo, error)
	// List returns a folder's entries in order of name.
	List(ctx context.Context, name string) ([]fs.FileInfo, error)
	// MkdirAll makes folders that only their owner can enter.
	MkdirAll(ctx context.Context, name string) error
	// Mkdir makes one folder, within one that exists. It is no error if the folder exists already.
	Mkdir(ctx context.Context, name string, mode fs.FileMode) error
	// Rename is atomic. It replaces a file, but never a folder that has entries.
	Rename(ctx context.Context, from, to string) error
	// RemoveAll succeeds if there is nothing to remove.
	RemoveAll(ctx context.Context, name string) error
	// Touch sets the modification time.
	Touch(ctx context.Context, name string, modified time.Time) error
	// Seal closes a file on behalf of its writer, which may be dead, or alive but no longer
	// entitled to write. Afterwards readers see all that was synced, and any further Sync by that
	// writer fails.
	Seal(ctx context.Context, name string) error
	Close() error
}

// Reader is an open file.
type Reader interface {
	io.ReadSeekCloser
	io.ReaderAt
	// Size is the length when it was opened. It may fall short for a file still being written.
	Size() int64
}

// Writer is a new file. After any error it is of no further use, except to Close.
type Writer interface {
	io.WriteCloser
	// Sync returns once everything written would outlive the writer.
	Sync() error
}

// Options say how to reach HDFS. A local folder needs none.
type Options struct {
	Login login.Options
	// RetryFor is how long a call or a read waits for a server that cannot be reached. Zero allows
	// one try.
	RetryFor time.Duration
}

// ErrCutOff is a write that failed for a reason that may pass, such as a full disk or the loss of
// all of a block's data nodes. It also matches records.ErrUnavailable. No outage has been waited out
// yet, since only the caller can write the file again.
var ErrCutOff = hdfs.ErrCutOff

// ReadFile returns a whole file.
func ReadFile(ctx context.Context, files FS, name string) ([]byte, error) {
	file, err := files.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// Write creates a file and has fill write its content. A file that could not be completed is left
// for the caller to remove with its folder.
func Write(ctx context.Context, files FS, name string, mode fs.FileMode, fill func(io.Writer) error) error {
	file, err := files.Create(ctx, name, mode)
	if err != nil {
		return err
	}
	err = fill(contextWriter{ctx, file})
	return cmp.Or(err, file.Close())
}

// contextWriter lets a long upload be interrupted between writes.
type contextWriter struct {
	ctx context.Context
	io.Writer
}

func (w contextWriter) Write(data []byte) (int, error) {
	if err := context.Cause(w.ctx); err != nil {
		return 0, err
	}
	return w.Writer.Write(data)
}
