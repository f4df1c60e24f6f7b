package results

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/bobbin/bobbin/internal/app/tasks/index"
	"github.com/bobbin/bobbin/internal/logs"
)

// errEnough cuts short the copy of a log file.
var errEnough = errors.New("the rest is not wanted")

type logFile struct {
	container *logs.Container
	name      string
}

// A part is the range of a log file that is wanted, and where its copy is in the temporary file.
type part struct {
	start, end int64
	spooledAt  int64
	spooled    bool
}

// Output calls deliver with each task's stdout and stderr, in the order given.
//
// Neighbouring tasks ran in different containers, and an aggregated log is slow
// to enter in the middle, so it reads each log once, into a temporary file.
func Output(ctx context.Context, source Source, list []*Task, deliver func(task *Task, stdout, stderr *io.SectionReader) error) error {
	file, err := os.CreateTemp("", "bobbin-tasks-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	s := spool{source: source, file: file, parts: map[logFile]*part{}}
	for _, task := range list {
		s.want(task, "stdout", task.Stdout)
		s.want(task, "stderr", task.Stderr)
	}
	for _, task := range list {
		stdout, outErr := s.open(ctx, task, "stdout", task.Stdout)
		stderr, errErr := s.open(ctx, task, "stderr", task.Stderr)
		if err := errors.Join(outErr, errErr); err != nil {
			return fmt.Errorf("the output of task %d, in %s: %w", task.Task, task.Container, err)
		}
		if err := deliver(task, stdout, stderr); err != nil {
			return err
		}
	}
	return nil
}

// A spool is the temporary file that holds the wanted part of each log.
type spool struct {
	source Source
	file   *os.File
	size   int64
	parts  map[logFile]*part
}

// endOf returns where a task's span ends. For a task that has not ended, that is the end of the file.
func endOf(task *Task, span index.Span) int64 {
	if task.Exit == nil {
		return math.MaxInt64
	}
	return span.Offset + span.Length
}

func (s *spool) want(task *Task, name string, span index.Span) {
	key, end := logFile{task.Container, name}, endOf(task, span)
	if p := s.parts[key]; end == span.Offset {
		return
	} else if p == nil {
		s.parts[key] = &part{start: span.Offset, end: end}
	} else {
		p.start, p.end = min(p.start, span.Offset), max(p.end, end)
	}
}

func (s *spool) open(ctx context.Context, task *Task, name string, span index.Span) (*io.SectionReader, error) {
	p, end := s.parts[logFile{task.Container, name}], endOf(task, span)
	if end == span.Offset {
		return io.NewSectionReader(s.file, 0, 0), nil
	}
	if !p.spooled {
		w := &limitedWriter{to: s.file, limit: p.end - p.start}
		if err := s.source.Copy(ctx, w, *task.Container, name, p.start); err != nil && !errors.Is(err, errEnough) {
			return nil, err
		}
		p.spooled, p.spooledAt, p.end = true, s.size, p.start+w.written
		s.size += w.written
	}
	if span.Offset+span.Length > p.end {
		return nil, fmt.Errorf("its %s has been cut short", name)
	}
	return io.NewSectionReader(s.file, p.spooledAt+span.Offset-p.start, min(end, p.end)-span.Offset), nil
}

type limitedWriter struct {
	to             io.Writer
	limit, written int64
}

func (w *limitedWriter) Write(data []byte) (int, error) {
	n, err := w.to.Write(data[:min(int64(len(data)), w.limit-w.written)])
	if w.written += int64(n); err == nil && n < len(data) {
		err = errEnough
	}
	return n, err
}
