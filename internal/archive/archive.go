// Package archive reads the zip and tar archives that users ship. Nodes do not all unpack an archive
// alike, so it says what an archive holds, whether every node would arrive at that, and writes a copy
// that they would.
package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// A Source is an archive's bytes.
type Source interface {
	io.ReaderAt
	Size() int64
}

// SourceOf returns the bytes that a file has now.
func SourceOf(file *os.File) (Source, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(file, 0, info.Size()), nil
}

// A Kind is what an entry unpacks to.
type Kind uint8

// The kinds of entry.
const (
	File Kind = iota + 1
	Folder
	SymbolicLink
	HardLink
)

// An Entry is one member of an archive.
type Entry struct {
	// Name is a clean path within the archive's folder, with slashes.
	Name string
	Kind Kind
	// Target is where a symbolic link points, or the Name of the earlier entry that a hard link shares.
	Target   string
	Modified time.Time
	// Body yields a file's Size bytes, and no more.
	Size int64
	Body io.Reader
}

// A Fault is something wrong with an archive's content, as opposed to a failure to read it. Its text
// is written to follow the archive's name.
type Fault string

func (f Fault) Error() string { return string(f) }

func faultf(format string, args ...any) error { return Fault(fmt.Sprintf(format, args...)) }

// A Report says how an archive can be given to nodes.
type Report struct {
	Format Format
	// Portable means that every node unpacks the archive to just its entries, provided that its name
	// ends in the format's Suffix.
	Portable bool
}

// Walk calls visit with each entry in turn. It checks every byte, whether or not visit reads it.
func Walk(ctx context.Context, source Source, visit func(Entry) error) error {
	_, err := read(ctx, source, &walker{visit: visit})
	return err
}

// Inspect reads a whole archive.
func Inspect(ctx context.Context, source Source) (Report, error) {
	return read(ctx, source, &walker{})
}

// Glance is Inspect for an archive that is costly to read. It looks only at how the archive starts
// and at a zip's list of entries, so it does not notice damage elsewhere.
func Glance(ctx context.Context, source Source) (Report, error) {
	return read(ctx, source, &walker{glance: true})
}

// A walker is one pass over an archive.
type walker struct {
	visit func(Entry) error
	// glance leaves the entries' content unread.
	glance   bool
	tree     tree
	portable bool
}

func read(ctx context.Context, source Source, w *walker) (Report, error) {
	watched := &watchedSource{Source: source, ctx: ctx}
	format, err := Detect(watched)
	w.portable = format.Suffix() != ""
	if err == nil && format == Zip {
		err = w.readZip(watched)
	} else if err == nil {
		err = w.readTar(watched, format)
	}
	if watched.err != nil {
		return Report{}, watched.err
	}
	return Report{Format: format, Portable: w.portable}, err
}

// add checks an entry whose names are as the archive has them, and passes it on.
func (w *walker) add(entry Entry) error {
	written := entry.Name
	var ok bool
	if entry.Name, ok = w.cleanName(written); !ok {
		return faultf("has the entry %.200q, which would land outside its folder", written)
	}
	if entry.Kind == HardLink {
		// A target outside the folder is no entry's name, and is refused as that.
		if entry.Target, _ = w.cleanName(entry.Target); entry.Target == entry.Name && w.tree.has(entry.Name) {
			return nil // This is how tar stores a file that it was given twice.
		}
	}
	if err := w.tree.add(entry); err != nil {
		return faultf("has the entry %.200q, %v", written, err)
	}
	if entry.Name == "." {
		return nil
	}
	body := &watchedBody{Reader: entry.Body}
	var err error
	if entry.Body = body; w.visit != nil {
		err = w.visit(entry)
	}
	if err == nil && entry.Kind == File && !w.glance {
		_, err = io.Copy(io.Discard, body)
	}
	if body.err != nil {
		return damage(body.err)
	}
	return err
}

// damage explains the error with which a decoder gave up.
func damage(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return errCutShort
	}
	return faultf("is damaged (%v)", err)
}

const errCutShort = Fault("is cut short; copy or download it again")

// A watchedSource remembers a failure to read, which a decoder would pass off as the archive's fault.
type watchedSource struct {
	Source
	ctx context.Context
	err error
}

func (s *watchedSource) ReadAt(data []byte, offset int64) (int, error) {
	if s.err == nil {
		s.err = context.Cause(s.ctx)
	}
	if s.err != nil {
		return 0, s.err
	}
	// The section keeps a damaged archive's offsets from reaching the source.
	n, err := io.NewSectionReader(s.Source, 0, s.Size()).ReadAt(data, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

// A watchedBody remembers a decoder's error, to tell it from one of whoever reads the body.
type watchedBody struct {
	io.Reader
	err error
}

func (b *watchedBody) Read(data []byte) (int, error) {
	n, err := b.Reader.Read(data)
	if err != nil && !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}
