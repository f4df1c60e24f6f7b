package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Local is this machine's filesystem, which may be one that the nodes share.
type Local struct{}

// sealedMode is the file mode that marks a sealed file. A local filesystem cannot take a file from
// its writer as HDFS can, so the writer looks for this mark after each sync.
const sealedMode = 0o400

var errSealed = errors.New("the file was sealed by a later writer")

// LocalURL returns the file:// URL of an absolute path in this system's form.
func LocalURL(path string) string {
	return Local{}.URL("/" + strings.TrimPrefix(filepath.ToSlash(path), "/"))
}

// Path converts a name to this system's form, in which a Windows drive has no slash before it.
func (Local) Path(name string) string {
	if rest := strings.TrimPrefix(name, "/"); strings.HasSuffix(filepath.VolumeName(rest), ":") {
		name = rest
	}
	return filepath.FromSlash(name)
}

// URL implements FS.
func (Local) URL(name string) string { return (&url.URL{Scheme: "file", Path: name}).String() }

// Open implements FS.
func (l Local) Open(_ context.Context, name string) (Reader, error) {
	file, err := os.Open(l.Path(name))
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, err
	}
	return localReader{file, info.Size()}, nil
}

type localReader struct {
	*os.File
	size int64
}

func (r localReader) Size() int64 { return r.size }

// Create implements FS.
func (l Local) Create(_ context.Context, name string, mode fs.FileMode) (Writer, error) {
	file, err := os.OpenFile(l.Path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, markFull(err)
	}
	return localWriter{file}, nil
}

// markFull makes the error of a full disk match ErrCutOff, since room may come free.
func markFull(err error) error {
	if errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("%w: %w", ErrCutOff, err)
	}
	return err
}

type localWriter struct{ file *os.File }

func (w localWriter) Write(data []byte) (int, error) {
	n, err := w.file.Write(data)
	return n, markFull(err)
}

func (w localWriter) Close() error { return markFull(w.file.Close()) }

// Sync looks for the seal only after the bytes are on disk. If the file is not sealed by then,
// whoever seals it later is sure to read them.
func (w localWriter) Sync() error {
	if err := w.file.Sync(); err != nil {
		return markFull(err)
	}
	info, err := w.file.Stat()
	if err == nil && info.Mode().Perm() == sealedMode {
		return &fs.PathError{Op: "sync", Path: w.file.Name(), Err: errSealed}
	}
	return err
}

// Seal implements FS.
func (l Local) Seal(_ context.Context, name string) error { return os.Chmod(l.Path(name), sealedMode) }

// Stat implements FS.
func (l Local) Stat(_ context.Context, name string) (fs.FileInfo, error) {
	return os.Stat(l.Path(name))
}

// List implements FS.
func (l Local) List(_ context.Context, name string) ([]fs.FileInfo, error) {
	entries, err := os.ReadDir(l.Path(name))
	if err != nil {
		return nil, err
	}
	infos := make([]fs.FileInfo, 0, len(entries))
	for _, entry := range entries {
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue // removed since the listing
		} else if err != nil {
			return nil, err
		}
		infos = append(infos, info)
	}
	return infos, nil
}

// MkdirAll implements FS.
func (l Local) MkdirAll(_ context.Context, name string) error {
	return markFull(os.MkdirAll(l.Path(name), 0o700))
}

// Mkdir implements FS.
func (l Local) Mkdir(_ context.Context, name string, mode fs.FileMode) error {
	err := os.Mkdir(l.Path(name), mode)
	if errors.Is(err, fs.ErrExist) {
		if info, statErr := os.Stat(l.Path(name)); statErr == nil && info.IsDir() {
			return nil
		}
	}
	return markFull(err)
}

// Rename implements FS.
func (l Local) Rename(_ context.Context, from, to string) error {
	return markFull(os.Rename(l.Path(from), l.Path(to)))
}

// RemoveAll implements FS.
func (l Local) RemoveAll(_ context.Context, name string) error { return os.RemoveAll(l.Path(name)) }

// Touch implements FS.
func (l Local) Touch(_ context.Context, name string, modified time.Time) error {
	return os.Chtimes(l.Path(name), modified, modified)
}

// Close implements FS.
func (Local) Close() error { return nil }
