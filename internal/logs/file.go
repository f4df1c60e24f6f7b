package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/bobbin/bobbin/records"
)

// A File is one of a container's logs, as it was when it was listed. Its size counts all that has been
// written to it, even if some has been rotated away. It is not safe for concurrent use.
type File struct {
	records.LogFile
	// Merged means that it takes both the container's stdout and its stderr.
	Merged bool

	// copy writes from an offset to at least the listed size.
	copy func(ctx context.Context, w io.Writer, offset int64) error
}

// OpenFiles lists a container's logs, so that any part of each can be read. If they may be incomplete, it
// returns them with an error.
func (a *Application) OpenFiles(ctx context.Context, container Container) ([]File, error) {
	report, err := a.Report(ctx)
	if err != nil {
		return nil, err
	}
	return a.openFiles(ctx, report, container)
}

func (a *Application) openFiles(ctx context.Context, report records.ApplicationReport, container Container) (files []File, doubt error) {
	node := a.askNode(ctx, report, container.Container)
	listing, err := a.addUploads(ctx, report, container, node)
	if err != nil {
		return nil, err
	}
	merged := mergedOutput(listing)
	for _, listed := range withoutRotated(listing) {
		file := File{LogFile: listed, Merged: listed.Name == merged, copy: func(ctx context.Context, w io.Writer, offset int64) error {
			_, err := a.copy(ctx, w, report, container.Container, listed.Name, offset)
			return err
		}}
		if log := a.openRotated(report, container, node, listed.Name, container.Ended || report.State.Ended()); log.rotated {
			doubt = errors.Join(doubt, log.findEnd(ctx))
			file = log.file()
		}
		files = append(files, file)
	}
	return files, cmp.Or(doubt, a.doubt(&container))
}

func (l *rotatedLog) file() File {
	return File{LogFile: records.LogFile{Name: l.name, Size: l.size}, copy: func(ctx context.Context, w io.Writer, offset int64) error {
		_, err := l.copy(ctx, w, offset, l.size)
		return err
	}}
}

// FindFile returns the file with a name. For a stdout or stderr that is empty, it returns the file that
// has taken their place, if one has.
func FindFile(files []File, name string) (File, error) {
	found := slices.IndexFunc(files, func(file File) bool { return file.Name == name })
	merged := slices.IndexFunc(files, func(file File) bool { return file.Merged })
	if merged >= 0 && (name == Stdout || name == Stderr) && (found < 0 || files[found].Size == 0) {
		found = merged
	}
	if found < 0 {
		return File{}, records.Refusal(records.ErrNotFound, "there is no log file %q", name)
	}
	return files[found], nil
}

// CopyRange writes what is left of the bytes from one offset up to another, and tells passed of each
// stretch that has been rotated away. An error of passed's ends the copy.
func (f File) CopyRange(ctx context.Context, w io.Writer, from, to int64, passed func(*Gap) error) error {
	limited := writerFunc(func(data []byte) (int, error) {
		n, err := w.Write(data[:min(int64(len(data)), to-from)])
		if from += int64(n); from == to {
			err = cmp.Or(err, errSent)
		}
		return n, err
	})
	for to = min(to, f.Size); from < to; {
		err := f.copy(ctx, limited, from)
		gap, isGap := errors.AsType[*Gap](err)
		switch {
		case errors.Is(err, errSent):
			return nil
		case !isGap:
			return cmp.Or(err, fmt.Errorf("%s ends after %d of its %d bytes", f.Name, from, f.Size))
		}
		if err := passed(gap); err != nil {
			return err
		}
		from = gap.To
	}
	return nil
}
