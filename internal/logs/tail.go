package logs

import (
	"bytes"
	"context"
	"fmt"

	"github.com/bobbin/bobbin/records"
)

const (
	firstTailWindow = 16 << 10
	// maxTail bounds what Tail returns, since one line can be any length.
	maxTail = 64 << 10
)

// Tail returns the last lines of one of a container's files, up to 64 KiB of them.
func (a *Application) Tail(ctx context.Context, id records.ContainerID, file string, lines int) ([]byte, error) {
	known, report, err := a.loadCatalog(ctx)
	if err != nil {
		return nil, err
	}
	container := known.containers[id]
	if container == nil {
		return nil, fmt.Errorf("%w: %s has no container %s", records.ErrNotFound, a.id, id)
	}
	files, err := a.openFiles(ctx, report, *container)
	if len(files) == 0 && err != nil {
		return nil, err
	}
	log, err := FindFile(files, file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", container, err)
	}
	var end bytes.Buffer
	if err := log.CopyRange(ctx, &end, max(0, log.Size-maxTail), log.Size, func(*Gap) error { end.Reset(); return nil }); err != nil {
		return nil, err
	}
	starts := lineStarts{keep: lines, atStart: true}
	_, _ = starts.Write(end.Bytes()) // it cannot fail
	return end.Bytes()[starts.first():], nil
}

// tailOffset finds where a file's last lines start, reading ever more of its end.
func (a *Application) tailOffset(ctx context.Context, report records.ApplicationReport, container records.Container, file records.LogFile, lines int) (int64, error) {
	if file.Size == 0 {
		return 0, nil
	}
	for window := int64(firstTailWindow); ; window *= 8 {
		from := max(0, file.Size-window)
		starts := lineStarts{keep: lines, position: from, atStart: from == 0}
		if _, err := a.copy(ctx, &starts, report, container, file.Name, from); err != nil {
			return 0, err
		}
		if from == 0 || len(starts.offsets) == lines {
			return starts.first(), nil
		}
	}
}

// tailOffset is the same for a rotated log. If that has too few lines left, it returns 0, so that the
// reader learns what has gone.
func (l *rotatedLog) tailOffset(ctx context.Context, lines int) (int64, error) {
	for window := int64(firstTailWindow); ; window *= 8 {
		from := max(0, l.size-window)
		starts := lineStarts{keep: lines, position: from, atStart: from == 0}
		err := l.file().CopyRange(ctx, &starts, from, l.size, func(gap *Gap) error {
			starts.position, starts.atStart = gap.To, true
			return nil
		})
		if err != nil {
			return 0, err
		}
		if len(starts.offsets) == lines {
			return starts.first(), nil
		}
		if from == 0 || len(l.pieces) == 0 || from < l.pieces[0].start {
			return 0, nil
		}
	}
}

// lineStarts is a writer that keeps the offsets of the last lines written to it.
type lineStarts struct {
	keep     int
	position int64
	atStart  bool
	offsets  []int64
}

func (s *lineStarts) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		if s.atStart {
			s.offsets = append(s.offsets, s.position)
			s.offsets = s.offsets[max(0, len(s.offsets)-s.keep):]
		}
		s.position += int64(len(line))
		s.atStart = line[len(line)-1] == '\n'
	}
	return len(p), nil
}

func (s *lineStarts) first() int64 {
	if len(s.offsets) == 0 {
		return s.position
	}
	return s.offsets[0]
}
