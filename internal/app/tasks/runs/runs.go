// Package runs sorts the stdout of task workers into the runs that wrote it, so that a command can
// show exactly one successful run of each task and set the others aside.
package runs

import (
	"context"
	"fmt"

	"github.com/bobbin/bobbin/internal/app/servicelog"
	"github.com/bobbin/bobbin/internal/logs"
	"github.com/bobbin/bobbin/internal/logs/spool"
)

// Source is an application's logs. A logs.Application is one.
type Source interface {
	servicelog.Source
	Stream(ctx context.Context, options logs.Options) error
}

// Stream is source.Stream, except for the stdout of task workers. That is held until its run has
// ended, and then passed on with nothing in between. The first successful run of each task goes to
// options.Write. The rest goes to aside, with a note such as "task 3, failed".
func Stream(ctx context.Context, source Source, options logs.Options, aside func(chunk logs.Chunk, note string) error) error {
	s := &sorter{out: options, aside: aside, workers: workers{}, tally: tally{source: source}}
	defer s.workers.close()
	options.TaskIndex, options.Write, options.Done, options.Superseded = true, s.write, s.done, s.tally.supersedes
	options.Missing = func(err error) {
		s.incomplete = true
		s.out.Missing(err)
	}
	options.Select = s.selects
	if err := source.Stream(ctx, options); err != nil {
		return err
	}
	if s.incomplete && !s.skippedSome {
		if err := s.tally.unshown(ctx); err != nil {
			s.out.Missing(err)
		}
	}
	return nil
}

type sorter struct {
	out     logs.Options
	aside   func(logs.Chunk, string) error
	budget  spool.Budget
	workers workers
	tally   tally
	// hasShown is set once a run with some output has been shown.
	hasShown   bool
	incomplete bool
	// skippedSome is set if the selection leaves out containers, and so perhaps tasks, on purpose.
	skippedSome bool
}

func (s *sorter) selects(container logs.Container) bool {
	selected := s.out.Select == nil || s.out.Select(container)
	s.skippedSome = s.skippedSome || (!selected && !container.Master)
	return selected
}

func (s *sorter) write(chunk logs.Chunk) error {
	w := s.workers[chunk.Container.ID]
	switch {
	case chunk.File == logs.TaskIndexFile:
		if w == nil {
			w = newWorker(chunk.Container, &s.budget)
			s.workers[chunk.Container.ID] = w
		}
		if err := w.addIndex(chunk.Data); err != nil {
			return err
		}
	case chunk.File == logs.Stdout && w != nil && w.isWorker():
		if _, err := w.stdout.Write(chunk.Data); err != nil {
			return err
		}
	default:
		return s.out.Write(chunk)
	}
	return s.passEnded(w)
}

// passEnded passes on the runs whose ends and whole output have been read.
func (s *sorter) passEnded(w *worker) error {
	for {
		run, err := w.oldest()
		if err != nil || run == nil || !w.holds(run) {
			return err
		}
		w.next = nil
		if err := s.passBetween(w, run.Offset); err != nil {
			return err
		}
		switch {
		case run.Superseded:
			err = s.setAside(w, run.Length, fmt.Sprintf("task %d, outrun by a copy", run.Task))
		case run.TimedOut:
			err = s.setAside(w, run.Length, fmt.Sprintf("task %d, timed out", run.Task))
		case run.Exit != 0:
			err = s.setAside(w, run.Length, fmt.Sprintf("task %d, failed", run.Task))
		case !s.tally.show(w.index.Service, int(run.Task)):
			err = s.setAside(w, run.Length, fmt.Sprintf("task %d, repeated", run.Task))
		default:
			err = s.show(w, run.Length)
		}
		if err != nil {
			return err
		}
	}
}

// show passes on a task's result. The only output of all stays byte for byte, and several are lines.
func (s *sorter) show(w *worker, length int64) error {
	endLine := s.hasShown
	s.hasShown = s.hasShown || length > 0
	return w.take(length, func(chunk logs.Chunk) error {
		if endLine && !chunk.More && w.midLine {
			chunk.Data = append(chunk.Data, '\n')
		}
		return s.out.Write(chunk)
	})
}

func (s *sorter) setAside(w *worker, length int64, note string) error {
	return w.take(length, func(chunk logs.Chunk) error { return s.aside(chunk, note) })
}

// passBetween passes on what lies between the last run and the given offset. That is usually nothing,
// or the newline that a worker adds after a run that did not end its line.
func (s *sorter) passBetween(w *worker, offset int64) error {
	length := min(offset-w.offset, w.stdout.Len())
	if length > 0 && w.midLine {
		if err := w.take(1, func(logs.Chunk) error { return nil }); err != nil {
			return err
		}
		length--
	}
	return s.setAside(w, length, "outside any task")
}

// done sets aside what is left of a container's stdout, which belongs to no run that is known to be whole.
func (s *sorter) done(container logs.Container, whole bool) error {
	w := s.workers[container.ID]
	if w == nil {
		return nil
	}
	defer delete(s.workers, container.ID)
	defer w.close()
	start, note := w.offset+w.stdout.Len(), ""
	var problem error
	switch latest := w.index.Latest; {
	case w.next != nil:
		start, note = w.next.Offset, fmt.Sprintf("task %d, cut short", w.next.Task)
		if whole && container.Ended {
			problem = fmt.Errorf("stdout of %s is cut short in task %d", container, w.next.Task)
		}
	case latest != nil && latest.Exit == nil:
		start, note = latest.Stdout.Offset, fmt.Sprintf("task %d, unfinished", latest.Task)
	}
	if w.damage != nil {
		problem = fmt.Errorf("the tasks of %s are missing: %w", container, w.damage)
	}
	if problem != nil {
		s.incomplete = true
		s.out.Missing(problem)
	}
	if err := s.passBetween(w, start); err != nil {
		return err
	}
	return s.setAside(w, w.stdout.Len(), note)
}
