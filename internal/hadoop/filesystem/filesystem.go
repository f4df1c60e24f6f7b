// Package filesystem gives one small file API for the two kinds of place that a cluster's nodes can
// read: HDFS, which is Hadoop's distributed filesystem, and a local or shared folder. In HDFS, a
// name node keeps the tree of files, and data nodes keep their contents.
package filesystem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/records"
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

// Open returns the filesystem that a URL lies on, and the URL's path within it. A URL with no scheme
// is on the cluster's default filesystem. No connection is made until one is needed.
func Open(options Options, location string) (FS, string, error) {
	address, err := Resolve(options.Login.Conf, location)
	if err != nil {
		return nil, "", err
	}
	switch address.Scheme {
	case "file":
		if address.Host != "" && address.Host != "localhost" {
			return nil, "", fmt.Errorf("%s names the host %q: a local path needs three slashes, as in file:///data", location, address.Host)
		}
		return Local{}, address.Path, nil
	case "hdfs":
		remote, err := newHDFS(options, address.Host)
		if err != nil {
			return nil, "", err
		}
		return remote, address.Path, nil
	}
	return nil, "", fmt.Errorf("%s: %w", address.Redacted(), ErrScheme)
}

// ErrCutOff is a write that failed for a reason that may pass, such as a full disk or a data node
// that is away. It also matches records.ErrUnavailable. Nothing has been waited for yet, since only
// the caller can write the file again.
var ErrCutOff = fmt.Errorf("the filesystem is %w", records.ErrUnavailable)

// ErrScheme is a filesystem that only Hadoop's Java clients can reach.
var ErrScheme = errors.New("only hdfs:// and file:// can be reached without Java")

// Resolve completes a URL from the default filesystem, and follows a viewfs:// mount to its target.
func Resolve(hadoop conf.Conf, location string) (*url.URL, error) {
	address, err := url.Parse(location)
	if err != nil {
		return nil, err
	}
	base, err := url.Parse(hadoop.DefaultFS())
	if err != nil {
		return nil, fmt.Errorf("fs.defaultFS: %w", err)
	}
	if address.Scheme = cmp.Or(address.Scheme, base.Scheme); address.Scheme == base.Scheme {
		address.Host = cmp.Or(address.Host, base.Host)
	}
	if address.Opaque != "" || (address.Path != "" && !path.IsAbs(address.Path)) {
		return nil, fmt.Errorf("%s: the path must be absolute", location)
	}
	address.Path, address.RawPath = path.Clean("/"+address.Path), ""
	if address.Scheme == "viewfs" {
		return followMount(hadoop, address)
	}
	return address, nil
}

func followMount(hadoop conf.Conf, address *url.URL) (*url.URL, error) {
	table := "fs.viewfs.mounttable." + cmp.Or(address.Host, "default")
	mount, target := address.Path, ""
	for ; mount != "/"; mount = path.Dir(mount) {
		if target = hadoop.Get(table+".link."+mount, ""); target != "" {
			break
		}
	}
	if target = cmp.Or(target, hadoop.Get(table+".linkFallback", "")); target == "" {
		return nil, fmt.Errorf("%s is under no link of %s", address, table)
	}
	resolved, err := url.Parse(target)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", table, err)
	}
	resolved.Path = path.Join("/", resolved.Path, address.Path[len(mount):])
	return resolved, nil
}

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
