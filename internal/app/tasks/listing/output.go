package listing

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/bobbin/bobbin/internal/app/tasks/index"
	"github.com/bobbin/bobbin/internal/logs"
)

// errEnough cuts short the copy of a log file.
var errEnough = errors.New("the rest is not wanted")

// Output is what one run of a task printed.
type Output struct{ Stdout, Stderr *io.SectionReader }

// EachOutput is Each with the tasks' output, which is nil if there is none to be had. It goes on past
// output that is missing, and names it in its error. It also tells use how many tasks there are.
//
// Neighbouring tasks ran in different containers, and an aggregated log is slow to enter in the
// middle, so it reads each log once, into the temporary file.
func (l *List) EachOutput(ctx context.Context, use func(task *Task, output *Output, count int) error) error {
	copies := logCopies{source: l.source, spool: l.spool, parts: map[logFile]*part{}}
	count := 0
	err := l.each(func(t *Task) error {
		if count++; t.Container != nil {
			copies.want(t, "stdout", t.Stdout)
			copies.want(t, "stderr", t.Stderr)
		}
		return nil
	})
	if err != nil {
		return err
	}
	var missing Names
	allFound := true
	err = l.each(func(t *Task) error {
		output, err := copies.output(ctx, t)
		if err != nil {
			return err
		}
		if output == nil && (t.Container != nil || t.logsAreGone()) {
			missing.Add(t)
		}
		allFound = allFound && (output != nil && t.State == Succeeded || t.State == Resumed)
		return use(t, output, count)
	})
	if err != nil {
		return err
	}
	return errors.Join(missing.Err("the output of these tasks is missing"), errors.Join(copies.problems...), l.gaps(!allFound))
}

type logFile struct {
	container *logs.Container
	name      string
}

// A part is the range of a log file that is wanted, and where its copy is in the spool.
type part struct {
	start, end int64
	spooledAt  int64
	spooled    bool
	// broken means that the copy failed, or the file is shorter than its index says.
	broken bool
}

// logCopies holds the wanted part of each log.
type logCopies struct {
	source   Source
	spool    *spool
	parts    map[logFile]*part
	problems []error
}

func (c *logCopies) want(task *Task, name string, span index.Span) {
	key, end := logFile{task.Container, name}, task.EndOf(span)
	if p := c.parts[key]; end == span.Offset {
		return
	} else if p == nil {
		c.parts[key] = &part{start: span.Offset, end: end}
	} else {
		p.start, p.end = min(p.start, span.Offset), max(p.end, end)
	}
}

// output returns nil unless it has the whole of both streams. Its error ends the whole listing.
func (c *logCopies) output(ctx context.Context, task *Task) (*Output, error) {
	if task.Container == nil {
		return nil, nil
	}
	stdout, outErr := c.open(ctx, task, "stdout", task.Stdout)
	stderr, errErr := c.open(ctx, task, "stderr", task.Stderr)
	if err := errors.Join(outErr, errErr, context.Cause(ctx)); err != nil || stdout == nil || stderr == nil {
		return nil, err
	}
	return &Output{stdout, stderr}, nil
}

func (c *logCopies) open(ctx context.Context, task *Task, name string, span index.Span) (*io.SectionReader, error) {
	p, end := c.parts[logFile{task.Container, name}], task.EndOf(span)
	if end == span.Offset {
		return c.spool.section(0, 0)
	}
	fail := func(err error) {
		if !p.broken {
			p.broken, c.problems = true, append(c.problems, fmt.Errorf("cannot read %s of %s: %w", name, task.Container, err))
		}
	}
	if !p.spooled {
		w := &limitedWriter{to: c.spool, limit: p.end - p.start}
		p.spooled, p.spooledAt = true, c.spool.size
		if err := c.source.Copy(ctx, w, *task.Container, name, p.start); err != nil && !errors.Is(err, errEnough) {
			fail(err)
		}
		p.end = p.start + w.written
	}
	section, err := c.spool.section(p.spooledAt+span.Offset-p.start, min(end, p.end)-span.Offset)
	if span.Offset+span.Length > p.end || p.broken && end > p.end {
		fail(errors.New("it has been cut short"))
		return nil, err
	}
	return section, err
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
