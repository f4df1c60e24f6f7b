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
	files, err := a.list(ctx, report, *container)
	if err != nil {
		return nil, err
	}
	size, exists := sizeOf(files, file)
	if !exists {
		return nil, fmt.Errorf("%w: %s has no log file %q", records.ErrNotFound, container, file)
	}
	var end bytes.Buffer
	if _, err := a.copy(ctx, &end, report, container.Container, file, max(0, size-maxTail)); err != nil {
		return nil, err
	}
	starts := lineStarts{keep: lines, atStart: true}
	_, _ = starts.Write(end.Bytes()) // it cannot fail
	return end.Bytes()[max(starts.first(), int64(end.Len()-maxTail)):], nil
}

// tailOffset finds where a file's last lines start, reading ever more of its end.
func (a *Application) tailOffset(ctx context.Context, report records.ApplicationReport, container records.Container, file records.LogFile, lines int) (int64, error) {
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
