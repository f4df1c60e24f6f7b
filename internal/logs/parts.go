package logs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/bobbin/bobbin/internal/hadoop/tfile"
)

// A part is what one upload holds of a log file.
type part struct {
	tfile.Log
	upload *upload
}

// parts make up one aggregated log, oldest first. A node that uploads while the application runs
// deletes each file that it has sent, so a later file of the same name holds what was written next.
type parts []part

func (p parts) size() (size int64) {
	for _, part := range p {
		size += part.Size
	}
	return size
}

// with returns the parts with a later one added. A node that has put off deleting a file sends the
// whole of it again when it has grown, and the later part then replaces the one that it repeats.
func (p parts) with(ctx context.Context, next part) (parts, error) {
	if last := len(p) - 1; last >= 0 && next.Size > p[last].Size {
		earlier, earlierErr := p[last].digest(ctx, p[last].Size)
		start, startErr := next.digest(ctx, p[last].Size)
		if err := errors.Join(earlierErr, startErr); err != nil {
			return nil, err
		}
		if bytes.Equal(earlier, start) {
			p = p[:last]
		}
	}
	return append(slices.Clip(p), next), nil
}

// digest sums up the first size bytes.
func (p part) digest(ctx context.Context, size int64) ([]byte, error) {
	content := &partsReader{ctx: ctx, rest: parts{p}}
	defer content.Close()
	hash := sha256.New()
	_, err := io.CopyN(hash, content, size)
	return hash.Sum(nil), err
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
	if r.rest = r.rest[1:]; r.skip >= next.Size {
		r.skip -= next.Size
		return nil
	}
	file, err := next.upload.files.Open(r.ctx, next.upload.path)
	if err != nil {
		return err
	}
	if r.content, err = next.Open(file, r.skip); err != nil {
		file.Close()
		return fmt.Errorf("read %s: %w", next.upload.path, err)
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
