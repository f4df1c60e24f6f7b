package logs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/bobbin/bobbin/records"
)

// compareSize is how much of two files is compared at a time.
const compareSize = 64 << 10

// A part is what one upload holds of a log file.
type part struct {
	container records.ContainerID
	name      string
	size      int64
	// modified is when the file was last written to. Only an IFile says.
	modified time.Time
	upload   *upload
	// open returns the part's bytes from an offset on, out of its upload.
	open func(upload io.ReaderAt, offset int64) (io.Reader, error)
}

// is reports whether two parts are the same bytes of one file.
func (p part) is(other part) bool {
	return p.upload == other.upload && p.size == other.size && p.modified.Equal(other.modified)
}

// parts make up one aggregated log, oldest first. A node that rolls TFiles deletes each file that it has
// sent, so a later file of the same name holds what was written next.
type parts []part

func (p parts) size() (size int64) {
	for _, part := range p {
		size += part.size
	}
	return size
}

// with returns the parts with a later one added. A node that rolls an IFile deletes nothing, and sends
// every file again each time. One that rolls TFiles does so for a file that it has put off deleting,
// when that has grown. The later part then replaces the one that it repeats.
func (p parts) with(ctx context.Context, next part) (parts, error) {
	last := len(p) - 1
	if last < 0 {
		return parts{next}, nil
	}
	repeats := next.size == p[last].size && !next.modified.IsZero() && next.modified.Equal(p[last].modified)
	if next.size > p[last].size {
		content := &partsReader{ctx: ctx, rest: parts{next}}
		defer content.Close()
		var err error
		if repeats, err = p[last].begins(ctx, content); err != nil {
			return nil, err
		}
	}
	if repeats {
		p = p[:last]
	}
	return append(slices.Clip(p), next), nil
}

// begins reports whether a file begins with the whole of the part.
func (p part) begins(ctx context.Context, file io.Reader) (bool, error) {
	content := &partsReader{ctx: ctx, rest: parts{p}}
	defer content.Close()
	ours, theirs := make([]byte, min(p.size, compareSize)), make([]byte, min(p.size, compareSize))
	for rest := p.size; rest > 0; rest -= compareSize {
		ours, theirs = ours[:min(rest, compareSize)], theirs[:min(rest, compareSize)]
		if _, err := io.ReadFull(content, ours); errors.Is(err, fs.ErrNotExist) {
			return false, nil // The node has deleted an old upload, long after the file that was in it.
		} else if err != nil {
			return false, err
		}
		if _, err := io.ReadFull(file, theirs); err != nil || !bytes.Equal(ours, theirs) {
			return false, err
		}
	}
	return true, nil
}

// A partsReader reads parts one after another, with one upload open at a time.
type partsReader struct {
	ctx  context.Context
	rest parts
	// skip is the number of bytes to pass over at the start of rest.
	skip    int64
	file    io.Closer
	content io.Reader
}

func (r *partsReader) Read(data []byte) (int, error) {
	for r.file == nil {
		if err := r.openNext(); err != nil {
			return 0, err
		}
	}
	n, err := r.content.Read(data)
	if errors.Is(err, io.EOF) {
		err = r.Close()
	}
	return n, err
}

// openNext opens the next part, or passes over it if it lies before the first byte that is wanted.
func (r *partsReader) openNext() error {
	if len(r.rest) == 0 {
		return io.EOF
	}
	next := r.rest[0]
	if r.rest = r.rest[1:]; r.skip >= next.size {
		r.skip -= next.size
		return nil
	}
	file, err := next.upload.open(r.ctx)
	if err != nil {
		return err
	}
	if r.content, err = next.open(file, r.skip); err != nil {
		file.Close()
		return fmt.Errorf("read %s: %w", next.upload.address(), err)
	}
	r.file, r.skip = file, 0
	return nil
}

// Close closes the upload that is open.
func (r *partsReader) Close() (err error) {
	if r.file != nil {
		err, r.file = r.file.Close(), nil
	}
	return err
}
